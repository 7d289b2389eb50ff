"""What context keeps beside the histories: triggers, remote answers and a sweep's progress."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    bindparam,
    delete,
    select,
    text,
    update,
)

from broker.store import bulk, layouts
from broker.store.prepared import Prepared
from broker.store.tables import Key, Serial, histories, metadata
from schemas.arrays import Records
from schemas.times import now_mjd

triggers = Table(
    "triggers",
    metadata,
    Column("object_id", Key, primary_key=True),
    Column("mjd", Double, nullable=False, index=True),
    Column("localisation", LargeBinary, nullable=False),
    Column("revision", BigInteger, nullable=False, server_default="0", index=True),  # its save's
)

# How often triggers were saved and removed. A row's lock makes its writers commit in its order.
writes = Table(
    "trigger_writes",
    metadata,
    Column("kind", Integer, primary_key=True, autoincrement=False),
    Column("total", BigInteger, nullable=False),
)
_SAVE, _REMOVAL = 0, 1
_COUNT_WRITE = text(
    "INSERT INTO trigger_writes VALUES (:kind, 1)"
    " ON CONFLICT (kind) DO UPDATE SET total = trigger_writes.total + 1 RETURNING total"
)
_WRITES = Prepared(lambda _: select(writes))

# Localisations that came or went, until the objects within them have been looked at again.
revisits = Table(
    "revisits",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("localisation", LargeBinary, nullable=False),
    Column("made_mjd", Double, nullable=False),
)

questions = Table(
    "questions",
    metadata,
    Column("object_id", Key, primary_key=True),
    Column("archive", Key, primary_key=True),
    Column("due_mjd", Double),  # NULL once answered
    Column("failures", Integer, nullable=False),
    Column("failure", Text),
    Column("matches", LargeBinary),
    Index("ix_questions_due", "archive", "due_mjd"),
)

sweeps = Table(
    "sweeps",
    metadata,
    Column("name", Key, primary_key=True),
    Column("version", Text, nullable=False),
    Column("after", Text),  # the last object done; NULL once all are
)


class TriggerWrites(NamedTuple):
    """Counts that grow with every change to the stored triggers."""

    saves: int
    removals: int


def trigger_writes(connection: Connection) -> TriggerWrites:
    """As they stand."""
    totals: dict[int, int] = dict(_WRITES.rows(connection))
    return TriggerWrites(totals.get(_SAVE, 0), totals.get(_REMOVAL, 0))


def forget(connection: Connection, object_ids: Collection[str]) -> None:
    """Drop what was kept of objects that have merged into others."""
    if object_ids:
        remove_triggers(connection, object_ids)
        about = bulk.among(connection, questions.c.object_id, object_ids)
        connection.execute(delete(questions).where(about))


def remove_triggers(connection: Connection, object_ids: Collection[str]) -> None:
    """Drop these objects' triggers, and have the sources inside them looked at again."""
    if object_ids and (former := _drop_triggers(connection, object_ids)):
        connection.scalar(_COUNT_WRITE, {"kind": _REMOVAL})
        _revisit(connection, former)


def save_triggers(connection: Connection, rows: bulk.Columns) -> None:
    """Write the triggers of locked objects."""
    if len(object_ids := rows.get("object_id", ())):
        former = _drop_triggers(connection, list(object_ids))
        revision = connection.scalar(_COUNT_WRITE, {"kind": _SAVE})
        bulk.insert(connection, triggers, {**rows, "revision": [revision] * len(object_ids)})
        _revisit(connection, former ^ set(rows["localisation"]))


def _drop_triggers(connection: Connection, object_ids: Collection[str]) -> set[bytes]:
    statement = delete(triggers).where(bulk.among(connection, triggers.c.object_id, object_ids))
    return set(connection.scalars(statement.returning(triggers.c.localisation)).all())


def _revisit(connection: Connection, localisations: Collection[bytes]) -> None:
    rows: bulk.Columns = {
        "localisation": [*localisations],
        "made_mjd": [now_mjd()] * len(localisations),
    }
    bulk.insert(connection, revisits, rows)


def revisits_by(connection: Connection, mjd: float) -> list[list[Any]]:
    """The numbers and encoded localisations of the revisits that were noted by this time."""
    query = select(*revisits.c["seq", "localisation"]).where(revisits.c.made_mjd <= mjd)
    return bulk.columns_of(connection, query)


def drop_revisits(connection: Connection, seqs: Collection[int]) -> None:
    """Forget those that are done."""
    connection.execute(delete(revisits).where(bulk.among(connection, revisits.c.seq, seqs)))


def ask(connection: Connection, archive: str, object_ids: Sequence[str], due_mjd: float) -> None:
    """Queue a question about each of the objects that has none yet."""
    size = len(object_ids)
    rows: bulk.Columns = {
        "object_id": object_ids,
        "archive": [archive] * size,
        "due_mjd": [due_mjd] * size,
        "failures": [0] * size,
    }
    bulk.insert(connection, questions, rows, "ignore")


def drop_questions(connection: Connection, archive: str, object_ids: Collection[str]) -> None:
    """Ask an archive no more about these objects."""
    about = bulk.among(connection, questions.c.object_id, object_ids)
    connection.execute(delete(questions).where(questions.c.archive == archive, about))


def due(connection: Connection, archive: str, by_mjd: float, limit: int) -> dict[str, int]:
    """The objects to ask about, the newest first, with how often asking has failed."""
    query = select(*questions.c["object_id", "failures"]).order_by(questions.c.due_mjd.desc())
    query = query.where(questions.c.archive == archive, questions.c.due_mjd <= by_mjd)
    return dict(connection.execute(query.limit(limit)).all())


def answer(connection: Connection, archive: str, outcomes: list[dict[str, Any]]) -> None:
    """Update questions: each outcome has the `id` of its object and the columns to set."""
    row = (questions.c.archive == archive) & (questions.c.object_id == bindparam("id"))
    if outcomes:
        connection.execute(update(questions).where(row), outcomes)


def answers(connection: Connection, object_ids: Collection[str]) -> Sequence[Row[Any]]:
    """Every question about these objects, answered or not."""
    about = bulk.among(connection, questions.c.object_id, object_ids)
    return connection.execute(select(questions).where(about).order_by(questions.c.archive)).all()


def replace_context(
    connection: Connection, object_ids: Sequence[str], context: Records, version: str
) -> None:
    """Give locked histories a new `CONTEXT`."""
    layouts.register(connection)
    statement = update(histories).where(histories.c.object_id == bindparam("id"))
    statement = statement.values(context_layout=layouts.KEYS["context"])
    statement = statement.values(version=histories.c.version + 1, context_version=version)
    rows = zip(object_ids, context, strict=True)
    connection.execute(statement, [{"id": name, "context": row.tobytes()} for name, row in rows])
