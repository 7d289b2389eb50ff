"""Packets that could not be used: kept with the reason, so that they can be tried again."""

import hashlib
from collections.abc import Sequence

import msgspec
from sqlalchemy import select, update

from broker.pipeline.broker import Broker
from broker.store import bulk, health
from broker.store.tables import rejected
from broker.stream.log import REJECTED, Message
from schemas.alerts import Packet, Rejection
from schemas.records import RejectedPacket
from schemas.text import printable
from schemas.times import from_mjd, now_mjd

TEXT_LIMIT = 1000
OF_ALERT = "alert "
"""With its id, the origin of an alert that a later stage set aside."""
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
    if broker.settings.kafka:  # no other program could read the embedded log
        quoted = [packet if len(packet) <= QUOTED_BYTES else None for packet in data]
        fields = ("id", "origin", "reason", "data_base64")
        rows = zip(new, origins, reasons, quoted, strict=True)
        messages = [msgspec.json.encode(dict(zip(fields, row, strict=True))) for row in rows]
        broker.log.publish(REJECTED, [Message(message) for message in messages])
    with broker.database.write() as connection:
        bulk.insert(connection, rejected, columns, "ignore")
        health.count(connection, {"rejected": len(new)})


def keep_alerts(broker: Broker, alert_ids: Sequence[str], reason: str) -> None:
    """List alerts that a later stage could not process. Their bytes are kept already."""
    packets = [Packet(b"", f"{OF_ALERT}{alert_id}") for alert_id in alert_ids]
    with broker.database.write() as connection:
        # A retry that is under way strikes off only the rows that it read.
        again = bulk.among(connection, rejected.c.id, list(map(identify, packets)))
        connection.execute(
            update(rejected).where(again).values(received_mjd=now_mjd(), reason=_storable(reason))
        )
    keep(broker, [Rejection(packet, reason) for packet in packets])


def latest(broker: Broker, limit: int) -> list[RejectedPacket]:
    """The most recently rejected packets."""
    query = select(rejected).order_by(rejected.c.received_mjd.desc()).limit(limit)
    with broker.database.read() as connection:
        rows = connection.execute(query).all()
    return [RejectedPacket(**row._asdict(), received_at=from_mjd(row.received_mjd)) for row in rows]


def _storable(text: str) -> str:
    return printable(text[:TEXT_LIMIT])
