"""What the follow-up queue reads of the objects and their changes."""

import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    func,
    or_,
    select,
)

from broker.store import bulk, probabilities
from broker.store.prepared import Prepared
from broker.store.tables import (
    alerts,
    changes,
    histories,
    names,
    objects,
    revisions,
)
from schemas.alerts import Kind
from schemas.followup import FIRST_MJD

OBSERVABLE = (objects.c.kind == Kind.OPTICAL.value) & ~objects.c.retracted
BY_SURVEY = alerts.c.kind == Kind.OPTICAL.value
CLOCK_SKEW_DAYS = 0.01
"""An alert that is dated any further beyond its arrival is no sign of a live feed."""
IN_FLIGHT_ROWS = 10_000
IN_FLIGHT_S = 60.0
ROWS_AT_ONCE = 10_000
NUMBERS = ("ra", "dec", "first_mjd", "last_mjd", "last_mag", "n_positive", "anomaly")
_ROWS = select(
    *objects.c[("id", "class_id", "label", "probabilities", "model_version", *NUMBERS)]
).where(OBSERVABLE)
_ROWS_OF = Prepared(lambda among: _ROWS.where(among(objects.c.id)))

Columns = list[list[Any]]
"""Of optical objects: id, class, label, probabilities, model version, and then `NUMBERS`."""


def rows_of(connection: Connection, object_ids: Collection[str]) -> Columns:
    """The rows of these objects."""
    return _ROWS_OF.columns(connection, object_ids)


def latest_rows(connection: Connection, since_mjd: float, at_mjd: float, limit: int) -> Columns:
    """The objects that existed at a time and have been seen since another, the latest first."""
    query = _ROWS.where(objects.c.last_mjd >= since_mjd, objects.c.first_mjd <= at_mjd)
    return bulk.columns_of(connection, query.order_by(objects.c.last_mjd.desc()).limit(limit))


def likely_rows(
    connection: Connection,
    class_ids: Sequence[str],
    probability: float,
    span_mjd: tuple[float, float],
) -> Iterator[Columns]:
    """The objects last seen within a span that may be of these classes, and all seen later.

    They come in pieces, since a night's rows would not fit in memory together.
    """
    last, likely = objects.c.last_mjd, _may_reach(connection, class_ids, probability)
    query = _ROWS.where(last >= span_mjd[0], likely | (last > span_mjd[1]))
    return bulk.columns_in_pieces(connection, query, ROWS_AT_ONCE)


def ids_active(connection: Connection, since_mjd: float, at_mjd: float) -> list[str]:
    """The objects that existed at a time and have been seen since another.

    What is retracted today may have stood then, so it is included.
    """
    query = select(objects.c.id).where(objects.c.last_mjd >= since_mjd, _existed(at_mjd))
    return list(connection.scalars(query))


def ids_existing(connection: Connection, object_ids: Collection[str], at_mjd: float) -> list[str]:
    """Those of the objects that existed at a time, as for `ids_active`."""
    wanted = bulk.among(connection, objects.c.id, object_ids)
    return list(connection.scalars(select(objects.c.id).where(wanted, _existed(at_mjd))))


def _existed(mjd: float) -> ColumnElement[bool]:
    return (objects.c.first_mjd <= mjd) & (OBSERVABLE | objects.c.retracted)


def ids_unclassified(connection: Connection) -> list[str]:
    """The objects whose evidence has changed since their rows were written."""
    return list(connection.scalars(select(changes.c.object_id)))


def ids_unchanged(
    connection: Connection,
    object_ids: Collection[str],
    since_mjd: float,
    model_version: str,
    context_version: str,
) -> list[str]:
    """Those of the objects that were last seen by a time, and are classified by these versions."""
    query = select(objects.c.id).join(histories, histories.c.object_id == objects.c.id)
    query = query.where(
        bulk.among(connection, objects.c.id, object_ids),
        objects.c.last_mjd <= since_mjd,
        objects.c.model_version == model_version,
        histories.c.context_version == context_version,
        objects.c.id.not_in(select(changes.c.object_id)),
    )
    return list(connection.scalars(query))


def has_objects(connection: Connection) -> bool:
    """Whether any alert has made an object."""
    return connection.scalar(select(objects.c.id).limit(1)) is not None


def surveyed_ids(connection: Connection) -> tuple[list[str], list[str]]:
    """The ids, in order, of the optical and moving objects, and of those with a type."""
    query = select(objects.c.id).where(objects.c.kind != Kind.TRIGGER.value, ~objects.c.retracted)
    typed = query.where(objects.c.label.is_not(None))
    return sorted(connection.scalars(query)), sorted(connection.scalars(typed))


def _may_reach(
    connection: Connection, class_ids: Sequence[str], probability: float
) -> ColumnElement[bool]:
    """At least the objects with this probability of any of the classes; by an index, if it can."""
    trees = probabilities.trees(connection)
    if probability < probabilities.PLAUSIBLE:
        return or_(*(probabilities.at_least(trees, name, probability) for name in class_ids))
    marks = (np.isin([tree.ids], class_ids).astype(float) for tree in trees.values())
    mask = np.bitwise_or.reduce([0, *(probabilities.plausible(mark)[0] for mark in marks)])
    return objects.c.plausible.bitwise_and(int(mask)) != 0


def _alerts_of_object(column: Any) -> Select[Any]:
    """A subquery over the alerts of the outer query's object."""
    named = select(column).join_from(alerts, names, names.c.name == alerts.c.source_id)
    return named.where(names.c.object_id == objects.c.id)


def surveyed_since(connection: Connection, mjd: float) -> bool:
    """Whether a survey has seen any object since then. Reports and misdated alerts do not count."""
    own = _alerts_of_object(alerts.c.seq)
    surveyed = own.where(
        BY_SURVEY, alerts.c.mjd.between(mjd, alerts.c.received_mjd + CLOCK_SKEW_DAYS)
    )
    # A notice may date its new points, and not itself.
    undated = ~own.where(alerts.c.mjd >= mjd).exists()
    query = select(objects.c.id).where(
        OBSERVABLE, objects.c.last_mjd >= mjd, surveyed.exists() | undated
    )
    return connection.scalar(query.order_by(objects.c.last_mjd.desc()).limit(1)) is not None


def newest_surveyed(connection: Connection, before_mjd: float) -> float | None:
    """When a survey last saw any object before this time. Observers' reports do not move it."""
    last = objects.c.last_mjd
    reported = _alerts_of_object(alerts.c.seq).where(alerts.c.kind == Kind.REPORT.value).exists()
    plain = select(last).where(OBSERVABLE, last.between(FIRST_MJD, before_mjd), ~reported)
    newest = connection.scalar(plain.order_by(last.desc()).limit(1)) or 0
    # An object that was seen later owes that to a report or to a misdated alert.
    sound = _alerts_of_object(func.max(alerts.c.mjd)).where(
        BY_SURVEY, alerts.c.mjd.between(FIRST_MJD, before_mjd)
    )
    others = connection.scalars(select(sound.scalar_subquery()).where(OBSERVABLE, last > newest))
    return max(filter(None, [newest, *others]), default=None)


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
