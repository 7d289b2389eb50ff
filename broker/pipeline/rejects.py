"""Packets that could not be used: kept with the reason, so that they can be tried again."""

import hashlib
from collections.abc import Sequence

import msgspec
from sqlalchemy import select

from broker.pipeline.broker import Broker
from broker.store import bulk, health
from broker.store.tables import alerts, rejected
from broker.stream.log import REJECTED, Message
from schemas.alerts import Packet, Rejection
from schemas.records import RejectedPacket
from schemas.times import from_mjd, now_mjd

TEXT_LIMIT = 1000
QUOTED_BYTES = 8_000_000
"""A larger packet would not fit a message of the rejected topic, and is in the archive alone."""


def identify(packet: Packet) -> str:
    """The id under which a rejected packet is listed."""
    return hashlib.blake2b(
        packet.data or _storable(packet.origin).encode(), digest_size=8
    ).hexdigest()


def keep(broker: Broker, rejections: Sequence[Rejection]) -> None:
    """Keep those that are not kept yet."""
    new = {identify(rejection.packet): rejection for rejection in rejections}
    if not new:
        return
    with broker.database.read() as connection:
        for known in connection.scalars(
            select(rejected.c.id).where(bulk.among(connection, rejected.c.id, new))
        ):
            del new[known]
    if not new:
        return

    data = [rejection.packet.data for rejection in new.values()]
    origins = [_storable(rejection.packet.origin) for rejection in new.values()]
    reasons = [_storable(rejection.reason) for rejection in new.values()]
    columns: bulk.Columns = {
        "id": list(new),
        "origin": origins,
        "reason": reasons,
        "size_bytes": list(map(len, data)),
        "received_mjd": [now_mjd()] * len(new),
        "packet": broker.packets.append(data),
    }
    quoted = [packet if len(packet) <= QUOTED_BYTES else None for packet in data]
    fields = ("id", "origin", "reason", "data_base64")
    broker.log.publish(
        REJECTED,
        [
            Message(msgspec.json.encode(dict(zip(fields, values, strict=True))))
            for values in zip(new, origins, reasons, quoted, strict=True)
        ],
    )
    with broker.database.write() as connection:
        bulk.insert(connection, rejected, columns, "ignore")
        health.count(connection, {"rejected": len(new)})


def keep_alerts(broker: Broker, alert_ids: Sequence[str], reason: str) -> None:
    """List as rejected the packets of alerts that a later stage could not process."""
    with broker.database.read() as connection:
        query = select(*alerts.c["id", "packet"]).where(
            bulk.among(connection, alerts.c.id, alert_ids)
        )
        rows = connection.execute(query).all()
    packets = [Packet(broker.packets.read(reference), f"alert {name}") for name, reference in rows]
    # Intake registers an alert just after passing it on, so the row may not be there yet.
    unregistered = set(alert_ids) - {name for name, _ in rows}
    packets += [Packet(b"", f"alert {name}") for name in unregistered]
    keep(broker, [Rejection(packet, reason) for packet in packets])


def latest(broker: Broker, limit: int) -> list[RejectedPacket]:
    """The most recently rejected packets."""
    query = select(rejected).order_by(rejected.c.received_mjd.desc()).limit(limit)
    with broker.database.read() as connection:
        rows = connection.execute(query).all()
    return [RejectedPacket(**row._asdict(), received_at=from_mjd(row.received_mjd)) for row in rows]


def _storable(text: str) -> str:
    """File names and parsers' messages can hold what no database takes as text."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text[:TEXT_LIMIT])
