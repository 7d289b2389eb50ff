"""What the readers of the surveys' Avro alerts share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from broker.formats.avro.program import Layout
from broker.formats.avro.table import Table
from broker.formats.identity import digest, is_usable
from broker.formats.timescales import EARLIEST_MJD, LATEST_MJD
from schemas.alerts import POINT, SIGHTING, AlertBatch, Header, Origin
from schemas.arrays import BoolArray, FloatArray, IntArray, Ragged, Records, blank

NJY_ZERO_POINT = 31.4
DETECTION_SIGMA = 5
_MAG_PER_RELATIVE_FLUX = 2.5 / np.log(10)

Columns = Mapping[str, FloatArray]


@dataclass(frozen=True, eq=False)
class Survey:
    """One survey's alerts: which fields are read, and what they mean."""

    layout: Layout
    fill: Callable[[Table, Records, Records], list[Header]]
    """Fills in blank sightings and points, a row for each of the table's, and gives the headers.
    An alert that cannot be identified gets an empty id."""

    def convert(self, table: Table) -> tuple[AlertBatch, list[int]]:
        """The table's alerts, and which of them have no usable id."""
        sightings, points = blank(SIGHTING, len(table.alerts)), blank(POINT, len(table.points))
        with np.errstate(all="ignore"):
            headers = self.fill(table, sightings, points)
        _drop_impossible(headers, sightings)
        sightings["issued_mjd"] = sightings["mjd"]
        offsets = table.offsets
        sightings["digest"] = _digests(table, headers, offsets)

        nameless = [i for i, h in enumerate(headers) if not (h.id and is_usable(h.source_id))]
        measured = np.isfinite(points["mag"]) | np.isfinite(points["limit_mag"])
        keep = measured & _is_time(points["mjd"]) & (points["band"] != b"")
        for i in np.flatnonzero(~keep[offsets[:-1]]).tolist():
            headers[i].warnings += ("the alert's own measurement is incomplete",)
        return AlertBatch.of(headers, sightings, Ragged(points, offsets).where(keep)), nameless


def columns(table: Table, rows: FloatArray) -> Columns:
    """The table's alerts or points, by field."""
    return dict(zip(table.layout.columns, rows.T, strict=False))


def codes(column: FloatArray) -> IntArray:
    """A column of small whole numbers or initials as indices into 256 entries; 0 if missing."""
    return np.where((column > 0) & (column < 256), column, 0).astype(np.uint8)


def magnitude(flux_njy: FloatArray) -> FloatArray:
    """The AB magnitude of a flux; NaN unless it is positive."""
    return np.where(flux_njy > 0, NJY_ZERO_POINT - 2.5 * np.log10(flux_njy), np.nan)


def magnitude_error(flux: FloatArray, flux_err: FloatArray) -> FloatArray:
    """The error of a flux's magnitude."""
    return np.asarray(_MAG_PER_RELATIVE_FLUX * flux_err / np.abs(flux))


def set_fluxes(points: Records, flux_njy: FloatArray, flux_err_njy: FloatArray) -> None:
    """Give points their flux and, where that is a detection, its magnitude and sign."""
    points["flux_njy"], points["flux_err_njy"] = flux_njy, flux_err_njy
    size = np.abs(flux_njy)
    seen = np.where(points["origin"] == Origin.FORCED, size >= DETECTION_SIGMA * flux_err_njy, True)
    seen &= size > 0
    np.copyto(points["mag"], magnitude(size), where=seen)
    np.copyto(points["mag_err"], magnitude_error(size, flux_err_njy), where=seen)
    np.copyto(points["sign"], np.sign(flux_njy), where=seen, casting="unsafe")


def _is_time(mjd: FloatArray) -> BoolArray:
    return (mjd > EARLIEST_MJD) & (mjd < LATEST_MJD)


def _drop_impossible(headers: list[Header], sightings: Records) -> None:
    ra, dec = sightings["ra"], sightings["dec"]
    nowhere = ~((ra >= 0) & (ra <= 360) & (np.abs(dec) <= 90))
    never = ~_is_time(sightings["mjd"])
    ra[nowhere] = dec[nowhere] = sightings["mjd"][never] = np.nan
    sightings["first_mjd"][~_is_time(sightings["first_mjd"])] = np.nan
    for faulty, what in ((nowhere, "position"), (never, "time")):
        for i in np.flatnonzero(faulty).tolist():
            headers[i].warnings += (f"the {what} is missing or impossible",)


def _digests(table: Table, headers: list[Header], offsets: IntArray) -> list[int]:
    """Hashes of the values as sent: a derived one may differ in its last bit between machines."""
    alerts, points = table.alerts.data, table.points.data
    edges = offsets.tolist()
    return [
        digest(
            f"{header.id} {header.source_id}".encode(),
            alerts[i : i + 1],
            points[edges[i] : edges[i + 1]],
        )
        for i, header in enumerate(headers)
    ]
