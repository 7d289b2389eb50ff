"""Many rows or keys in one statement, by each database's fastest path."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Select,
    Table,
    any_,
    bindparam,
    func,
    select,
)

Columns = Mapping[str, Sequence[Any] | np.ndarray[Any, Any]]
OnConflict = Literal["fail", "ignore", "replace"]


def among(
    connection: Connection,
    column: ColumnElement[Any],
    values: Collection[str | int],
    name: str | None = None,
) -> ColumnElement[bool]:
    """`column IN values`, as one parameter however many they are."""
    if connection.dialect.name == "postgresql":
        return column == any_(bindparam(name, listed(connection, values), ARRAY(column.type)))
    each = func.json_each(bindparam(name, listed(connection, values))).table_valued("value")
    return column.in_(select(each.c.value))


def listed(connection: Connection, values: Collection[str | int]) -> object:
    """The value of `among`'s parameter."""
    if connection.dialect.name == "postgresql":
        return list(values)
    return msgspec.json.encode(list(values)).decode()


def columns_of(connection: Connection, query: Select[Any]) -> list[list[Any]]:
    """A query's result, column by column."""
    rows = connection.execute(query).all()
    return [list(column) for column in zip(*rows, strict=True)] or [
        [] for _ in query.selected_columns
    ]


def columns_in_pieces(
    connection: Connection, query: Select[Any], most: int
) -> Iterator[list[list[Any]]]:
    """`columns_of` a result too large to hold, at most so many rows at a time."""
    for rows in connection.execute(query.execution_options(yield_per=most)).partitions():
        yield [list(column) for column in zip(*rows, strict=True)]


def insert(
    connection: Connection,
    table: Table,
    columns: Columns,
    on_conflict: OnConflict = "fail",
) -> None:
    """Insert rows given column by column. In an array, NaN is NULL and bytes are text."""
    is_sqlite = connection.dialect.name == "sqlite"  # which itself stores NaN as NULL
    rows = list(zip(*(_values(each, not is_sqlite) for each in columns.values()), strict=True))
    if not rows:
        return
    names, clause = _phrases(table, tuple(columns), on_conflict)
    cursor: Any = connection.connection.cursor()
    if is_sqlite:
        marks = ", ".join("?" * len(columns))
        cursor.executemany(f"INSERT INTO {table.name} ({names}) VALUES ({marks}) {clause}", rows)
        return

    # COPY cannot resolve conflicts, so such rows pass through a temporary table.
    target = f"incoming_{table.name}_{len(columns)}" if clause else table.name
    if clause:
        cursor.execute(
            f"CREATE TEMPORARY TABLE IF NOT EXISTS {target} ON COMMIT DELETE ROWS"
            f" AS SELECT {names} FROM {table.name} WITH NO DATA"
        )
    with cursor.copy(f"COPY {target} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([_postgres_type(connection, table, name) for name in columns])
        for row in rows:
            copy.write_row(row)
    if clause:
        # In a fixed order, so that two workers do not deadlock on the same rows.
        cursor.execute(
            f"WITH moved AS (DELETE FROM {target} RETURNING *) INSERT INTO {table.name} ({names})"
            f" SELECT {names} FROM moved ORDER BY 1, 2 {clause}"
        )


@cache
def _phrases(table: Table, columns: tuple[str, ...], on_conflict: OnConflict) -> tuple[str, str]:
    """The list of columns, and the clause for a conflict."""
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    updates = ", ".join(
        f'"{name}" = excluded."{name}"' for name in columns if not table.c[name].primary_key
    )
    clauses = {
        "fail": "",
        "ignore": "ON CONFLICT DO NOTHING",
        "replace": f"ON CONFLICT ({key}) DO UPDATE SET {updates}",
    }
    return ", ".join(f'"{name}"' for name in columns), clauses[on_conflict]


def _postgres_type(connection: Connection, table: Table, name: str) -> str:
    return table.c[name].type.compile(connection.dialect).lower().partition(" collate")[0]


def _values(column: Sequence[Any] | np.ndarray[Any, Any], nan_as_none: bool) -> Sequence[Any]:
    if not isinstance(column, np.ndarray):
        return column
    if column.dtype.kind == "S":
        return [value.decode(errors="ignore") for value in column.tolist()]
    if nan_as_none and column.dtype.kind == "f" and (missing := np.isnan(column)).any():
        column = column.astype(object)
        column[missing] = None
    values: list[Any] = column.tolist()
    return values
