"""Light curves as the plain columns that the compiled kernels read."""

from typing import Any, NamedTuple

import numpy as np

from broker.ml.compiling import kernel
from broker.surveys import SURVEYS
from broker.surveys.fluxes import DETECTION_SIGMA, MAG_PER_LN, one_magnitude
from broker.surveys.survey import Light
from schemas.alerts import Origin, for_loops, is_spoiled, name_number
from schemas.arrays import BoolArray, FloatArray, IntArray, Records
from schemas.evidence import Evidence

RANKED_SURVEYS = tuple(name.encode() for name in SURVEYS)
"""An object seen by several surveys is judged as one of the first of these that detected it."""
DIFFERENCE_SURVEYS = tuple(s.name.encode() for s in SURVEYS.values() if s.light is Light.DIFFERENCE)
FOLLOWUP = b"followup"
BANDS = (b"g", b"r", b"i", b"z", b"y", b"u")
G, R, OTHER_BAND = 0, 1, len(BANDS)
DEFAULT_MAG_ERR = 0.1
MAG_ERR_RANGE = (0.005, 1.0)
PLAUSIBLE_MAG = (-5.0, 35.0)
SAME_SOURCE_ARCSEC = 1.5


class Curves(NamedTuple):
    """Object `i` has the points `offsets[i]:offsets[i + 1]`, in order of time."""

    offsets: IntArray
    mjd: FloatArray
    band: IntArray
    mag: FloatArray
    """NaN for an upper limit."""
    err: FloatArray
    limit: FloatArray
    sign: IntArray
    ref_mag: FloatArray
    """Of a reference source at the same position; NaN if there is none."""


def _words(names: Records) -> IntArray:
    return np.ascontiguousarray(names).view("<u8")


def among(names: Records, wanted: tuple[bytes, ...]) -> BoolArray:
    """`np.isin` for eight-byte names."""
    words, found = _words(names), np.zeros(len(names), bool)
    for name in wanted:
        found |= words == name_number(name)
    return found


@kernel
def count_in(flags: BoolArray, offsets: IntArray) -> IntArray:
    """How many of each object's points are flagged."""
    counts = np.empty(len(offsets) - 1, np.int64)
    for n in range(len(counts)):
        count = 0
        for flag in flags[offsets[n] : offsets[n + 1]]:
            count += flag
        counts[n] = count
    return counts


_is_spoiled, _magnitude = kernel(is_spoiled), kernel(one_magnitude)
_RANKED, _DIFFERENCE, _BANDS = (
    _words(np.array(names, "S8")) for names in (RANKED_SURVEYS, DIFFERENCE_SURVEYS, BANDS)
)
_FOLLOWUP = np.uint64(name_number(FOLLOWUP))


@kernel
def _plausible(mag: float) -> float:
    return mag if PLAUSIBLE_MAG[0] < mag < PLAUSIBLE_MAG[1] else np.nan


@kernel
def _measured(points: Records) -> tuple[FloatArray, FloatArray, FloatArray, IntArray]:
    mags, errs, limits = np.empty(len(points)), np.empty(len(points)), np.empty(len(points))
    signs = np.empty(len(points), np.int8)
    for i in range(len(points)):
        point = points[i]
        mag, err, limit, sign = point.mag, point.mag_err, np.float64(point.limit_mag), point.sign
        flux, noise = np.float64(point.flux_njy), np.float64(point.flux_err_njy)
        if noise > 0 and (np.isnan(mag) or point.origin == Origin.FORCED.value):
            significant = abs(flux) if abs(flux) >= DETECTION_SIGMA * noise else np.nan
            mag, err = _magnitude(significant), MAG_PER_LN * noise / significant
            limit, sign = np.float64(_magnitude(DETECTION_SIGMA * noise)), -1 if flux < 0 else 1
        mags[i], limits[i] = _plausible(mag), _plausible(limit)
        errs[i] = min(max(err if err > 0 else DEFAULT_MAG_ERR, MAG_ERR_RANGE[0]), MAG_ERR_RANGE[1])
        signs[i] = 0 if np.isnan(mags[i]) else sign
    return mags, errs, limits, signs


def measured(points: Records) -> tuple[FloatArray, FloatArray, FloatArray, IntArray]:
    """Magnitude, error, limit and sign. A forced or bare flux counts as an alert would have."""
    return _measured(for_loops(points))


class Selected(NamedTuple):
    """The points by which each object is judged."""

    curves: Curves
    survey: Records
    """The survey that each object is judged as."""
    light: IntArray
    """That survey's `Light`."""
    kept: BoolArray
    """Which of the evidence's points are in `curves`."""


def select(evidence: Evidence) -> Selected:
    """Each object's usable points of one kind of light."""
    survey = evidence.records["survey"].copy()
    points, offsets = for_loops(evidence.curves.rows), evidence.curves.offsets
    columns, difference, kept = _select(points, np.array(offsets, np.int64), survey.view("<u8"))
    light = np.where(difference, Light.DIFFERENCE.value, Light.TOTAL.value)
    return Selected(Curves(*columns), survey, light, kept)


@kernel
def _place(name: np.uint64, names: IntArray) -> int:
    """Its place among the names; their number if it is none of them."""
    found = len(names)
    for place in range(len(names)):
        found = place if names[place] == name else found
    return found


@kernel
def _select(
    points: Records, offsets: IntArray, surveys: IntArray
) -> tuple[Any, BoolArray, BoolArray]:
    """The columns of `Curves`, which objects have difference light, and which points are kept.

    `surveys` goes in as each lead's, and comes out as each object is judged.
    """
    mag, err, limit, sign = _measured(points)
    mjd, band, ref_mag = (
        np.empty(len(points)),
        np.empty(len(points), np.int8),
        np.empty(len(points)),
    )
    kept, difference = np.empty(len(points), np.bool_), np.empty(len(surveys), np.bool_)
    edges, size = np.zeros(len(offsets), np.int64), 0
    for n in range(len(surveys)):
        rows, rank, signed = range(offsets[n], offsets[n + 1]), len(_RANKED), False
        for i in rows:
            if not np.isnan(mag[i]):
                rank = min(rank, _place(points[i].survey, _RANKED))
                signed |= sign[i] != 0 and points[i].survey == surveys[n]
        surveys[n] = survey = _RANKED[rank] if rank < len(_RANKED) else surveys[n]
        difference[n] = _place(survey, _DIFFERENCE) < len(_DIFFERENCE) or (
            signed and _place(survey, _RANKED) == len(_RANKED)
        )
        for i in rows:
            point = points[i]
            keep = point.survey in (survey, _FOLLOWUP)
            if not keep and difference[n]:
                # A sign or a flux marks a difference from any other survey, such as ATLAS.
                keep = sign[i] != 0 or point.flux_err_njy > 0
                keep |= _place(point.survey, _DIFFERENCE) < len(_DIFFERENCE)
            keep &= np.isfinite(point.mjd) & ~(np.isnan(mag[i]) & np.isnan(limit[i]))
            kept[i] = keep = keep & ~_is_spoiled(point)
            beneath = (not point.ref_dist_arcsec > SAME_SOURCE_ARCSEC) & (point.ref_mag > 0)
            mjd[size], band[size] = point.mjd, _place(point.band, _BANDS)
            mag[size], err[size], limit[size], sign[size] = mag[i], err[i], limit[i], sign[i]
            ref_mag[size] = point.ref_mag if beneath else np.nan
            size += keep
        edges[n + 1] = size
    values = mjd[:size], band[:size], mag[:size], err[:size], limit[:size], sign[:size]
    return (edges, *values, ref_mag[:size]), difference, kept
