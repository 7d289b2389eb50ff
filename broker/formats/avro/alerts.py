"""A survey's Avro alerts: whose they are, and the batch that they make."""

from typing import Any

import numpy as np

from broker.formats.avro.framing import Schema
from broker.formats.avro.table import NAME_BYTES, Table
from broker.formats.identity import SIMULATED_NAMESPACE, digest, is_usable
from broker.ml.loops import Loop
from broker.sky.timescales import EARLIEST_MJD, LATEST_MJD
from broker.surveys import COPIES, SURVEYS
from broker.surveys.survey import AvroAlerts, Fields, Survey
from schemas.alerts import ALERT_RECORD, POINT, AlertBatch, Header, for_loops
from schemas.arrays import BoolArray, FloatArray, IntArray, Ragged, Records, blank

UNNAMED = ("topLevelRecord", SIMULATED_NAMESPACE)
"""Namespaces that say nothing of the survey: Spark's, in Fink's copies, and our simulator's."""


def recognise(schema: Schema) -> tuple[Survey, AvroAlerts] | None:
    """The survey whose alerts have this schema."""
    namespace = str(schema.root.get("name")).rpartition(".")[0]
    for survey, packets in (*COPIES, *((each, each.packets) for each in SURVEYS.values())):
        if (
            packets
            and (not namespace or namespace.startswith((*packets.namespaces, *UNNAMED)))
            and all(_fits(_type_at(schema, path), kind) for path, kind in packets.marks.items())
        ):
            return survey, packets
    return None


def _fits(found: str | None, wanted: str) -> bool:
    """A copy that has passed through a table may have wider numbers."""
    if wanted.startswith("enum "):  # its first symbols, which are read by their places
        return (found or "").startswith(wanted)
    return found == wanted or {found, wanted} <= {"int", "long", "float", "double"}


def _type_at(schema: Schema, path: str) -> str | None:
    """The type of a field, apart from its being nullable."""
    node: Any = schema.root
    for name in path.split("."):
        fields = node.get("fields", ()) if isinstance(node, dict) else ()
        node = next((field["type"] for field in fields if field["name"] == name), None)
        if isinstance(node, list):
            node = next((choice for choice in node if choice != "null"), None)
        if isinstance(node, str):
            node = schema.named.get(node, node)
    kind: str | None = node["type"] if isinstance(node, dict) else node
    return f"enum {''.join(node['symbols'])}" if kind == "enum" else kind


def convert(table: Table, survey: Survey, packets: AvroAlerts) -> tuple[AlertBatch, list[int]]:
    """The table's alerts, and which of them have no usable id."""
    for placeholder in packets.placeholders:
        for rows in (table.alerts, table.points):
            rows[rows == placeholder] = np.nan
    fields = Fields(
        dict(zip(table.layout.columns, table.alerts.T, strict=True)),
        table.points.view(table.layout.point)[:, 0],
        table.keys,
        [name.decode(errors="replace") if len(name) < NAME_BYTES else None for name in table.names],
        table.texts,
    )
    records = blank(ALERT_RECORD, len(table.alerts), survey=survey.name.encode())
    points = blank(POINT, len(table.points), survey=survey.name.encode())
    with np.errstate(all="ignore"):
        headers = packets.fill(fields, records, points)
    for header, size in zip(headers, table.cutout_bytes, strict=True):
        header.cutout_bytes = size
    _drop_impossible(headers, records)
    records["issued_mjd"] = records["mjd"]
    offsets = table.offsets
    records["digest"] = _digests(table, headers, offsets)

    nameless = [i for i, h in enumerate(headers) if not (h.id and is_usable(h.source_id))]
    keep = _USABLE.over(len(points))(for_loops(points))
    for i in np.flatnonzero(~keep[offsets[:-1]]).tolist():
        headers[i].warnings += ("the alert's own measurement is incomplete",)
    return AlertBatch.of(headers, records, Ragged(points, offsets).where(keep)), nameless


def _is_time(mjd: FloatArray) -> BoolArray:
    return (mjd > EARLIEST_MJD) & (mjd < LATEST_MJD)


def _usable(points: Records) -> BoolArray:
    usable = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        point = points[i]
        measured = np.isfinite(point["mag"]) | np.isfinite(point["limit_mag"])
        usable[i] = measured & _is_time(point["mjd"]) & (point["band"] != 0)
    return usable


_USABLE = Loop(_usable, _is_time)


def _drop_impossible(headers: list[Header], records: Records) -> None:
    ra, dec = records["ra"], records["dec"]
    nowhere = ~((ra >= 0) & (ra <= 360) & (np.abs(dec) <= 90))
    never = ~_is_time(records["mjd"])
    ra[nowhere] = dec[nowhere] = records["mjd"][never] = np.nan
    records["first_mjd"][~_is_time(records["first_mjd"])] = np.nan
    for faulty, what in ((nowhere, "position"), (never, "time")):
        for i in np.flatnonzero(faulty).tolist():
            headers[i].warnings += (f"the {what} is missing or impossible",)


def _digests(table: Table, headers: list[Header], offsets: IntArray) -> list[int]:
    """Hashes of the values as sent: a derived one may differ in its last bit between machines."""
    of_alert, of_point = table.layout.digested_columns
    alerts, edges = table.alerts.take(of_alert, 1).data, offsets.tolist()
    # As one item each, the rows' first columns are copied far more quickly.
    points = table.points[:, :of_point].view(f"V{of_point * table.points.itemsize}")
    return [
        digest(
            f"{header.id} {header.source_id}".encode(),
            alerts[i : i + 1],
            points[edges[i] : edges[i + 1]].tobytes(),
        )
        for i, header in enumerate(headers)
    ]
