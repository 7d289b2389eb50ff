"""Fluxes in nanojansky as AB magnitudes."""

import math
from typing import Any

import numpy as np

from broker.ml.loops import Loop
from schemas.alerts import NAMES_AS_NUMBERS, Origin, is_spoiled
from schemas.arrays import FloatArray, Records

NJY_ZERO_POINT = 31.4
DETECTION_SIGMA = 5.0
CONFIRMING_SIGMA = 3
"""Enough where the survey has itself detected the source, by another measure of its flux."""
MAG_PER_LN = 2.5 / np.log(10)
_TINY = 1e-37


def magnitude(flux_njy: FloatArray) -> FloatArray:
    """The AB magnitude of a flux; NaN unless it is positive."""
    positive = np.fmax(flux_njy, _TINY)  # NumPy's logarithm is ten times slower on anything else
    return np.where(flux_njy > 0, NJY_ZERO_POINT - 2.5 * np.log10(positive), np.nan)


def one_magnitude(flux_njy: float) -> float:
    """`magnitude`, within a loop."""
    return NJY_ZERO_POINT - 2.5 * math.log10(flux_njy) if flux_njy > 0 else math.nan


def magnitude_error(flux: Any, flux_err: Any) -> Any:
    """The error of a flux's magnitude, or of each in an array."""
    return MAG_PER_LN * flux_err / abs(flux)


def set_flux(point: Any, flux_njy: float, flux_err_njy: float) -> None:
    """Give a point its flux and, where that is a detection, its magnitude and sign."""
    point["flux_njy"], point["flux_err_njy"] = flux_njy, flux_err_njy
    size = abs(flux_njy)
    if point["origin"] == Origin.FORCED.value:
        seen = size >= DETECTION_SIGMA * flux_err_njy and not is_spoiled(point)
    else:
        seen = not size < CONFIRMING_SIGMA * flux_err_njy
    if seen and size > 0:
        point["mag"], point["mag_err"] = one_magnitude(size), magnitude_error(size, flux_err_njy)
        point["sign"] = 1 if flux_njy > 0 else -1


FLUX_HELPERS = set_flux, one_magnitude, magnitude_error, is_spoiled


def _set_each(points: Records, flux_njy: FloatArray, flux_err_njy: FloatArray) -> None:
    for i in range(len(points)):
        set_flux(points[i], flux_njy[i], flux_err_njy[i])


_SET_EACH = Loop(_set_each, *FLUX_HELPERS)


def set_fluxes(points: Records, flux_njy: FloatArray, flux_err_njy: FloatArray) -> None:
    """`set_flux` for each of some `POINT`s."""
    flux, err = (np.full(len(points), each, float) for each in (flux_njy, flux_err_njy))
    _SET_EACH.over(len(points))(points.view(NAMES_AS_NUMBERS), flux, err)
