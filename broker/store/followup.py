"""Claims and pins, and word of which objects have changed since the queue last looked."""

import time

from sqlalchemy import Column, Connection, Double, Table, Text, func, select

from broker.store import bulk
from broker.store.tables import Key, Serial, metadata, revisions

claims = Table(
    "claims",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("object_id", Key, nullable=False, index=True),
    Column("observer", Text, nullable=False),
    Column("claimed_mjd", Double, nullable=False),
    Column("expires_mjd", Double, nullable=False, index=True),
    Column("released_mjd", Double),
    Column("entry", Text, nullable=False),  # the Entry as it was promised, in JSON
    sqlite_autoincrement=True,
)

pins = Table(
    "pins",
    metadata,
    Column("object_id", Key, primary_key=True),
    Column("observer", Text, nullable=False),
    Column("pinned_mjd", Double, nullable=False),
    Column("cadence_days", Double, nullable=False),
    Column("asset", Text),
    Column("note", Text),
)

IN_FLIGHT_ROWS = 10_000
IN_FLIGHT_S = 60.0


def newest_revision(connection: Connection) -> int:
    """A number that grows whenever any object changes."""
    return connection.scalar(select(func.max(revisions.c.seq))) or 0


class Changes:
    """Follows the revisions from the moment it is made.

    PostgreSQL may commit a low number after a high one, so a skipped number is watched a while.
    """

    def __init__(self, connection: Connection) -> None:
        self._last = max(newest_revision(connection) - IN_FLIGHT_ROWS, 0)
        self._skipped: dict[int, float] = {}
        self.poll(connection)

    def poll(self, connection: Connection) -> set[str]:
        """The objects that have a revision not reported before."""
        query = select(revisions.c.seq, revisions.c.object_id)
        found = dict(connection.execute(query.where(revisions.c.seq > self._last)).all())
        if self._skipped:
            late = bulk.among(connection, revisions.c.seq, self._skipped)
            found.update(connection.execute(query.where(late)).all())
        newest, now = max([self._last, *found]), time.monotonic()
        self._skipped |= dict.fromkeys(
            range(max(self._last, newest - IN_FLIGHT_ROWS) + 1, newest), now + IN_FLIGHT_S
        )
        self._skipped = {
            seq: until for seq, until in self._skipped.items() if seq not in found and until > now
        }
        self._last = newest
        return set(found.values())
