"""Where a trigger came from: a probability map or an error circle, read as credible levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from broker.context.galactic import galactic
from broker.context.healpix import DEEPEST, cell_count, cell_of, depth_of
from broker.context.maps import HealpixMap, read_map
from schemas.arrays import FloatArray, IntArray
from schemas.errors import InvalidInputError
from schemas.sky import separation_arcsec, unit_vectors

COUNTERPART_ERROR_DEG = 0.5 / 3600
GBM_SYSTEMATIC_DEG = 3.7
"""Connaughton et al. 2015, ApJS 216, 32. Fermi GBM's radii are statistical, and hold 68%."""


def circle_sigma_deg(radius_deg: float, survey: str) -> float:
    """The width of the Gaussian that an error radius stands for, taken to hold 90%."""
    held = 0.9
    if survey == "fermi" and radius_deg >= 1:
        radius_deg, held = float(np.hypot(radius_deg, GBM_SYSTEMATIC_DEG)), 0.68
    return float(np.hypot(radius_deg / np.sqrt(-2 * np.log(1 - held)), COUNTERPART_ERROR_DEG))


@dataclass(frozen=True, slots=True)
class Circle:
    """A Gaussian about one position."""

    ra: float
    dec: float
    sigma_deg: float

    def credible_level(self, ra: FloatArray, dec: FloatArray) -> FloatArray:
        """The probability within the contour through each position."""
        centre = unit_vectors(np.array(self.ra), np.array(self.dec))
        offset_deg = separation_arcsec(unit_vectors(ra, dec), centre) / 3600
        return -np.expm1(-0.5 * (offset_deg / self.sigma_deg) ** 2)

    def radius_deg(self, level: float) -> float:
        """The radius of a contour."""
        return float(self.sigma_deg * np.sqrt(-2 * np.log1p(-level))) if level < 1 else 180.0


@dataclass(frozen=True, slots=True)
class SkyMap:
    """Runs of the deepest HEALPix cells, each of one probability density."""

    starts: IntArray
    levels: FloatArray
    galactic: bool
    distance_layers: FloatArray | None
    """Shape (runs, 2): the DISTMU and DISTSIGMA of a gravitational-wave map."""
    distance_mpc: float | None
    distance_err_mpc: float | None

    @classmethod
    def read(cls, data: bytes) -> Self:
        """The map in a FITS file, flat or multi-order."""
        found = read_map(data)
        starts, sizes = _runs(found)
        order = np.argsort(starts)
        starts, sizes = starts[order], sizes[order]
        if not len(starts) or (starts != np.cumsum(sizes) - sizes).any():
            raise InvalidInputError("the sky map's cells overlap or leave gaps")
        column = next((x for x in ("PROBDENSITY", "PROB") if x in found.columns), None)
        values = found.columns[column] if column else next(iter(found.columns.values()), None)
        if values is None or values.dtype.kind not in "fiu":
            raise InvalidInputError("the sky map has no column of probabilities")
        density = np.nan_to_num(values[order].astype(float), posinf=0).clip(0)
        if found.uniq is not None and column == "PROB":
            density /= sizes
        if not density.any() or starts[-1] + sizes[-1] != cell_count(DEEPEST):
            raise InvalidInputError("the sky map holds no probability, or leaves out some sky")

        # A flat map repeats the values of the coarse cells that it was made from.
        new = np.flatnonzero(np.diff(density, prepend=-1))
        levels = _credible_levels(density[new], np.add.reduceat(density * sizes, new))
        layers = None
        if {"DISTMU", "DISTSIGMA"} <= found.columns.keys():
            layers = np.stack([found.columns[x][order[new]] for x in ("DISTMU", "DISTSIGMA")], 1)
        mean, spread = (found.header.get(key) for key in ("DISTMEAN", "DISTSTD"))
        stated = isinstance(mean, int | float) and isinstance(spread, int | float)
        distance = (mean, spread) if stated else (None, None)
        return cls(starts[new], levels, found.frame == "galactic", layers, *distance)

    def _run_of(self, ra: FloatArray, dec: FloatArray) -> IntArray:
        lon, lat = galactic(ra, dec) if self.galactic else (ra, dec)
        return np.searchsorted(self.starts, cell_of(lon, lat, DEEPEST), "right") - 1

    def credible_level(self, ra: FloatArray, dec: FloatArray) -> FloatArray:
        """The probability within the contour through each position."""
        return np.where(np.isnan(ra + dec), np.nan, self.levels[self._run_of(ra, dec)])

    def distance_along(self, ra: FloatArray, dec: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean and deviation, in Mpc, of the distance in each direction; NaN if unknown."""
        if self.distance_layers is None:
            return np.full(len(ra), np.nan), np.full(len(ra), np.nan)
        centre, width = self.distance_layers[self._run_of(ra, dec)].astype(float).T[..., None]
        with np.errstate(all="ignore"):  # a direction without probability has an infinite DISTMU
            nearest = (centre - 6 * width).clip(0)
            distance = nearest + (centre.clip(0) + 7 * width - nearest) * np.linspace(0, 1, 64)
            weight = distance**2 * np.exp(-0.5 * ((distance - centre) / width) ** 2)
            weight /= weight.sum(axis=1, keepdims=True)
            mean = (weight * distance).sum(axis=1)
            return mean, np.sqrt((weight * (distance - mean[:, None]) ** 2).sum(axis=1))


def _runs(found: HealpixMap) -> tuple[IntArray, IntArray]:
    """Where each of a map's cells starts among the deepest cells, and how many it spans."""
    if found.uniq is None:
        cells = np.arange(len(next(iter(found.columns.values()))))
        depths = np.full(len(cells), depth_of(len(cells)))
    else:
        firsts = 4 ** np.arange(1, DEEPEST + 2)
        depths = (np.searchsorted(firsts, found.uniq, "right") - 1).clip(0)
        cells = found.uniq - firsts[depths]
    sizes = 4 ** (DEEPEST - depths)
    return cells * sizes, sizes


def _credible_levels(density: FloatArray, probability: FloatArray) -> FloatArray:
    """The probability in denser cells, and half of that in cells just as dense."""
    _, rank = np.unique(-density, return_inverse=True)
    shares = np.bincount(rank, probability / probability.sum())
    levels: FloatArray = (np.cumsum(shares) - shares / 2).clip(0, 1)[rank]
    return levels
