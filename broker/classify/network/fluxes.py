"""Any survey's light curves as time, wavelength, flux and error."""

from typing import Any, NamedTuple, Self

import numpy as np

from broker.classify.features.curves import Curves, count_in
from broker.classify.features.inputs import Inputs
from broker.ml.compiling import kernel
from broker.surveys.bands import wavelengths
from broker.surveys.fluxes import DETECTION_SIGMA, MAG_PER_LN, NJY_ZERO_POINT
from broker.surveys.survey import Light
from schemas.alerts import for_loops
from schemas.arrays import BoolArray, FloatArray, IntArray, Records, runs

OPTICAL_ANGSTROM = (3000, 11_000)
UNKNOWN_BAND_ANGSTROM = 6200.0


class Fluxes(NamedTuple):
    """Object `i` has the points `offsets[i]:offsets[i + 1]`, in order of time, in nJy."""

    offsets: IntArray
    mjd: FloatArray
    wavelength: FloatArray
    flux: FloatArray
    """NaN for an upper limit."""
    err: FloatArray
    seen: BoolArray
    """Which points are detections."""
    template: FloatArray

    @property
    def owners(self) -> IntArray:
        """Each point's object."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def where(self, keep: BoolArray) -> Self:
        """With only these points."""
        offsets = np.append(0, np.cumsum(count_in(keep, self.offsets)))
        return self._points(offsets, keep)

    def take(self, objects: IntArray) -> Self:
        """These objects, in this order."""
        if np.array_equal(objects, np.arange(len(self.offsets) - 1)):
            return self
        counts = np.diff(self.offsets)[objects]
        offsets = np.append(0, np.cumsum(counts))
        rows = runs(self.offsets[objects], counts)
        return self._points(offsets, rows)

    def _points(self, offsets: IntArray, which: IntArray | BoolArray) -> Self:
        columns: list[Any] = [column[which] for column in self[1:]]
        return type(self)(offsets, *columns)


class Facts(NamedTuple):
    """What is known of each object beside its curve. NaN is unknown."""

    signed: BoolArray
    """Whether a fading below the template would show as a negative flux."""
    total: BoolArray
    """Whether the fluxes are of the whole source, with no template subtracted."""
    redshift: FloatArray
    redshift_err: FloatArray
    """Zero for the object's own spectrum."""
    ebv_mag: FloatArray

    def take(self, objects: IntArray) -> Self:
        """These objects, in this order."""
        columns: list[Any] = [column[objects] for column in self]
        return type(self)(*columns)


def dimming_by_dust(wavelength: FloatArray, ebv_mag: FloatArray) -> FloatArray:
    """The share of the light that passes through the Galaxy's dust."""
    return np.asarray(np.exp(-3.1 * ebv_mag * (5500 / wavelength) ** 1.15 / MAG_PER_LN))


def read_fluxes(inputs: Inputs) -> tuple[Fluxes, Facts]:
    """The optical points of a batch. A forced flux counts whatever its significance."""
    curves, points = inputs.curves, inputs.evidence.curves.rows
    flux, err, template, bands = _fluxes(curves, for_loops(points), inputs.kept)
    wavelength = wavelengths(bands.view("S8"))
    wavelength[np.isnan(wavelength)] = UNKNOWN_BAND_ANGSTROM
    fluxes = Fluxes(
        curves.offsets, curves.mjd, wavelength, flux, err, ~np.isnan(curves.mag), template
    )
    optical = (wavelength >= OPTICAL_ANGSTROM[0]) & (wavelength <= OPTICAL_ANGSTROM[1])

    context = inputs.context
    facts = Facts(
        count_in(curves.sign != 0, curves.offsets) > 0,
        inputs.light == Light.TOTAL,
        inputs.redshift,
        np.where(np.isnan(context["redshift"]), context["host_redshift_err"], 0).astype(float),
        context["ebv_mag"].astype(float),
    )
    return fluxes if optical.all() else fluxes.where(optical), facts


@kernel
def _fluxes(
    curves: Curves, points: Records, kept: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray, IntArray]:
    """Flux, error, template and band. `kept` marks those of the points that are in `curves`."""
    flux, err, template = np.empty((3, len(curves.mjd)))
    bands, k = np.empty(len(flux), np.uint64), 0
    for i in range(len(points)):
        if not kept[i]:
            continue
        point = points[i]
        if np.isfinite(point.flux_njy) and point.flux_err_njy > 0:
            flux[k], err[k] = point.flux_njy, point.flux_err_njy
        elif np.isnan(curves.mag[k]):
            size = np.exp((NJY_ZERO_POINT - curves.limit[k]) / MAG_PER_LN)
            flux[k], err[k] = np.nan, size / DETECTION_SIGMA
        else:
            size = np.exp((NJY_ZERO_POINT - curves.mag[k]) / MAG_PER_LN)
            flux[k], err[k] = (
                -size if curves.sign[k] < 0 else size,
                size * curves.err[k] / MAG_PER_LN,
            )
        stated = point.template_flux_njy
        template[k] = point.science_flux_njy - flux[k] if np.isnan(stated) else stated
        bands[k], k = point.band, k + 1
    return flux, err, template, bands
