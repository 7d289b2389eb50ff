"""Statements that every batch runs. SQLAlchemy takes longer over each than the database."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection
from sqlalchemy.sql import ClauseElement

from broker.store import bulk

Among = Callable[[ColumnElement[Any]], ColumnElement[bool]]
"""Makes `column IN keys`, for the keys that the statement is run with."""
Keys = Collection[str | int]
_KEYS = "keys"


class Prepared:
    """Compiled once for each kind of database. Its values are the driver's own, in plain tuples."""

    def __init__(self, make: Callable[[Among], ClauseElement]) -> None:
        self._make = make
        self._compiled: dict[str, tuple[str, dict[str, Any], list[str] | None]] = {}

    def _run(self, connection: Connection, keys: Keys, values: dict[str, Any]) -> Any:
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            statement = self._make(partial(bulk.among, connection, values=(), name=_KEYS))
            compiled: Any = statement.compile(dialect=dialect)
            self._compiled[dialect.name] = str(compiled), compiled.params, compiled.positiontup
        sql, constants, order = self._compiled[dialect.name]
        values = constants | values | {_KEYS: bulk.listed(connection, keys)}
        driver: Any = connection.connection.driver_connection
        if order is None:  # PostgreSQL, which would otherwise send bytes in hexadecimal
            return driver.execute(sql, values, binary=True)
        return driver.execute(sql, [values[name] for name in order])

    def rows(self, connection: Connection, keys: Keys = (), **values: Any) -> list[Any]:
        """Run it, with values for its `bindparam`s."""
        cursor = self._run(connection, keys, values)
        return list(cursor.fetchall()) if cursor.description else []

    def columns(self, connection: Connection, keys: Keys, **values: Any) -> list[list[Any]]:
        """Its result, column by column."""
        cursor = self._run(connection, keys, values)
        found = [*map(list, zip(*cursor.fetchall(), strict=True))]
        return found or [[] for _ in cursor.description]

    def scalar(self, connection: Connection, **values: Any) -> Any:
        """The first value of its result, or None."""
        rows = self.rows(connection, **values)
        return rows[0][0] if rows else None
