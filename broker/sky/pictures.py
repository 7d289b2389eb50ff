"""Small images of the sky, placed around a target."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from broker.sky.coordinates import ARCSEC_PER_RADIAN, unit_vectors
from schemas.arrays import FloatArray


def offsets_arcsec(ra: float, dec: float, to_ra: Any, to_dec: Any) -> FloatArray:
    """East and north from one position to others, on the plane tangent there; shape (2, ...)."""
    axes = unit_vectors(np.array([ra + 90, ra, ra]), np.array([0, dec + 90, dec]))
    along = np.inner(axes, unit_vectors(np.asarray(to_ra), np.asarray(to_dec)))
    offsets: FloatArray = along[:2] / along[2] * ARCSEC_PER_RADIAN
    return offsets


class Landmark(NamedTuple):
    """A named position."""

    name: str
    ra: float
    dec: float


class Picture(NamedTuple):
    """Pixels, and where they lie."""

    pixels: FloatArray
    to_sky: FloatArray
    """A 2 by 3 matrix from (column, row, 1) to arcseconds east and north of the target."""

    @classmethod
    def north_up(cls, pixels: FloatArray, arcsec_per_pixel: float) -> Self:
        """One that is centred on the target, begins in the north and has east to the left."""
        rows, columns = (np.array(pixels.shape) - 1) / 2
        return cls(pixels, arcsec_per_pixel * np.array([[-1, 0, columns], [0, -1, rows]]))

    @classmethod
    def from_header(cls, pixels: FloatArray, header: Any, ra: float, dec: float) -> Self | None:
        """One that its FITS header places, if it does."""
        from astropy.wcs import WCS

        if "CRVAL1" in header and "CTYPE1" not in header:  # Rubin's stamps name no projection
            header = {**header, "CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}
        try:
            with warnings.catch_warnings(action="ignore"):
                wcs = WCS(header)
        except ValueError:
            return None
        if not wcs.is_celestial:
            return None
        rows, columns = pixels.shape
        corners = np.array([[0, columns, 0], [0, 0, rows], [1, 1, 1]])
        sky = wcs.pixel_to_world(*corners[:2]).icrs
        return cls(
            pixels, offsets_arcsec(ra, dec, sky.ra.deg, sky.dec.deg) @ np.linalg.inv(corners)
        )

    @property
    def reach_arcsec(self) -> float:
        """Half the side of the square about the target, north up, that just holds it."""
        rows, columns = self.pixels.shape
        corners = [[x - 0.5, y - 0.5, 1] for x in (0, columns) for y in (0, rows)]
        return float(np.abs(self.to_sky @ np.transpose(corners)).max())
