"""What a light curve has done so far, as the few numbers from which it is forecast."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from schemas.alerts import Origin
from schemas.arrays import BoolArray, FloatArray, IntArray, Ragged, Records

BLUE_BANDS = (b"u", b"g", b"U", b"B", b"c")
"""These are forecast as g, and every other band as r."""
EPISODE_GAP_DAYS = 45.0
"""A longer gap between detections starts the curve afresh."""
SMOOTHING_DAYS = (3.0, 12.0)
SHARED, PER_BAND = 7, 12
N_FEATURES = SHARED + 2 * PER_BAND


@dataclass(frozen=True, slots=True)
class Shapes:
    """One row for each object. One with no positive detection has NaN for `last_mjd`."""

    last_mjd: FloatArray
    level_mag: FloatArray
    """Shape (objects, 2): in g and r at the last detection; a band never seen takes the other's."""
    mean_mag: FloatArray
    """Likewise, over the whole episode."""
    band_seen: BoolArray
    features: FloatArray


def side_of(bands: Records) -> IntArray:
    """0 for each band that is forecast as g, and 1 for r."""
    codes = np.ascontiguousarray(bands, "S8").view(np.int64)
    return (~np.isin(codes, np.array(BLUE_BANDS, "S8").view(np.int64))).astype(np.int64)


def describe(curves: Ragged) -> Shapes:
    """Measure curves of `POINT`s, which are in order of time."""
    points = curves.rows
    usable = (points["sign"] >= 0) & (points["origin"] != Origin.FORCED)
    last_mjd, levels, means, features = _describe(
        curves.offsets.astype(np.int64),
        points["mjd"].copy(),
        side_of(points["band"]),
        np.where(usable, points["mag"], np.nan),
        np.nan_to_num(points["mag_err"], nan=0.15),
        np.where(usable & np.isnan(points["mag"]), points["limit_mag"], np.nan).astype(float),
    )
    return Shapes(last_mjd, levels, means, features[:, SHARED::PER_BAND] > 0, features)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _line(
    days: FloatArray, side: IntArray, band: int, mag: FloatArray, err: FloatArray, smoothing: float
) -> tuple[float, float, float]:
    """A line through a band's recent points: its last level, its slope, and the level's error."""
    total = sum_t = sum_tt = sum_m = sum_tm = 0.0
    newest = np.nan
    for i in range(len(days) - 1, -1, -1):
        if side[i] != band or np.isnan(mag[i]):
            continue
        if np.isnan(newest):
            newest = days[i]
        if newest - days[i] > 5 * smoothing:
            break
        weight = np.exp((days[i] - newest) / smoothing) / (err[i] ** 2 + 0.04**2)
        t = max(days[i] - days[-1], days[i] - newest - 5)
        total, sum_t, sum_tt = total + weight, sum_t + weight * t, sum_tt + weight * t * t
        sum_m, sum_tm = sum_m + weight * mag[i], sum_tm + weight * t * mag[i]
    sum_tt += 1 / 0.1**2  # a slope is expected within 0.1 mag a day
    determinant = total * sum_tt - sum_t**2
    level = (sum_tt * sum_m - sum_t * sum_tm) / determinant
    return level, (total * sum_tm - sum_t * sum_m) / determinant, np.sqrt(sum_tt / determinant)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _describe(
    offsets: IntArray,
    mjd: FloatArray,
    side: IntArray,
    mag: FloatArray,
    err: FloatArray,
    limit: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    size = len(offsets) - 1
    last_mjd = np.full(size, np.nan)
    levels, means = np.full((size, 2), np.nan), np.full((size, 2), np.nan)
    features = np.zeros((size, N_FEATURES))
    for row in range(size):
        begin, end, out = offsets[row], offsets[row + 1], features[row]
        first = last = -1
        for i in range(end - 1, begin - 1, -1):
            if np.isnan(mag[i]):
                continue
            if first >= 0 and mjd[first] - mjd[i] > EPISODE_GAP_DAYS:
                break
            first, last = i, max(last, i)
        if last < 0:
            continue
        last_mjd[row] = mjd[last]
        out[0], out[1] = mag[last], np.log1p(mjd[last] - mjd[first])
        # The last limit that was deeper than the discovery, and the deepest since the last sight.
        out[2] = np.log1p(30.0)
        for i in range(begin, first):
            if limit[i] > mag[first] and 0.3 < mjd[first] - mjd[i] < 30:
                out[2], out[3] = np.log1p(mjd[first] - mjd[i]), limit[i] - mag[first]
        for i in range(last + 1, end):
            if limit[i] - mag[last] + 0.5 > out[5]:
                out[4], out[5] = np.log1p(mjd[i] - mjd[last]), limit[i] - mag[last] + 0.5
        for band in range(2):
            count, total, oldest, peak, newest = 0, 0.0, -1, -1, -1
            for i in range(first, last + 1):
                if side[i] == band and not np.isnan(mag[i]):
                    count, total, newest = count + 1, total + mag[i], i
                    oldest = i if oldest < 0 else oldest
                    peak = i if peak < 0 or mag[i] < mag[peak] else peak
            if count == 0:
                continue
            seen = slice(first, last + 1)
            near = _line(mjd[seen], side[seen], band, mag[seen], err[seen], SMOOTHING_DAYS[0])
            far = _line(mjd[seen], side[seen], band, mag[seen], err[seen], SMOOTHING_DAYS[1])
            levels[row, band], means[row, band] = near[0], total / count
            own = out[SHARED + band * PER_BAND :]
            own[0], own[1], own[2] = 1.0, np.log(count), np.log1p(mjd[last] - mjd[newest])
            own[3], own[4], own[5] = np.arcsinh(10 * near[1]), np.log(near[2]), far[0] - near[0]
            own[6], own[7] = np.arcsinh(10 * far[1]), mag[newest] - near[0]
            own[8], own[9] = mag[peak] - near[0], np.log1p(mjd[last] - mjd[peak])
            own[10], own[11] = mag[oldest] - near[0], np.log1p(mjd[last] - mjd[oldest])
        for band in range(2):
            if np.isnan(levels[row, band]):
                levels[row, band], means[row, band] = levels[row, 1 - band], means[row, 1 - band]
        out[6] = levels[row, 0] - levels[row, 1]
    return last_mjd, levels, means, features
