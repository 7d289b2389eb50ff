"""The few numbers by which an object is listed, searched and filtered."""

from typing import Any

import numpy as np

from broker.ml.loops import Loop
from broker.objects.current import Current
from schemas.alerts import Origin, for_loops, is_detection, is_spoiled
from schemas.arrays import FloatArray, IntArray, Records, blank, take
from schemas.objects import SUMMARY

SAME_NIGHT_DAYS = 0.5


def summarise(objects: Current) -> Records:
    """One `SUMMARY` for each object, short of what the classifier adds."""
    size, leads = len(objects.leads), objects.leads
    summaries = blank(SUMMARY, size)
    for name in ("kind", "survey", "ra", "dec", "error_radius_deg"):
        summaries[name] = leads[name]
    summaries["retracted"] = objects.n_alerts == 0
    summaries["n_alerts"] = objects.n_alerts

    points = objects.curves.rows
    stored_start, curve_start = np.full((2, size), np.nan)
    last = _PHOTOMETRY.compiled(
        for_loops(points), objects.curves.offsets, summaries, stored_start, curve_start
    )
    event_mjd = np.where(np.isnan(leads["mjd"]), leads["issued_mjd"], leads["mjd"])
    first = np.fmin(leads["first_mjd"], curve_start)
    summaries["first_mjd"] = np.where(np.isnan(first), event_mjd, first)
    summaries["truncated"] = leads["first_mjd"] < stored_start - SAME_NIGHT_DAYS
    summaries["last_mjd"] = event_mjd
    seen = last >= 0
    latest = take(points, last[seen])
    for name in ("mjd", "mag", "band"):
        summaries[f"last_{name}"][seen] = latest[name]
    return summaries


def _photometry(
    points: Records,
    offsets: IntArray,
    summaries: Records,
    stored_start: FloatArray,
    curve_start: FloatArray,
) -> IntArray:
    """Fill in counts, peaks, rises, and when the detections and those that count begin.

    Gives the row of each object's last detection that counts, or -1.
    """
    last = np.full(len(summaries), -1)
    for n in range(len(summaries)):
        rows, summary, sound = range(offsets[n], offsets[n + 1]), summaries[n], False
        for i in rows:
            if is_detection(points[i]):
                stored_start[n] = np.fmin(stored_start[n], points[i]["mjd"])
                sound |= not is_spoiled(points[i])
        for i in rows:
            if _counts(points[i], sound) and is_detection(points[i]):
                summary["n_detections"] += 1
                summary["n_positive"] += points[i]["sign"] >= 0
                summary["peak_mag"] = np.fmin(summary["peak_mag"], points[i]["mag"])
                curve_start[n], last[n] = np.fmin(curve_start[n], points[i]["mjd"]), i
        if last[n] >= 0 and points[last[n]]["sign"] >= 0:
            curve = points[offsets[n] : offsets[n + 1]]
            summary["rise_mag_per_day"] = _rise(curve, points[last[n]], sound, curve_start[n])
    return last


def _counts(point: Any, sound: bool) -> bool:
    """An object with no `sound` detection, such as an asteroid, is listed by its spoiled ones."""
    return point["origin"] != Origin.FORCED.value and not (sound and is_spoiled(point))


def _rise(curve: Records, latest: Any, sound: bool, start_mjd: float) -> float:
    """Since the last positive detection in that band on an earlier night, or else a limit."""
    rise = np.nan
    for i in range(len(curve) - 1, -1, -1):
        point = curve[i]
        earlier = point["mjd"] < latest["mjd"] - SAME_NIGHT_DAYS
        if not (earlier and point["band"] == latest["band"] and _counts(point, sound)):
            continue
        days = latest["mjd"] - point["mjd"]
        if is_detection(point):
            if point["sign"] >= 0:
                return float((point["mag"] - latest["mag"]) / days)
        # A limit after any detection is a bad subtraction, and dates no rise.
        elif np.isnan(rise) and point["limit_mag"] > latest["mag"] and point["mjd"] < start_mjd:
            rise = (point["limit_mag"] - latest["mag"]) / days
    return rise


_PHOTOMETRY = Loop(_photometry, _counts, _rise, is_detection, is_spoiled)
