"""What expressions read of an object's packet and latest points, taken as it is classified."""

from itertools import pairwise

import numpy as np

from broker.ml.loops import Loop
from broker.objects.current import Current
from broker.surveys.fluxes import MAG_PER_LN
from schemas.alerts import for_loops, is_detection, is_spoiled, name_number
from schemas.arrays import FloatArray, IntArray, Records, take
from schemas.fields import COLOUR_DAYS, PACKET_NUMBERS
from schemas.times import JD_MINUS_MJD

KNOWN_MJD = "known_mjd"
"""When its newest point became known, by which its curve can be cut back to this result's."""
_READ = ("mjd", "mag", "mag_err", "limit_mag", "sign", "flux_njy", "flux_err_njy")
_BANDS = ("g", "r", "i")
_BAND_NUMBERS = np.array([name_number(band.encode()) for band in _BANDS], np.uint64)


def measure(objects: Current) -> dict[str, FloatArray]:
    """The fields of the groups `packet` and `curve`, less those that no object here has."""
    found = {name.lower(): objects.leads[name] for name in PACKET_NUMBERS}
    found["jdstarthist"] = objects.leads["first_mjd"] + JD_MINUS_MJD
    if len(objects.curves.rows):
        found |= _photometry(objects)
    unknown = np.flatnonzero(np.isnan([*found.values()]).all(axis=1)).tolist()
    return {name: found[name] for place, name in enumerate(found) if place not in unknown}


def _photometry(objects: Current) -> dict[str, FloatArray]:
    points = objects.curves.rows
    rows, known_mjd = _LATEST.compiled(for_loops(points), objects.curves.offsets)
    latest = take(points, rows.ravel()).reshape(rows.shape)
    mjd, mag, error, limit, sign, flux, flux_error = (
        np.where(rows < 0, np.float32("nan"), latest[name]) for name in _READ
    )
    with np.errstate(all="ignore"):
        snr = np.where(flux_error > 0, np.abs(flux) / flux_error, MAG_PER_LN / error)
    own = {"jd": mjd + JD_MINUS_MJD, "diffmaglim": limit, "isdiffpos": sign, "snr": snr}
    own |= {"psfflux": flux, "psffluxerr": flux_error, "magpsf": mag, "sigmapsf": error}
    found = {name: values[0] for name, values in own.items()}

    found["fid"] = np.full(len(known_mjd), np.nan, np.float32)
    for fid, band in enumerate(_BANDS, 1):
        found[f"last_mag_{band}"] = mag[fid]
        found["fid"][mjd[len(_BANDS) + fid] == mjd[0]] = fid
    for fid, (blue, red) in enumerate(pairwise(_BANDS), 1):
        together = abs(mjd[fid] - mjd[fid + 1]) <= COLOUR_DAYS
        found[f"{blue}_{red}"] = np.where(together, mag[fid] - mag[fid + 1], np.nan)
    return found | {KNOWN_MJD: known_mjd}


def _latest(points: Records, offsets: IntArray) -> tuple[IntArray, FloatArray]:
    """For each object, the rows of some last sound detections (or -1), and its `KNOWN_MJD`.

    They are the last of all, the last positive one in each band, and the last in each band.
    """
    rows = np.full((1 + 2 * len(_BANDS), len(offsets) - 1), -1)
    known_mjd = np.empty(len(offsets) - 1)
    for n in range(len(known_mjd)):
        known = np.nan if offsets[n] < offsets[n + 1] else -np.inf
        for i in range(offsets[n], offsets[n + 1]):
            point = points[i]
            known = np.fmax(known, point["known_mjd"])
            if is_detection(point) and not is_spoiled(point):
                rows[0, n] = i
                for fid in range(1, len(_BANDS) + 1):
                    if point["band"] == _BAND_NUMBERS[fid - 1]:
                        rows[fid, n] = i if point["sign"] >= 0 else rows[fid, n]
                        rows[len(_BANDS) + fid, n] = i
        known_mjd[n] = known
    return rows, known_mjd


_LATEST = Loop(_latest, is_detection, is_spoiled)
