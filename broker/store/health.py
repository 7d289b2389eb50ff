"""What every process reports of itself, so that any of them can answer for all."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, case, delete, func, select, text

from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import counters, health
from schemas.text import printable
from schemas.times import SECONDS_PER_DAY, now_mjd

RECENT_MINUTES = 5
_COUNT = Prepared(
    lambda _: text(
        "INSERT INTO counters (name, minute, total) VALUES (:name, :minute, :total)"
        " ON CONFLICT (name, minute) DO UPDATE SET total = counters.total + excluded.total"
    )
)


def report(connection: Connection, part: str, name: str, ok: bool, message: str) -> None:
    """Record, in plain words, how a worker, source or outlet is doing."""
    message = printable(message)  # it may quote a file name or a reply
    row = {"part": part, "name": name, "ok": ok, "message": message, "updated_mjd": now_mjd()}
    bulk.insert(connection, health, {key: [value] for key, value in row.items()}, "replace")


def reports(connection: Connection) -> Sequence[Row[Any]]:
    """The last report of every part, by name."""
    return connection.execute(select(health).order_by(health.c.name)).all()


def forget_all(connection: Connection) -> None:
    """Empty the list, as in a copy of a database that no process has used yet."""
    connection.execute(delete(health))


def forget_quiet(connection: Connection, part: str, but: Sequence[str], seconds: float) -> None:
    """Take parts off the list that have not reported for so long."""
    quiet = health.c.updated_mjd < now_mjd() - seconds / SECONDS_PER_DAY
    connection.execute(
        delete(health).where(health.c.part == part, health.c.name.not_in(but), quiet)
    )


def postgres_bytes(connection: Connection) -> int:
    """The size of a PostgreSQL database."""
    return int(
        connection.execute(select(func.pg_database_size(func.current_database()))).scalar_one()
    )


def failed_within(connection: Connection, part: str, name: str, seconds: float) -> bool:
    """Whether a part's last report is of a fault, and this recent."""
    query = select(health.c.updated_mjd).filter_by(part=part, name=name, ok=False)
    return (connection.scalar(query) or 0) > now_mjd() - seconds / SECONDS_PER_DAY


def forget(connection: Connection, part: str, name: str) -> None:
    """Take a part that was stopped on purpose off the list."""
    connection.execute(delete(health).where(health.c.part == part, health.c.name == name))


def count(connection: Connection, amounts: Mapping[str, float], minute: int | None = None) -> None:
    """Add to counters. Call it last in a transaction: it holds rows that other workers want."""
    minute = int(time.time() // 60) if minute is None else minute
    for name, amount in sorted(amounts.items()):
        if amount:
            _COUNT.rows(connection, name=name, minute=minute, total=float(amount))


def totals(connection: Connection) -> dict[str, tuple[float, float]]:
    """Each counter's total, and its rate per second over the last few minutes."""
    now = time.time()
    since = int(now // 60) - RECENT_MINUTES + 1
    recent = func.sum(case((counters.c.minute >= since, counters.c.total), else_=0.0))
    query = select(counters.c.name, func.sum(counters.c.total), recent).group_by(counters.c.name)
    seconds = now - since * 60
    return {name: (total, lately / seconds) for name, total, lately in connection.execute(query)}


def fold(connection: Connection) -> None:
    """Add the minutes that are no longer recent into minute 0."""
    old = counters.c.minute.between(1, int(time.time() // 60) - RECENT_MINUTES)
    amounts: dict[str, float] = {}
    for name, total in connection.execute(
        delete(counters).where(old).returning(counters.c.name, counters.c.total)
    ).all():
        amounts[name] = amounts.get(name, 0) + total
    count(connection, amounts, minute=0)
