"""ZTF alerts of every schema version, and Fink's copies of them."""

import numpy as np

from broker.formats.avro.program import Layout
from broker.formats.avro.table import NAME_BYTES, Table
from broker.formats.survey import NJY_ZERO_POINT, Columns, Survey, codes, columns, set_fluxes
from schemas.alerts import PACKET_CONTEXT, Header, Kind, Origin
from schemas.arrays import Records
from schemas.times import JD_MINUS_MJD

_CONTEXT = PACKET_CONTEXT[: PACKET_CONTEXT.index("reliability")]
_POINT_FIELDS = (
    *("jd", "fid", "isdiffpos", "magpsf", "sigmapsf", "diffmaglim", "magnr", "sigmagnr", "distnr"),
    *("forcediffimflux", "forcediffimfluxunc", "magzpsci"),
)
LAYOUT = Layout(
    measurement="candidate",
    lists=("prv_candidates", "fp_hists"),
    point_fields=_POINT_FIELDS,
    alert_fields=("ra", "dec", "jdstarthist", *(f for f in _CONTEXT if f not in _POINT_FIELDS)),
    key_fields=(".candid", "candid"),
    name_field="objectId",
)
_ORIGINS = np.array([Origin.OWN, Origin.HISTORY, Origin.FORCED], np.uint8)
_BANDS = np.zeros(256, "S8")
_BANDS[1:4] = "g", "r", "i"
_SIGNS = np.zeros(256, np.int8)
_SIGNS[list(b"tT1")], _SIGNS[list(b"fF0")] = 1, -1
_MISSING, _MISSING_FLUX = -999, -99_999


def _fill(table: Table, sightings: Records, points: Records) -> list[Header]:
    for rows in (table.alerts, table.points):
        rows[(rows == _MISSING) | (rows == _MISSING_FLUX)] = np.nan
    _fill_points(columns(table, table.points), points)
    alert = columns(table, table.alerts)
    sightings["survey"], sightings["kind"] = b"ztf", Kind.OPTICAL
    sightings["mjd"] = alert["jd"] - JD_MINUS_MJD
    sightings["first_mjd"] = alert["jdstarthist"] - JD_MINUS_MJD
    for field in ("ra", "dec", *_CONTEXT):
        sightings[field] = alert[field]
    headers = []
    for (outer, inner), name in zip(table.keys.tolist(), table.names, strict=True):
        candid = str(outer or inner or "") if len(name) < NAME_BYTES else ""
        headers.append(Header(candid, name.decode(errors="replace") or candid, "ztf"))
    return headers


def _fill_points(sent: Columns, points: Records) -> None:
    points["survey"] = b"ztf"
    points["mjd"] = sent["jd"] - JD_MINUS_MJD
    points["band"] = _BANDS[codes(sent["fid"])]
    points["origin"] = _ORIGINS[codes(sent["part"])]
    seen = sent["magpsf"] > 0
    points["sign"] = _SIGNS[codes(sent["isdiffpos"])] * seen
    points["mag"] = np.where(seen, sent["magpsf"], np.nan)
    points["mag_err"] = np.where(seen, sent["sigmapsf"], np.nan)
    points["limit_mag"] = np.where(sent["diffmaglim"] > 0, sent["diffmaglim"], np.nan)
    points["ref_mag"], points["ref_mag_err"] = sent["magnr"], sent["sigmagnr"]
    points["ref_dist_arcsec"] = sent["distnr"]
    njy_per_count = 10 ** (0.4 * (NJY_ZERO_POINT - sent["magzpsci"]))
    flux = sent["forcediffimflux"] * njy_per_count
    set_fluxes(points, flux, sent["forcediffimfluxunc"] * njy_per_count)
    # Forced photometry that failed says nothing, not even a limit.
    points["limit_mag"][(points["origin"] == Origin.FORCED) & np.isnan(flux)] = np.nan


ZTF = Survey(LAYOUT, _fill)
