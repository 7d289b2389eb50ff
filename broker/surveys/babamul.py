"""Babamul's copies of ZTF's and Rubin's alerts, whose history is fluxes in a form of its own."""

from dataclasses import replace

import numpy as np

from broker.surveys import rubin, ztf
from broker.surveys.fluxes import DETECTION_SIGMA, NJY_ZERO_POINT, magnitude, magnitude_error
from broker.surveys.survey import AvroAlerts, Fields, Layout, Survey, codes
from schemas.alerts import Header
from schemas.arrays import FloatArray, Records
from schemas.times import JD_MINUS_MJD

ZTF_ZERO_POINT = 46.4
"""Babamul labels ZTF's fluxes nJy, but they are a million times too large for that."""
_BANDS = "grizyu"
"""The first symbols of its enumeration `Band`."""
_FORCED = 2
"""The place of `fp_hists` among the lists, as in either survey's own layout."""


def _survey_fill(survey: Survey, fields: Fields, records: Records, points: Records) -> list[Header]:
    assert survey.packets
    return survey.packets.fill(fields, records, points)


def _of_their_alert(fields: Fields, values: FloatArray) -> FloatArray:
    """For each point, the value of the alert that holds it."""
    return np.asarray(values[np.cumsum(fields.points["part"] == 0) - 1])


def _fill_ztf(fields: Fields, records: Records, points: Records) -> list[Header]:
    alert = fields.alerts
    sent = {name: fields.points[name] for name in fields.points.dtype.names or ()}
    # The candidate has both a flux and a magnitude, which tell whether the label has come true.
    implied = alert["magpsf"] + 2.5 * np.log10(np.abs(alert["psfFlux"]))
    zero_point = np.where(np.abs(implied - NJY_ZERO_POINT) < 1, NJY_ZERO_POINT, ZTF_ZERO_POINT)
    to_njy = 10 ** (0.4 * (NJY_ZERO_POINT - _of_their_alert(fields, zero_point)))
    flux, err = sent["psfFlux"] * to_njy, sent["psfFluxErr"] * to_njy
    own, forced = sent["part"] == 0, sent["part"] == _FORCED

    def unless_sent(name: str, derived: FloatArray) -> FloatArray:
        return np.where(np.isnan(sent[name]) & ~forced, derived, sent[name])

    limit = np.where(sent["diffmaglim"] > 0, sent["diffmaglim"], magnitude(DETECTION_SIGMA * err))
    positive = np.where(own, sent["isdiffpos"] != 0, flux > 0)
    sent |= {
        "part": np.where(sent["part"] > _FORCED, 1, sent["part"]),
        "fid": sent["band"] + 1,
        "isdiffpos": np.where(positive, ord("t"), ord("f")),
        "magpsf": np.where(forced, np.nan, unless_sent("magpsf", magnitude(np.abs(flux)))),
        "sigmapsf": unless_sent("sigmapsf", magnitude_error(flux, err)),
        "diffmaglim": limit,
        "forcediffimflux": np.where(forced, flux, np.nan),
        "forcediffimfluxunc": np.where(forced, err, np.nan),
        "magzpsci": np.full(len(flux), NJY_ZERO_POINT),
    }
    as_ztf = np.rec.fromarrays([*sent.values()], [(name, float) for name in sent])
    headers = _survey_fill(ztf.ZTF, replace(fields, points=as_ztf), records, points)
    # Babamul leaves out a forced flux that is not significant, and gives its error alone.
    np.copyto(points["limit_mag"], limit, where=forced & np.isnan(flux))
    return headers


def _fill_rubin(fields: Fields, records: Records, points: Records) -> list[Header]:
    alert, sent = fields.alerts, fields.points.copy()
    # Only the candidate has Rubin's own time, which tells the scale of everyone's `jd`.
    ahead = np.nan_to_num(alert["midpointMjdTai"] - (alert["jd"] - JD_MINUS_MJD))
    derived = sent["jd"] - JD_MINUS_MJD + _of_their_alert(fields, ahead)
    sent["midpointMjdTai"] = np.where(sent["part"] == 0, sent["midpointMjdTai"], derived)
    initials = np.zeros(256)
    initials[1 : len(_BANDS) + 1] = list(_BANDS.encode())
    sent["band"] = initials[codes(sent["band"] + 1)]
    as_rubin = sent[list(rubin.LAYOUT.point.names or ())].astype(rubin.LAYOUT.point)
    headers = _survey_fill(rubin.RUBIN, replace(fields, points=as_rubin), records, points)
    for header, name in zip(headers, fields.names, strict=True):
        if header.source_id == header.id and name:
            header.source_id = name.removeprefix("sso")
    return headers


def _copies(layout: Layout, lists: tuple[str, ...], more: tuple[str, ...]) -> Layout:
    return replace(
        layout,
        measurement="candidate",
        lists=lists,
        point_fields=(*layout.point_fields, *more),
        name_field="objectId",
        digested=None,
    )


_MARKS = {"objectId": "string", "candidate.band": f"enum {_BANDS}", "candidate.jd": "double"}
_ZTF_LAYOUT = _copies(
    ztf.LAYOUT,
    ("prv_candidates", "fp_hists", "prv_nondetections"),
    ("band", "psfFlux", "psfFluxErr"),
)
_RUBIN_LAYOUT = _copies(rubin.LAYOUT, ("prv_candidates", "fp_hists"), ("jd",))
ZTF = AvroAlerts(
    ("babamul", "boom"), _MARKS | {"candidate.fid": "int"}, _ZTF_LAYOUT, _fill_ztf, (-999, -99_999)
)
RUBIN = AvroAlerts(
    ("babamul", "boom"), _MARKS | {"candidate.diaSourceId": "long"}, _RUBIN_LAYOUT, _fill_rubin
)
