"""Sources that an admin has taken out of a wrong merge."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import detached

_NAMES = Prepared(lambda _: select(detached.c.name))


def names(connection: Connection) -> set[str]:
    """The names that join nothing by position or citation."""
    return {name for (name,) in _NAMES.rows(connection)}


def add(connection: Connection, source_id: str, its_names: Collection[str]) -> None:
    """Keep a source apart from now on."""
    rows = {"name": [*its_names], "source_id": [source_id] * len(its_names)}
    bulk.insert(connection, detached, rows, "ignore")


def remove(connection: Connection, source_id: str) -> bool:
    """Let a source join others again, and say whether it was detached."""
    statement = delete(detached).where(detached.c.source_id == source_id)
    return bool(connection.execute(statement).rowcount)
