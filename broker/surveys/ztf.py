"""ZTF alerts of every schema version, and Fink's copies of them."""

import numpy as np

from broker.surveys import fink
from broker.surveys.fluxes import (
    NJY_ZERO_POINT,
    set_fluxes,
)
from broker.surveys.priors import USUAL
from broker.surveys.survey import AvroAlerts, Fields, Layout, Light, Survey, codes
from schemas.alerts import PACKET_CONTEXT, PACKET_CUTS, Header, Kind, Origin, PointFlag
from schemas.arrays import Records
from schemas.times import JD_MINUS_MJD

_CONTEXT = PACKET_CONTEXT[: PACKET_CONTEXT.index("reliability")]
_PHOTOMETRY = (
    *("jd", "fid", "isdiffpos", "magpsf", "sigmapsf", "diffmaglim", "magnr", "sigmagnr", "distnr"),
    *("forcediffimflux", "forcediffimfluxunc", "magzpsci"),
)
_ONCE = ("ra", "dec", "jdstarthist", *(name for name in _CONTEXT if name not in _PHOTOMETRY))
_QUALITY = ("rb", "drb", "procstatus", "ssdistnr", "ssmagnr")
_CUTS = PACKET_CUTS[: PACKET_CUTS.index("trailLength")]
ASTEROID_ARCSEC, ASTEROID_MAG = 10.0, 1.2
"""A detection this close to an asteroid's predicted place and magnitude (3 sigma) is of it."""
LAYOUT = Layout(
    measurement="candidate",
    lists=("prv_candidates", "fp_hists"),
    point_fields=(*_PHOTOMETRY, *_QUALITY),
    alert_fields=(*(name for name in _ONCE if name not in _QUALITY), *_CUTS, *fink.ZTF_NUMBERS),
    text_fields=tuple(fink.ZTF_TYPES),
    digested=(_PHOTOMETRY, _ONCE),
    key_fields=(".candid", "candid"),
    name_field="objectId",
)
_ORIGINS = np.array([Origin.OWN, Origin.HISTORY, Origin.FORCED], np.uint8)
_BANDS = np.zeros(256, "S8")
_BANDS[1:4] = "g", "r", "i"
_SIGNS = np.zeros(256, np.int8)
_SIGNS[list(b"tT1")], _SIGNS[list(b"fF0")] = 1, -1


_PRIORS = {
    **USUAL,
    "artifact": 19,
    "moving": 20,
    "transient": 1,
    "stochastic": 10,
    "periodic": 49.5,
    "other": 0.5,
    "sn_ia": 72,
    "sn_ii": 17.5,
    "sn_iin": 3.7,
    "sn_ibc": 5.4,
    "slsn": 1.4,
    "agn": 73,
    "cv": 15,
    "nova": 0.7,
    "flare": 2.3,
    "yso": 9,
    "microlensing": 0.1,
    "quasar": 88,
    "blazar": 12,
}
"""The top classes have their shares of 1,600 unselected alerts: see docs/methods/impostors.md. The
supernova types follow the Bright Transient Survey's mix."""


def _fill(fields: Fields, records: Records, points: Records) -> list[Header]:
    _fill_points(fields.points, points)
    alert = fields.alerts
    records["kind"] = Kind.OPTICAL
    records["mjd"] = alert["jd"] - JD_MINUS_MJD
    records["first_mjd"] = alert["jdstarthist"] - JD_MINUS_MJD
    for field in ("ra", "dec", *_CONTEXT, *_CUTS):
        records[field] = alert[field]
    fink.attach(fields, records, fink.ZTF_NUMBERS, fink.ZTF_TYPES)
    headers = []
    for (outer, inner), name in zip(fields.keys.tolist(), fields.names, strict=True):
        candid = str(outer or inner or "") if name is not None else ""
        headers.append(Header(candid, name or candid, "ztf"))
    return headers


def _fill_points(sent: Records, points: Records) -> None:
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
    points["reliability"], points["rb"] = sent["drb"], sent["rb"]
    # The status is text, of which this is the first character: "0", or a list of warnings.
    points["flags"] = (sent["procstatus"] > ord("0")) * np.uint8(PointFlag.FAILED_FIT)
    passing = (sent["ssdistnr"] >= 0) & (sent["ssdistnr"] <= ASTEROID_ARCSEC) & (points["sign"] > 0)
    passing &= np.abs(sent["magpsf"] - sent["ssmagnr"]) <= ASTEROID_MAG
    points["flags"] |= passing * np.uint8(PointFlag.ASTEROID)
    njy_per_count = 10 ** (0.4 * (NJY_ZERO_POINT - sent["magzpsci"]))
    flux = sent["forcediffimflux"] * njy_per_count
    set_fluxes(points, flux, sent["forcediffimfluxunc"] * njy_per_count)
    # Forced photometry that failed says nothing, not even a limit.
    points["limit_mag"][(points["origin"] == Origin.FORCED) & np.isnan(flux)] = np.nan


ZTF = Survey(
    "ztf",
    Light.DIFFERENCE,
    {name: band for fid, band in enumerate("gri", 1) for name in (band, f"z{band}", str(fid))},
    _PRIORS,
    site=(-116.86, 33.18),
    packets=AvroAlerts(
        namespaces=("ztf",),
        marks={"objectId": "string", "candidate.fid": "int", "candidate.isdiffpos": "string"},
        layout=LAYOUT,
        fill=_fill,
        placeholders=(-999, -99_999),
    ),
    north_up=True,
    lists_neighbours=True,
    backfilled=True,
)
