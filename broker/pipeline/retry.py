"""Trying rejected packets again, once their schema has come or the fault is mended."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from broker.pipeline import rejects
from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.store.bulk import among
from broker.store.tables import rejected
from schemas.alerts import Packet
from schemas.errors import NotFoundError
from schemas.records import Tally

BATCH = 200


def retry_rejected(broker: Broker, ids: Sequence[str] | None = None) -> Tally:
    """Take these rejected packets in again, or all; those that pass leave the list."""
    with broker.database.read() as connection:
        query = select(*rejected.c["id", "origin", "packet"])
        rows = connection.execute(
            query.where(among(connection, rejected.c.id, ids)) if ids else query
        ).all()
    if unknown := set(ids or ()) - {row.id for row in rows}:
        raise NotFoundError(f"no rejected packet has the id {min(unknown)!r}", "id")

    tally = Tally()
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        packets = [Packet(broker.packets.read(row.packet), row.origin) for row in batch]
        receipt = take_in(broker, packets, again=True)
        passed = {row.id for row in batch} - {
            rejects.identify(r.packet) for r in receipt.rejections
        }
        with broker.database.write() as connection:
            connection.execute(delete(rejected).where(among(connection, rejected.c.id, passed)))
        tally = receipt.added_to(tally)
    return tally
