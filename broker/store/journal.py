"""The journal: results numbered without gaps, which every stream and outlet reads at its own pace.

The outbox cannot serve as one. PostgreSQL hands out its numbers before the commit, so a row may
appear behind a reader that has passed its place.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import lz4.frame
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    LargeBinary,
    Row,
    Table,
    bindparam,
    delete,
    func,
    select,
)

from broker.store import bulk
from broker.store.database import StaleReadError
from broker.store.prepared import Prepared
from broker.store.tables import Serial, metadata, outbox
from broker.subscriptions.messages import Events, Hits
from schemas import wire
from schemas.objects import Classified
from schemas.times import SECONDS_PER_DAY, now_mjd

Rows = Sequence[tuple[Any, ...]]
"""With their values in the order of the table's columns."""

journal = Table(
    "journal",
    metadata,
    Column("last", Serial, primary_key=True, autoincrement=False),
    # Two relays would both go on from the same event, and so one of them fails.
    Column("first", BigInteger, nullable=False, unique=True),
    Column("made_mjd", Double, nullable=False),
    Column("results", LargeBinary, nullable=False),  # a Classified batch, compressed
)

# What each subscription passed, so that a rare filter's outlets need not read every batch.
hits = Table(
    "hits",
    metadata,
    Column("last", BigInteger, primary_key=True),  # of the batch in the journal
    Column("subscription", BigInteger, primary_key=True),
    Column("hits", LargeBinary, nullable=False),
    Index("ix_hits_subscription", "subscription", "last"),
)

_HEAD = Prepared(lambda _: select(func.max(journal.c.last)))
_WAITING = Prepared(lambda _: select(outbox).order_by(outbox.c.seq).limit(bindparam("limit")))
_TAKE = Prepared(lambda among: delete(outbox).where(among(outbox.c.seq)).returning(outbox.c.seq))
_FOLLOWING = (
    select(journal)
    .where(journal.c.last > bindparam("after"))
    .order_by(journal.c.last)
    .limit(bindparam("limit"))
)


def head(connection: Connection) -> int:
    """The number of the latest event; 0 before the first."""
    return _HEAD.scalar(connection) or 0


def floor(connection: Connection) -> int:
    """The event before the oldest that is kept."""
    return (connection.scalar(select(func.min(journal.c.first))) or 1) - 1


def waiting(connection: Connection, limit: int) -> list[tuple[int, float, Classified]]:
    """The oldest rows of the outbox: the number, time and results of each."""
    rows = _WAITING.rows(connection, limit=limit)
    return [(seq, made_mjd, wire.decode(results, Classified)) for seq, made_mjd, results in rows]


def count_waiting(connection: Connection) -> int:
    """How many rows the outbox has."""
    return connection.scalar(select(func.count()).select_from(outbox)) or 0


def waited_s(connection: Connection) -> float:
    """How long the oldest row has been in the outbox."""
    made_mjd = connection.scalar(select(outbox.c.made_mjd).order_by(outbox.c.seq).limit(1))
    return (now_mjd() - made_mjd) * SECONDS_PER_DAY if made_mjd else 0.0


def pack(results: Classified) -> bytes:
    """A batch as the journal holds it."""
    packed: bytes = lz4.frame.compress(wire.encode(results))
    return packed


def append(connection: Connection, taken: Sequence[int], batches: Rows, passed: Rows) -> None:
    """Replace rows of the outbox with their numbered batches, unless another relay came first."""
    if len(_TAKE.rows(connection, taken)) != len(taken):
        raise StaleReadError
    for table, rows in (journal, batches), (hits, passed):
        columns = zip(table.c.keys(), zip(*rows, strict=True), strict=False)
        bulk.insert(connection, table, dict(columns))


def _events(row: Row[Any]) -> Events:
    return Events(
        row.first, row.made_mjd, wire.decode(lz4.frame.decompress(row.results), Classified)
    )


def following(connection: Connection, after: int, limit: int) -> list[Events]:
    """The next batches that hold events after this one."""
    return [
        _events(row) for row in connection.execute(_FOLLOWING, {"after": after, "limit": limit})
    ]


def preceding(connection: Connection, before: int, limit: int) -> Iterator[Events]:
    """The batches that end before this event, the latest first."""
    query = select(journal).where(journal.c.last < before).order_by(journal.c.last.desc())
    return map(_events, connection.execute(query.limit(limit)).all())


def passed_after(
    connection: Connection, subscription: int, after: int
) -> tuple[Events, Hits] | None:
    """The next batch that ends after this event and has something for a subscription."""
    return _passed(connection, subscription, hits.c.last > after, hits.c.last)


def passed_before(
    connection: Connection, subscription: int, before: int
) -> tuple[Events, Hits] | None:
    """The latest batch that ends before this event and has something for a subscription."""
    return _passed(connection, subscription, hits.c.last < before, hits.c.last.desc())


def _passed(
    connection: Connection, subscription: int, where: ColumnElement[bool], order: ColumnElement[Any]
) -> tuple[Events, Hits] | None:
    query = select(journal, hits.c.hits).join(hits, hits.c.last == journal.c.last)
    query = query.where(hits.c.subscription == subscription, where).order_by(order).limit(1)
    row = connection.execute(query).first()
    return None if row is None else (_events(row), wire.decode(row.hits, Hits))


def expired(connection: Connection, up_to: int, before_mjd: float, limit: int) -> int | None:
    """The last event of the oldest batches that end by `up_to` and were made before a time."""
    query = select(journal.c.last, journal.c.made_mjd).where(journal.c.last <= up_to)
    found = None
    for last, made_mjd in connection.execute(query.order_by(journal.c.last).limit(limit)).all():
        if made_mjd >= before_mjd:
            break
        found = last
    return found


def drop(connection: Connection, up_to: int) -> None:
    """Forget the batches that end by this event."""
    for table in (journal, hits):
        connection.execute(delete(table).where(table.c.last <= up_to))


def passed_since(connection: Connection, after: int) -> set[int]:
    """The subscriptions that have passed something in the batches after this event."""
    return set(connection.scalars(select(hits.c.subscription).where(hits.c.last > after)))
