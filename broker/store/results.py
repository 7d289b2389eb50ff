"""The classifier's side of the store: the changes it must answer, and its answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from sqlalchemy import Connection, delete, func, select, update

from broker.store import bulk, probabilities, zones
from broker.store.database import StaleReadError
from broker.store.prepared import Prepared
from broker.store.tables import changes, objects, outbox, revisions
from schemas import wire
from schemas.arrays import FloatArray
from schemas.objects import SUMMARY, Classified
from schemas.times import now_mjd

NEVER_MJD = 1e9
BACKLOG = 100
_PENDING = Prepared(
    lambda among: (
        select(*changes.c["seq", "object_id", "alert_ids"])
        .where(among(changes.c.object_id))
        .order_by(changes.c.seq)
    )
)
_CLAIM = Prepared(
    lambda among: (
        delete(changes).where(among(changes.c.seq)).returning(*changes.c["seq", "object_id"])
    )
)
_PREVIOUS = Prepared(
    lambda among: select(*objects.c["id", "class_id", "probabilities", "model_version"]).where(
        among(objects.c.id)
    )
)


@dataclass(frozen=True, slots=True)
class Pending:
    """Changes that await an answer."""

    objects_by_seq: dict[int, str]
    alerts_by_object: dict[str, list[str]]


def pending(connection: Connection, object_ids: Collection[str]) -> Pending:
    """The unanswered changes to these objects."""
    found = Pending({}, {})
    for seq, object_id, alert_ids in _PENDING.rows(connection, object_ids):
        found.objects_by_seq[seq] = object_id
        found.alerts_by_object.setdefault(object_id, []).extend(msgspec.json.decode(alert_ids))
    return found


def overdue(connection: Connection, before_mjd: float, limit: int) -> list[str]:
    """Objects with changes that were made before this time."""
    query = select(changes.c.object_id).where(changes.c.made_mjd < before_mjd).limit(limit)
    return list(connection.scalars(query))


def is_behind(connection: Connection) -> bool:
    """Whether so many changes await an answer that other work should leave the CPU to them."""
    return len(overdue(connection, NEVER_MJD, BACKLOG)) == BACKLOG


def outdated(connection: Connection, model_version: str, after: str, limit: int) -> list[str]:
    """The next objects, in order of id, that another model classified."""
    query = select(objects.c.id).where(objects.c.model_version != model_version)
    return list(connection.scalars(query.where(objects.c.id > after).order_by("id").limit(limit)))


def park(connection: Connection, object_id: str) -> None:
    """Keep an object's changes from falling overdue; they are answered when it next comes up."""
    connection.execute(
        update(changes).where(changes.c.object_id == object_id).values(made_mjd=NEVER_MJD)
    )


def parked(connection: Connection) -> int:
    """How many objects are parked."""
    query = select(func.count(changes.c.object_id.distinct())).where(
        changes.c.made_mjd == NEVER_MJD
    )
    return connection.scalar(query) or 0


def claim(connection: Connection, answered: Pending) -> None:
    """Take changes off the list, unless another classifier or a merge came first."""
    if dict(_CLAIM.rows(connection, answered.objects_by_seq)) != answered.objects_by_seq:
        raise StaleReadError


def previous(
    connection: Connection, object_ids: Sequence[str], class_ids: Sequence[str]
) -> tuple[list[str | None], FloatArray]:
    """The stored class and probabilities of each object; None and NaN for a new one."""
    by_id = {row[0]: row for row in _PREVIOUS.rows(connection, object_ids)}
    _, classes, values, versions = zip(
        *(by_id.get(object_id, ("", None, None, "")) for object_id in object_ids), strict=True
    )
    known = probabilities.trees(connection)
    return list(classes), probabilities.unpack(values, versions, known, class_ids)


def save(connection: Connection, results: Classified) -> None:
    """Write each object's row, a revision of its history, and the batch's outbox row."""
    size, now, summaries = len(results.object_ids), now_mjd(), results.summaries
    shared: bulk.Columns = {
        "class_id": results.classes,
        "model_version": [results.model_version] * size,
        "probabilities": probabilities.pack(results.probabilities),
    }
    current: bulk.Columns = {
        "id": results.object_ids,
        **{name: summaries[name] for name in SUMMARY.names or ()},
        **zones.columns(summaries["ra"], summaries["dec"]),
        **shared,
        "last_mjd": np.nan_to_num(summaries["last_mjd"]),
        "label": results.labels,
        "plausible": probabilities.plausible(results.probabilities),
        "updated_mjd": [now] * size,
    }
    history: bulk.Columns = {
        "object_id": results.object_ids,
        **{name: summaries[name] for name in ("last_mjd", "n_detections", "entropy_bits")},
        **shared,
        "alert_ids": [msgspec.json.encode(ids).decode() for ids in results.alert_ids],
        "recorded_mjd": [now] * size,
    }
    bulk.insert(connection, objects, current, "replace")
    bulk.insert(connection, revisions, history)
    announce(connection, results)


def announce(connection: Connection, results: Classified) -> None:
    """Have a message made of each result. By itself, for objects whose annotations changed."""
    bulk.insert(connection, outbox, {"made_mjd": [now_mjd()], "results": [wire.encode(results)]})
