"""The register of alerts."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, func, select, update

from broker.store import bulk, names
from broker.store.prepared import Prepared
from broker.store.tables import alerts
from schemas.alerts import AlertBatch, Header
from schemas.errors import NotFoundError
from schemas.times import now_mjd

Identity = tuple[str, int]
"""An alert's id and digest. Those that share an id are revisions, or other brokers' copies."""
Rows = Sequence[Row[Any]]
_KNOWN = Prepared(lambda among: select(alerts.c.id).where(among(alerts.c.id)))
_RECEIVED = Prepared(
    lambda _: select(func.max(alerts.c.received_mjd)).where(alerts.c.id == bindparam("id"))
)


def known(connection: Connection, ids: Collection[str]) -> dict[Identity, Row[Any]]:
    """Each stored revision of these alerts."""
    if not (found := {alert_id for (alert_id,) in _KNOWN.rows(connection, ids)}):
        return {}
    query = select(alerts).where(bulk.among(connection, alerts.c.id, found))
    return {(row.id, row.digest): row for row in connection.execute(query).all()}


def add(connection: Connection, batch: AlertBatch, packets: Sequence[str]) -> None:
    """Register alerts, each with the reference to its packet."""
    headers = batch.headers
    numbers = ("digest", "kind", "survey", "mjd", "issued_mjd", "ra", "dec", "error_radius_deg")
    columns: bulk.Columns = {
        "id": [header.id for header in headers],
        **{name: batch.records[name] for name in numbers},
        "source_id": [header.source_id for header in headers],
        "format": [header.format for header in headers],
        "role": [header.role for header in headers],
        "received_mjd": [now_mjd()] * len(batch),
        "header": [
            msgspec.msgpack.encode(h) if h.citations or h.warnings or h.details else None
            for h in headers
        ],
        "packet": packets,
        "sender": [header.sender for header in headers],
        "cutout_bytes": [header.cutout_bytes for header in headers],
    }
    bulk.insert(connection, alerts, columns, "ignore")


def replace_packets(connection: Connection, batch: AlertBatch, packets: Sequence[str]) -> None:
    """Give registered alerts the packets, and the senders, of better copies."""
    same = alerts.c.id == bindparam("alert"), alerts.c.digest == bindparam("content")
    copies = zip(batch.headers, batch.records["digest"].tolist(), packets, strict=True)
    if rows := [
        {
            "alert": h.id,
            "content": d,
            "packet": p,
            "sender": h.sender,
            "cutout_bytes": h.cutout_bytes,
        }
        for h, d, p in copies
    ]:
        connection.execute(update(alerts).where(*same), rows)


def received_mjd(connection: Connection, alert_id: str) -> float | None:
    """When the latest revision of an alert came in."""
    latest: float | None = _RECEIVED.scalar(connection, id=alert_id)
    return latest


def revisions_of(connection: Connection, alert_id: str) -> Rows:
    """The rows of an alert, with the revision that stands, or the fullest copy, last."""
    query = select(alerts).where(alerts.c.id == alert_id)
    order = (
        alerts.c.sender.is_(None),
        alerts.c.issued_mjd.nulls_first(),
        func.coalesce(alerts.c.cutout_bytes, 1),
        alerts.c.digest,
    )
    if alert_id.isprintable() and (rows := connection.execute(query.order_by(*order)).all()):
        return rows
    raise NotFoundError(f"no alert has the id {alert_id!r}", "id")


def of_sources(connection: Connection, source_ids: Collection[str]) -> Rows:
    """The rows of these sources."""
    query = select(alerts).where(bulk.among(connection, alerts.c.source_id, source_ids))
    return connection.execute(query).all()


def sent_by(connection: Connection, sender: str) -> Rows:
    """The rows that a write token sent, and no trusted route since."""
    return connection.execute(select(alerts).where(alerts.c.sender == sender)).all()


def head(connection: Connection) -> int:
    """The number of the latest row; 0 before the first."""
    return connection.scalar(select(func.max(alerts.c.seq))) or 0


def between(connection: Connection, after: int, up_to: int, limit: int) -> Rows:
    """The next rows in order of arrival."""
    query = select(alerts).where(alerts.c.seq > after, alerts.c.seq <= up_to)
    return connection.execute(query.order_by(alerts.c.seq).limit(limit)).all()


def latest(
    connection: Connection, limit: int, before: int | None = None, object_id: str | None = None
) -> Rows:
    """The most recently received rows, of all objects or of one."""
    seq = alerts.c.seq
    # Adding 0 keeps the planner from walking every alert in order to find one object's.
    query = select(alerts).order_by((seq + 0 if object_id else seq).desc()).limit(limit)
    if before is not None:
        query = query.where(seq < before)
    if object_id:
        query = query.where(alerts.c.source_id.in_(names.aliases(object_id)))
    return connection.execute(query).all()


def received_since(connection: Connection, mjd: float) -> Rows:
    """The rows that came in from this time on, in order."""
    query = select(alerts).where(alerts.c.received_mjd >= mjd).order_by(alerts.c.seq)
    return connection.execute(query).all()


def header_of(row: Row[Any]) -> Header:
    """The header of a stored alert."""
    if row.header is None:
        return Header(row.id, row.source_id, row.format, row.role, sender=row.sender)
    header = msgspec.msgpack.decode(row.header, type=Header)
    header.sender = row.sender
    return header
