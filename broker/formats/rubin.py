"""Rubin alerts from schema 7 on, Fink's copies of them, and the simulated ELAsTiCC alerts."""

import numpy as np

from broker.formats.avro.program import Layout
from broker.formats.avro.table import Table
from broker.formats.survey import (
    DETECTION_SIGMA,
    Columns,
    Survey,
    codes,
    columns,
    magnitude,
    magnitude_error,
    set_fluxes,
)
from broker.formats.timescales import tai_to_utc
from schemas.alerts import Header, Kind, Origin
from schemas.arrays import Records

LAYOUT = Layout(
    measurement="diaSource",
    lists=("prvDiaSources", "prvDiaForcedSources", "prvDiaNondetectionLimits"),
    point_fields=(
        *("midpointMjdTai", "band", "psfFlux", "psfFluxErr"),
        *("templateFlux", "templateFluxErr", "timeWithdrawnMjdTai"),
    ),
    alert_fields=(
        *("ra", "dec", "raErr", "decErr", "reliability", "extendedness"),
        *("diaObject.firstDiaSourceMjdTai", "diaObject.nDiaSources"),
    ),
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
_BANDS = np.zeros(256, "S8")
_BANDS[list(b"ugrizyY")] = list("ugrizyy")
_SAMPLE_ID = 281_323_062_375_219_200
"""The made-up alert that comes with each release of the schema."""


def _fill(table: Table, sightings: Records, points: Records) -> list[Header]:
    _fill_points(columns(table, table.points), points)
    alert = columns(table, table.alerts)
    sightings["survey"] = b"rubin"
    sightings["kind"] = np.where(table.keys[:, 2] != 0, Kind.MOVING, Kind.OPTICAL)
    sightings["mjd"] = tai_to_utc(alert["midpointMjdTai"])
    sightings["first_mjd"] = tai_to_utc(alert["diaObject.firstDiaSourceMjdTai"])
    sightings["ndethist"] = alert["diaObject.nDiaSources"]
    error = np.fmax(alert["raErr"], alert["decErr"])
    sightings["error_radius_deg"] = np.where(error > 0, error, np.nan)
    for name in ("ra", "dec", "reliability", "extendedness"):
        sightings[name] = alert[name]
    return [
        Header(
            str(source or ""),
            str(moving or fixed or source),
            "rubin",
            "test" if source == _SAMPLE_ID else "observation",
        )
        for source, fixed, moving in table.keys.tolist()
    ]


def _fill_points(sent: Columns, points: Records) -> None:
    points["survey"] = b"rubin"
    withdrawn = sent["timeWithdrawnMjdTai"] > 0
    points["mjd"] = np.where(withdrawn, np.nan, tai_to_utc(sent["midpointMjdTai"]))
    points["band"] = _BANDS[codes(sent["band"])]
    points["origin"] = _ORIGINS[codes(sent["part"])]
    set_fluxes(points, sent["psfFlux"], sent["psfFluxErr"])
    points["limit_mag"] = magnitude(DETECTION_SIGMA * sent["psfFluxErr"])
    # The template's flux is measured at the source's own position.
    template, template_err = sent["templateFlux"], sent["templateFluxErr"]
    template = np.where(template > DETECTION_SIGMA * template_err, template, np.nan)
    points["ref_mag"] = magnitude(template)
    points["ref_mag_err"] = magnitude_error(template, template_err)
    points["ref_dist_arcsec"] = template * 0


def _fill_elasticc(table: Table, sightings: Records, points: Records) -> list[Header]:
    headers = _fill(table, sightings, points)
    sightings["survey"] = points["survey"] = b"elasticc"
    return [
        Header(h.id, f"elasticc-{h.source_id}", "elasticc", "test", (), ("simulated by ELAsTiCC",))
        for h in headers
    ]


RUBIN = Survey(LAYOUT, _fill)
ELASTICC = Survey(LAYOUT, _fill_elasticc)
