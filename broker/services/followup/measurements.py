"""Observers' photometry, checked and put in the terms of the object that it is for."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from broker.formats.report import STORED_NUMBERS, SURVEY
from broker.surveys import SURVEYS
from broker.surveys.bands import require_band
from broker.surveys.fluxes import MAG_PER_LN, NJY_ZERO_POINT, magnitude, set_fluxes
from broker.surveys.survey import Light
from schemas.alerts import POINT, Origin, is_detection
from schemas.arrays import FloatArray, Records, blank, take
from schemas.errors import InvalidInputError, TooLargeError
from schemas.reports import MAX_FILE_POINTS, Measurement, PointTable
from schemas.times import EARLIEST_PHOTOMETRY_MJD, from_mjd, now_mjd

if TYPE_CHECKING:
    from broker.tables.photometry import Photometry

CLOCK_SLACK_DAYS = 1.0
OUTLIER_MAG = 2.5
"""A factor of ten beyond the brightest or the faintest that an object has been."""
SAME_SOURCE_ARCSEC = 1.5
USUAL_MAG_ERR = 0.1


def check_times(mjd: Sequence[float] | FloatArray) -> None:
    """Refuse a time at which nobody can have observed."""
    first, last = min(mjd, default=np.inf), max(mjd, default=0)
    if last > now_mjd() + CLOCK_SLACK_DAYS:
        raise InvalidInputError(
            f"the time of a measurement, MJD {last:g}, lies in the future", "mjd"
        )
    if first < EARLIEST_PHOTOMETRY_MJD:
        raise InvalidInputError(
            f"the time {first:g} would be an MJD in {from_mjd(first).year}: give a full MJD or JD, "
            "or a time such as 2024-03-01T04:30Z",
            "mjd",
        )


def standardised(photometry: Sequence[Measurement]) -> list[Measurement]:
    """In AB magnitudes, and with each band under its one name."""
    check_times([row.mjd for row in photometry])
    rows = []
    for row in photometry:
        band = require_band(row.band)
        offset = band.ab_minus_vega if row.system == "vega" else 0
        stated = {"mag": row.mag, "limit_mag": row.limit_mag}
        in_ab = {
            name: round(x + offset, 9) for name, x in stated.items() if x is not None and offset
        }
        rows.append(row.model_copy(update={"band": band.name, "system": None, **in_ab}))
    return rows


def light_of(curve: Records) -> Light | None:
    """What an object's detections measure; None if it has none."""
    seen = is_detection(curve)
    if not seen.any():
        return None
    subtracting = [name.encode() for name, x in SURVEYS.items() if x.light is Light.DIFFERENCE]
    signed = curve["sign"][seen].any() or np.isin(curve["survey"][seen], subtracting).any()
    return Light.DIFFERENCE if signed else Light.TOTAL


def outliers(curve: Records, mjd: Sequence[float], mag: Sequence[float | None]) -> list[str]:
    """A warning if any magnitude is far outside an object's curve. It may be an outburst."""
    known, new = curve["mag"][np.isfinite(curve["mag"])], np.array(mag, float)
    if not len(known):
        return []
    beyond = np.fmax(known.min() - new, new - known.max())
    if not (count := int((beyond > OUTLIER_MAG).sum())):
        return []
    worst = int(np.nanargmax(beyond))
    others = f" (and {count - 1} more)" if count > 1 else ""
    return [
        f"Magnitude {new[worst]:g} at MJD {mjd[worst]:.3f}{others} is {beyond[worst]:.1f} mag "
        f"outside the object's range of {known.min():.1f} to {known.max():.1f}. It is stored; "
        "if it is a mistake, withdraw the report."
    ]


def as_table(points: Records, instruments: Sequence[str] | None = None) -> PointTable:
    """Points of one survey, as a report holds them."""
    if len(points) > MAX_FILE_POINTS:
        raise TooLargeError(
            f"the file has {len(points):,} measurements; send at most {MAX_FILE_POINTS:,} at once"
        )
    check_times(points["mjd"])
    points = points.copy()
    # What an observer measured at 5σ is a detection, though no alert announced it.
    points["origin"][np.isfinite(points["mag"])] = Origin.HISTORY
    columns = {name: points[name].astype(float) for name in STORED_NUMBERS}
    return PointTable(
        survey=points["survey"][0].decode(),
        band=[band.decode() for band in points["band"].tolist()],
        numbers={
            name: [x if math.isfinite(x) else None for x in values.tolist()]
            for name, values in columns.items()
            if np.isfinite(values).any()
        },
        instrument=[name[:64] for name in instruments] if instruments else None,
    )


def of_measurements(photometry: Sequence[Measurement], survey: str) -> PointTable:
    """Typed measurements as the first points of a new object."""
    rows, points = standardised(photometry), blank(POINT, len(photometry))
    for name in ("mjd", "mag", "mag_err", "limit_mag"):
        points[name] = np.array([getattr(row, name) for row in rows], float)
    points["band"], points["survey"] = [row.band for row in rows], survey
    total = survey in SURVEYS and SURVEYS[survey].light is Light.TOTAL
    points["sign"] = np.isfinite(points["mag"]) & (not total)
    return as_table(points, [row.instrument or "" for row in rows])


def fitted_to(curve: Records, survey: str, file: "Photometry") -> tuple[Records, list[str]]:
    """A file's points in the light that an object's survey measures, and what to tell the sender.

    A point that cannot be brought to that light is left without a time.
    """
    points, wanted = file.points.copy(), light_of(curve)
    light = wanted if file.light_is_guessed and wanted is not None else file.light
    known = SURVEYS.get(file.survey)
    # Under a survey's name, its exposures are not counted twice. Others' points are follow-up.
    own = not file.survey_is_guessed and (known.light is light if known else file.survey == survey)
    if wanted is Light.TOTAL and light is Light.DIFFERENCE and not (own and known):
        raise InvalidInputError(
            "the file holds difference light, and this object's curve is of total light. If no "
            "source was subtracted there, say so with --light total",
            "light",
        )
    if not own:
        signs = np.where(points["sign"] == 0, np.isfinite(points["mag"]), points["sign"])
        points["sign"] = signs * (light is Light.DIFFERENCE)
    remarks: list[str] = []
    if wanted is Light.DIFFERENCE and light is Light.TOTAL:
        (points, remarks), own = _less_reference(curve, points), False
    points["survey"] = file.survey if own else SURVEY
    return points, remarks


def _less_reference(curve: Records, points: Records) -> tuple[Records, list[str]]:
    """Total light less the source in the survey's reference image, if there is one."""
    beneath = take(curve, np.flatnonzero(curve["ref_dist_arcsec"] <= SAME_SOURCE_ARCSEC))
    beneath = take(beneath, np.flatnonzero(np.isfinite(beneath["ref_mag"])))
    points["sign"] = np.isfinite(points["mag"])
    if not len(beneath):
        return points, []
    for band in np.unique(beneath["band"]):
        reference = np.median(beneath["ref_mag"][beneath["band"] == band])
        points["ref_mag"][points["band"] == band] = reference
    total, reference = (10 ** (0.4 * (NJY_ZERO_POINT - points[x])) for x in ("mag", "ref_mag"))
    noise = total * np.nan_to_num(points["mag_err"], nan=USUAL_MAG_ERR) / MAG_PER_LN
    points["mag"] = points["mag_err"] = np.nan
    points["origin"], points["sign"], points["ref_dist_arcsec"] = Origin.FORCED, 0, 0
    with np.errstate(all="ignore"):
        set_fluxes(points, total - reference, noise)
        points["limit_mag"] = magnitude(5 * noise)
    lost = np.isnan(total - reference)
    points["mjd"][lost] = np.nan
    remark = "The object's reference source was subtracted from the file's total light."
    if lost.any():
        remark += f" Left out: {lost.sum()} limits, or points in a band without a reference."
    return points, [remark]
