"""Stored histories. Workers read them, compute, and write back only if nobody else has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from broker.objects.history import Histories, Notices
from broker.store import bulk, layouts
from broker.store.database import StaleReadError
from broker.store.prepared import Prepared
from broker.store.tables import changes, histories, names, objects
from schemas.alerts import POINT, acts
from schemas.arrays import Ragged, Records
from schemas.compression import compress, expand
from schemas.times import now_mjd

PORTION_BYTES = 16_000_000
_ARRAYS = ("records", "points", "context")
_NOTICES = msgspec.msgpack.Decoder(Notices)
_LOAD = Prepared(
    lambda among: select(
        *histories.c["object_id", "version", "founded_mjd", "notices", "points_bytes"],
        *(histories.c[column] for name in _ARRAYS for column in (name, f"{name}_layout")),
    ).where(among(histories.c.object_id))
)
_SIZES = Prepared(
    lambda among: select(
        histories.c.object_id,
        func.coalesce(histories.c.points_bytes, func.length(histories.c.points)),
    ).where(among(histories.c.object_id))
)
_LOCK = Prepared(
    lambda among: (
        select(*histories.c["object_id", "version"])
        .where(among(histories.c.object_id))
        .order_by(histories.c.object_id)
        .with_for_update()
    )
)
_DELETE = Prepared(lambda among: delete(histories).where(among(histories.c.object_id)))


@dataclass(frozen=True, slots=True)
class Stored:
    """Item `i` of each member belongs to object `i`."""

    ids: list[str]
    versions: list[int]
    founded_mjd: list[float]
    histories: Histories
    context: Records


def load(connection: Connection, object_ids: Collection[str]) -> Stored:
    """Those of the objects that exist, in no particular order."""
    ids, versions, founded, notices, sizes, *arrays = _LOAD.columns(connection, object_ids)
    arrays[2] = [
        expand(blob, size) if size else blob for blob, size in zip(arrays[2], sizes, strict=True)
    ]
    records, points, context = (
        layouts.unpack(connection, name, blobs, keys)
        for name, blobs, keys in zip(_ARRAYS, arrays[::2], arrays[1::2], strict=True)
    )
    found = Histories(records, points, [_NOTICES.decode(n) if n else {} for n in notices])
    return Stored(ids, versions, founded, found, context.rows)


def missing(connection: Connection, alerts: Sequence[Row[Any]]) -> list[Row[Any]]:
    """Those rows of the register that should be in an object's history and are not."""
    alerts = [row for row in alerts if acts(row.role, row.kind)]
    sources = bulk.among(connection, names.c.name, {row.source_id for row in alerts})
    query = select(*histories.c["records", "records_layout"])
    query = query.where(histories.c.object_id.in_(select(names.c.object_id).where(sources)))
    records = layouts.unpack(connection, "records", *bulk.columns_of(connection, query))
    held = set(records.rows["digest"].tolist())
    return [row for row in alerts if row.digest not in held]


def portions(connection: Connection, object_ids: Sequence[str], most: int) -> list[list[str]]:
    """The objects in runs of at most so many, whose light curves also fit in memory together."""
    sizes: dict[str, int] = dict(_SIZES.rows(connection, object_ids))
    runs: list[list[str]] = []
    room = 0
    for object_id in object_ids:
        room -= (size := sizes.get(object_id, 0))
        if not runs or room < 0 or len(runs[-1]) == most:
            runs.append([])
            room = PORTION_BYTES - size
        runs[-1].append(object_id)
    return runs


def lock(connection: Connection, read: Stored) -> None:
    """Hold these objects until the transaction ends, provided they are still as they were read."""
    if dict(_LOCK.rows(connection, read.ids)) != dict(zip(read.ids, read.versions, strict=True)):
        raise StaleReadError


def columns(new: Stored, context_version: str) -> bulk.Columns:
    """The rows that `save` writes, made before its transaction."""
    points = new.histories.points
    return {
        "object_id": new.ids,
        "version": new.versions,
        "founded_mjd": new.founded_mjd,
        "context_version": [context_version] * len(new.ids),
        "context": Ragged(new.context, np.arange(len(new.ids) + 1)).pack(),
        "notices": [msgspec.msgpack.encode(n) if n else b"" for n in new.histories.notices],
        "records": new.histories.records.pack(),
        "points": [compress(rows, POINT.itemsize) if rows else b"" for rows in points.views()],
        "points_bytes": points.counts * POINT.itemsize,
        **{f"{name}_layout": [layouts.KEYS[name]] * len(new.ids) for name in _ARRAYS},
    }


def save(connection: Connection, rows: bulk.Columns) -> None:
    """Write histories that are new or locked."""
    layouts.register(connection)
    if connection.dialect.name == "sqlite":
        bulk.insert(connection, histories, rows, "replace")
        return
    # To replace them, PostgreSQL would first store every light curve in a temporary table.
    _DELETE.rows(connection, list(rows["object_id"]))
    bulk.insert(connection, histories, rows)


def add_names(connection: Connection, object_ids: Mapping[str, str]) -> None:
    """Give new names their objects."""
    bulk.insert(connection, names, {"name": [*object_ids], "object_id": [*object_ids.values()]})


def drop_names(connection: Connection, object_id: str) -> None:
    """Forget every name of a locked object."""
    connection.execute(delete(names).where(names.c.object_id == object_id))


def absorb(connection: Connection, into: Mapping[str, str]) -> None:
    """Retire locked objects in favour of others, which take over their names."""
    if not into:
        return
    moves = [{"old": old, "new": new} for old, new in into.items()]
    # `changes` goes first: that waits for a classifier which is writing the old object's row.
    for table in (changes, names):
        statement = update(table).where(table.c.object_id == bindparam("old"))
        connection.execute(statement.values(object_id=bindparam("new")), moves)
    for column in (histories.c.object_id, objects.c.id):
        connection.execute(delete(column.table).where(bulk.among(connection, column, into)))


def note_changes(
    connection: Connection, object_ids: Sequence[str], alert_ids: Sequence[Sequence[str]]
) -> None:
    """Leave word for the classifier of which objects changed, and through which alerts."""
    rows: bulk.Columns = {
        "object_id": object_ids,
        "alert_ids": [msgspec.json.encode(ids).decode() for ids in alert_ids],
        "made_mjd": [now_mjd()] * len(object_ids),
    }
    bulk.insert(connection, changes, rows)
