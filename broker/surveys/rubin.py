"""Rubin alerts from schema 7 on, Fink's copies of them, and the simulated ELAsTiCC alerts."""

import numpy as np

from broker.ml.loops import Loop
from broker.sky.timescales import tai_to_utc
from broker.surveys import fink
from broker.surveys.fluxes import (
    DETECTION_SIGMA,
    FLUX_HELPERS,
    magnitude_error,
    one_magnitude,
    set_flux,
)
from broker.surveys.priors import USUAL
from broker.surveys.survey import AvroAlerts, Fields, Layout, Light, Survey
from schemas.alerts import NAMES_AS_NUMBERS, Header, Kind, Origin, PointFlag
from schemas.arrays import FloatArray, IntArray, Records

FLAG_FIELDS = {
    "psfFlux_flag": PointFlag.FAILED_FIT,
    "isDipole": PointFlag.DIPOLE,
    "glint_trail": PointFlag.GLINT,
    # The flags without "Center" cover the whole footprint, and are set for many real sources.
    "pixelFlags_streakCenter": PointFlag.STREAK,
    "pixelFlags_crCenter": PointFlag.COSMIC_RAY,
    "pixelFlags_injectedCenter": PointFlag.INJECTED,
    "pixelFlags_injected_templateCenter": PointFlag.INJECTED,
    "pixelFlags_saturatedCenter": PointFlag.SATURATED,
}
_PHOTOMETRY = (
    *("midpointMjdTai", "band", "psfFlux", "psfFluxErr"),
    *("templateFlux", "templateFluxErr", "timeWithdrawnMjdTai"),
)
_POSITION = ("ra", "dec", "raErr", "decErr")
_SCORES = ("reliability", "extendedness")
_OBJECT = ("diaObject.firstDiaSourceMjdTai", "diaObject.nDiaSources")
_FINK = (*fink.RUBIN_NUMBERS, *fink.PHOTO_Z_QUALITY)
LAYOUT = Layout(
    measurement="diaSource",
    lists=("prvDiaSources", "prvDiaForcedSources", "prvDiaNondetectionLimits"),
    point_fields=(*_PHOTOMETRY, "scienceFlux", *_SCORES, *FLAG_FIELDS),
    alert_fields=(*_POSITION, *_OBJECT, "trailLength", "psfChi2", *_FINK),
    text_fields=tuple(fink.RUBIN_TYPES),
    digested=(_PHOTOMETRY, (*_POSITION, *_SCORES, *_OBJECT)),
    key_fields=("diaSourceId", "diaObjectId", "ssObjectId"),
    former_names={
        "midPointTai": "midpointMjdTai",
        "filterName": "band",
        "psFlux": "psfFlux",
        "psFluxErr": "psfFluxErr",
        "diaNoise": "psfFluxErr",
        "decl": "dec",
    },
)
_ORIGINS = np.array([Origin.OWN, Origin.HISTORY, Origin.FORCED, Origin.HISTORY], np.uint8)
_BANDS = np.zeros(256, np.uint64)
_BANDS[list(b"ugrizyY")] = list(b"ugrizyy")  # a name of one letter, as a number
_SAMPLE_ID = 281_323_062_375_219_200
"""The made-up alert that comes with each release of the schema."""
_PRIORS = {
    **USUAL,
    "artifact": 5,
    "moving": 15,
    "transient": 20,
    "stochastic": 28,
    "periodic": 30,
    "afterglow": 0.03,
    "agn": 70,
    "cv": 10,
    "nova": 1,
    "flare": 9,
    "quasar": 90,
    "blazar": 10,
}


def _fill(fields: Fields, records: Records, points: Records) -> list[Header]:
    _fill_points(fields.points, points)
    alert = fields.alerts
    records["kind"] = np.where(fields.keys[:, 2] != 0, Kind.MOVING, Kind.OPTICAL)
    records["mjd"] = tai_to_utc(alert["midpointMjdTai"])
    records["first_mjd"] = tai_to_utc(alert["diaObject.firstDiaSourceMjdTai"])
    records["ndethist"] = alert["diaObject.nDiaSources"]
    error = np.fmax(alert["raErr"], alert["decErr"])
    records["error_radius_deg"] = np.where(error > 0, error, np.nan)
    for name in ("ra", "dec", *_SCORES, "trailLength", "psfChi2"):
        records[name] = alert[name]
    records["isDipole"] = np.abs(alert["isDipole"])
    fink.attach(fields, records, fink.RUBIN_NUMBERS, fink.RUBIN_TYPES)
    fink.drop_doubtful_photo_z(fields, records)
    return [
        Header(
            str(source or ""),
            str(moving or fixed or source),
            "rubin",
            "test" if source == _SAMPLE_ID else "observation",
        )
        for source, fixed, moving in fields.keys.tolist()
    ]


def _fill_points(sent: Records, points: Records) -> None:
    flag_of = np.array([FLAG_FIELDS.get(name, 0) for name in sent.dtype.names or ()], np.uint8)
    numbers = sent.view(float).reshape(len(sent), len(flag_of))
    mjd = tai_to_utc(sent["midpointMjdTai"].copy())
    _FILL_EACH.over(len(sent))(sent, numbers, flag_of, mjd, points.view(NAMES_AS_NUMBERS))


def _fill_each(
    sent: Records, numbers: FloatArray, flag_of: IntArray, mjd: FloatArray, points: Records
) -> None:
    """`numbers` is `sent` as a matrix, and `flag_of` what each of its columns flags."""
    for i in range(len(points)):
        given, point = sent[i], points[i]
        point["mjd"] = np.nan if given["timeWithdrawnMjdTai"] > 0 else mjd[i]
        point["band"] = _BANDS[int(given["band"]) if 0 < given["band"] < len(_BANDS) else 0]
        point["origin"] = _ORIGINS[int(given["part"])]
        flags = 0
        for column in range(len(flag_of)):
            flags |= flag_of[column] * (abs(numbers[i, column]) > 0)
        point["flags"] = flags
        point["reliability"], point["extendedness"] = given["reliability"], given["extendedness"]
        set_flux(point, given["psfFlux"], given["psfFluxErr"])
        point["limit_mag"] = one_magnitude(DETECTION_SIGMA * given["psfFluxErr"])
        template, template_err = given["templateFlux"], given["templateFluxErr"]
        point["template_flux_njy"], point["science_flux_njy"] = template, given["scienceFlux"]
        if template > DETECTION_SIGMA * template_err:  # measured at the source's own position
            point["ref_mag"], point["ref_dist_arcsec"] = one_magnitude(template), 0
            point["ref_mag_err"] = magnitude_error(template, template_err)


_FILL_EACH = Loop(_fill_each, *FLUX_HELPERS)


def _fill_elasticc(fields: Fields, records: Records, points: Records) -> list[Header]:
    headers = _fill(fields, records, points)
    return [
        Header(h.id, f"elasticc-{h.source_id}", "elasticc", "test", (), ("simulated by ELAsTiCC",))
        for h in headers
    ]


RUBIN = Survey(
    "rubin",
    Light.DIFFERENCE,
    {band: band for band in "ugrizy"},
    _PRIORS,
    site=(-70.75, -30.08),
    packets=AvroAlerts(("lsst",), {"diaSource.psfFlux": "float"}, LAYOUT, _fill),
    alias="LSST",
)
ELASTICC = Survey(
    "elasticc",
    Light.DIFFERENCE,
    packets=AvroAlerts(("elasticc", "lsst"), {"diaSource.psFlux": "float"}, LAYOUT, _fill_elasticc),
)
