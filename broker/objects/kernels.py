"""The compiled loop behind `history.best_points`, apart so that Numba loads only when used."""

from typing import Any

import numpy as np

from broker.ml.compiling import kernel
from schemas.alerts import Origin
from schemas.arrays import IntArray, Records
from schemas.times import SECONDS_PER_DAY

_FORCED = int(Origin.FORCED)
_SECOND_BITS = 36


@kernel
def exposures(points: Records, owners: IntArray) -> IntArray:
    """Each point's object and second of time, as one number."""
    keys = np.empty(len(points), np.int64)
    for i in range(len(points)):
        second = min(max(np.rint(points[i].mjd * SECONDS_PER_DAY), 0), 2**_SECOND_BITS - 1)
        keys[i] = owners[i] << _SECOND_BITS | int(second)
    return keys


@kernel
def _alphabetical(name: np.uint64) -> np.uint64:
    """The same bytes in reverse, which sort as the letters do."""
    result, eight = np.uint64(0), np.uint64(8)
    for _ in range(8):
        result, name = result << eight | name & np.uint64(0xFF), name >> eight
    return result


@kernel
def _channel(point: Any, apart: int) -> tuple[np.uint64, np.uint64, bool, int]:
    """Points of one exposure are rivals if they agree in this."""
    return _alphabetical(point.survey), _alphabetical(point.band), point.origin == _FORCED, apart


@kernel
def _rank(point: Any) -> tuple[int, bool, float, bool, int, bool]:
    """Of rivals, the least wins."""
    undated = np.isnan(point.issued_mjd)
    # A broker's slimmer copy of an alert lacks what the reference image holds.
    slim = np.isnan(point.ref_mag) and np.isnan(point.template_flux_njy)
    age = 0.0 if undated else -point.issued_mjd
    return point.origin, undated, age, slim, point.alert_digest, np.isnan(point.mag)


@kernel
def winners(
    points: Records, apart: IntArray, exposure: IntArray, order: IntArray, kept: Records
) -> int:
    """Put the best of each set of rivals in `kept` and its place in `order`; say how many.

    `order` sorts the points by `exposure`.
    """
    count = start = 0
    while start < len(order):
        stop = start + 1
        while stop < len(order) and exposure[order[stop]] == exposure[order[start]]:
            stop += 1

        # Shell's sort: an exposure usually has a few points, but may have thousands.
        gap = (stop - start) // 2
        while gap:
            for i in range(start + gap, stop):
                row, j = order[i], i
                key = _channel(points[row], apart[row]), row
                while j - gap >= start:
                    other = order[j - gap]
                    if (_channel(points[other], apart[other]), other) < key:
                        break
                    order[j], j = other, j - gap
                order[j] = row
            gap = 1 if gap == 2 else gap * 5 // 11

        while start < stop:
            best = order[start]
            channel, known_mjd = _channel(points[best], apart[best]), points[best].known_mjd
            start += 1
            while start < stop:
                row = order[start]
                if _channel(points[row], apart[row]) != channel:
                    break
                known_mjd = np.fmin(known_mjd, points[row].known_mjd)
                best = row if _rank(points[row]) < _rank(points[best]) else best
                start += 1
            order[count], kept[count] = best, points[best]
            kept[count].known_mjd = known_mjd
            count += 1
    return count
