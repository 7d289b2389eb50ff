"""Stored filters, the watchlists and regions that they name, and how far each outlet has come."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    LargeBinary,
    Row,
    Table,
    Text,
    bindparam,
    delete,
    false,
    func,
    insert,
    select,
    update,
)

from broker.store.journal import hits
from broker.store.prepared import Prepared
from broker.store.tables import Key, Serial, health, metadata
from schemas.errors import InvalidInputError, NotFoundError
from schemas.subscriptions import UploadKind

EVERYTHING = 0
"""In place of a subscription's id, for the outlets that are sent every message."""

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Key, nullable=False, unique=True),
    Column("description", Text, nullable=False),
    Column("filter", Text, nullable=False),  # JSON
    Column("author", Text, nullable=False),
    Column("created_mjd", Double, nullable=False),
    Column("created_after", BigInteger, nullable=False),  # the latest event at the time
    Column("passed", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

sky_uploads = Table(
    "areas",
    metadata,
    Column("kind", Key, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("size", Double, nullable=False),
    Column("updated_mjd", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),  # a Watchlist or a Region
    Column("author", Text, nullable=False, server_default=""),
    # It came with the subscription of its name, and goes with it.
    Column("attached", Boolean, nullable=False, server_default=false()),
)

# Setting an outlet again makes a new row, so a worker that still runs the old one cannot move it.
outlets = Table(
    "outlets",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("subscription", BigInteger, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("target", Text, nullable=False),  # a Target, as JSON
    Column("delivered_to", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

_FILTERS = Prepared(lambda _: select(subscriptions.c.id, subscriptions.c.filter))
_DIGESTS = Prepared(lambda _: select(*sky_uploads.c["kind", "name", "digest"]))
_COUNT = Prepared(
    lambda _: (
        update(subscriptions)
        .where(subscriptions.c.id == bindparam("which"))
        .values(passed=subscriptions.c.passed + bindparam("more"))
    )
)
_ADVANCE = (
    update(outlets).where(outlets.c.id == bindparam("which")).values(delivered_to=bindparam("to"))
)


def named(connection: Connection, name: str, *, lock: bool = False) -> Row[Any]:
    """The subscription with this name."""
    query = select(subscriptions).where(subscriptions.c.name == name)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFoundError(f"no subscription is called {name!r}", "subscription")
    return row


def listed(connection: Connection) -> list[Row[Any]]:
    """Every subscription, by name."""
    return list(connection.execute(select(subscriptions).order_by(subscriptions.c.name)))


def count(connection: Connection) -> int:
    """How many subscriptions there are."""
    return connection.execute(select(func.count()).select_from(subscriptions)).scalar_one()


def add(connection: Connection, values: Mapping[str, Any]) -> None:
    """Insert a subscription."""
    connection.execute(insert(subscriptions).values(values))


def change(connection: Connection, subscription: int, values: Mapping[str, Any]) -> None:
    """Set some of a subscription's columns."""
    connection.execute(update(subscriptions).filter_by(id=subscription).values(values))


def remove(connection: Connection, subscription: int) -> None:
    """Delete a subscription."""
    connection.execute(delete(subscriptions).filter_by(id=subscription))


def filters(connection: Connection) -> dict[int, str]:
    """Every subscription's filter, as JSON."""
    return dict(_FILTERS.rows(connection))


def digests(connection: Connection) -> dict[tuple[str, str], str]:
    """A hash of the contents of every watchlist and region, by kind and name."""
    return {(kind, name): digest for kind, name, digest in _DIGESTS.rows(connection)}


def count_passed(connection: Connection, counts: Mapping[int, int]) -> None:
    """Add to what subscriptions have passed."""
    for subscription, more in sorted(counts.items()):
        _COUNT.rows(connection, which=subscription, more=more)


def outlet_rows(connection: Connection) -> list[Row[Any]]:
    """Every outlet, with the `name` of its subscription."""
    joined = outlets.outerjoin(subscriptions, subscriptions.c.id == outlets.c.subscription)
    query = select(outlets, subscriptions.c.name).select_from(joined)
    return list(connection.execute(query.order_by(outlets.c.kind)))


def add_outlet(
    connection: Connection, subscription: int, kind: str, target: str, after: int
) -> None:
    """Insert an outlet."""
    values = {"subscription": subscription, "kind": kind, "target": target, "delivered_to": after}
    connection.execute(insert(outlets).values(values))


def remove_outlet(connection: Connection, outlet: int) -> None:
    """Delete an outlet."""
    connection.execute(delete(outlets).filter_by(id=outlet))


def outlet_reports(connection: Connection) -> dict[str, Row[Any]]:
    """How each outlet last said that it was doing, by name."""
    return {row.name: row for row in connection.execute(select(health).filter_by(part="outlet"))}


def advance(connection: Connection, positions: Mapping[int, int]) -> None:
    """Record how far outlets have come."""
    if positions:
        connection.execute(_ADVANCE, [{"which": i, "to": n} for i, n in sorted(positions.items())])


def owed_after(connection: Connection) -> list[int]:
    """For each outlet that is owed a message, an event before the batch that holds it."""
    unsent = (hits.c.subscription == outlets.c.subscription) & (
        hits.c.last > outlets.c.delivered_to
    )
    next_batch = select(func.min(hits.c.last)).where(unsent).scalar_subquery()
    rows = connection.execute(select(outlets.c.subscription, outlets.c.delivered_to, next_batch))
    return [
        delivered_to if subscription == EVERYTHING else last - 1
        for subscription, delivered_to, last in rows
        if subscription == EVERYTHING or last
    ]


def _is_upload(kind: UploadKind, name: str) -> ColumnElement[bool]:
    """The row of one watchlist or region."""
    return (sky_uploads.c.kind == kind) & (sky_uploads.c.name == name)


def uploads(connection: Connection, kind: UploadKind, name: str | None = None) -> list[Row[Any]]:
    """Every watchlist or region by name, or else one of them, locked; all without their data."""
    query = select(*(column for column in sky_uploads.c if column.name != "data"))
    query = query.where(sky_uploads.c.kind == kind).order_by(sky_uploads.c.name)
    if name is not None:
        query = query.where(sky_uploads.c.name == name).with_for_update()
    return list(connection.execute(query))


def save_upload(connection: Connection, values: Mapping[str, Any], *, new: bool) -> None:
    """Insert or replace a watchlist or region."""
    old = _is_upload(values["kind"], values["name"])
    statement = insert(sky_uploads) if new else update(sky_uploads).where(old)
    connection.execute(statement.values(values))


def remove_upload(connection: Connection, kind: UploadKind, name: str) -> None:
    """Delete a watchlist or region."""
    connection.execute(delete(sky_uploads).where(_is_upload(kind, name)))


def digest(connection: Connection, kind: UploadKind, name: str) -> str:
    """A hash of what a filter names. It cannot be removed before the transaction ends."""
    query = select(sky_uploads.c.digest).where(_is_upload(kind, name)).with_for_update(read=True)
    if found := connection.scalar(query):
        return str(found)
    raise InvalidInputError(f"no {kind} is called {name!r}; upload it first", kind)


def stored(connection: Connection, kind: UploadKind, name: str) -> bytes:
    """A watchlist or region that exists, as `wire` encodes it."""
    data: bytes = connection.execute(
        select(sky_uploads.c.data).where(_is_upload(kind, name))
    ).scalar_one()
    return data
