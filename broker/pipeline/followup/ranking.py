"""The best entries among many objects, without weighing them all.

Each object has a ceiling on its priority. At first that comes from its row alone; once it has
been weighed, from the priority that it had, which can only fall as the same nights wear on.
Objects are weighed in order of ceiling until none that is left could enter the list. So the
answer is exact, and a repeated question costs little more than the entries that it returns.

An object's row does not serve if it rests on alerts from after the question's horizon. Only such
objects are classified again.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import ColumnElement, Connection, select

from broker.followup.options import merit_bound
from broker.pipeline.annotate import context_version
from broker.pipeline.broker import Broker
from broker.pipeline.followup.entries import Asking, Weighed, weigh
from broker.pipeline.followup.roll import (
    OBSERVABLE,
    ROWS_AT_ONCE,
    Roll,
    settled_by,
    stored_roll,
    stored_rolls,
)
from broker.store import bulk, tables
from broker.store.followup import Changes
from broker.store.tables import objects
from schemas.followup import Entry, Observation

SLACK = 1.05
"""Binning lets a noisier measurement come out very slightly the more informative."""
LARGEST_BATCH = 2048
REMEMBERED_QUESTIONS = 48

Taken = Collection[tuple[str, Observation]]


class Ceilings:
    """For one question, the objects that may have an entry, and a priority that each cannot top."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_object: dict[str, float] = {}
        self._unsettled: set[str] = set()
        """Those whose rows do not serve."""
        self._changes: Changes | None = None

    def refresh(self, asking: Asking) -> None:
        """Take in what has been classified since the last call."""
        # Should the read fail, its changes are not lost: the next call starts afresh.
        changes, self._changes = self._changes, None
        with asking.broker.database.read() as connection:
            if asking.scores is not None:
                wanted = bulk.among(connection, objects.c.id, asking.scores)
            elif changes is None:
                changes, wanted, self.by_object = Changes(connection), _recent(asking), {}
                self._unsettled = set()
            else:
                changed = changes.poll(connection)
                if asking.known_mjd is not None:  # their curves have grown, and their rows not yet
                    changed.update(connection.scalars(select(tables.changes.c.object_id)))
                wanted = bulk.among(connection, objects.c.id, changed)
                self._unsettled -= changed
            for roll, unsettled in _rows(connection, asking, wanted):
                self._raise(asking, roll)
                self._unsettled |= unsettled
                self.by_object.update(dict.fromkeys(sorted(unsettled), np.inf))
        self._changes = changes

    def _raise(self, asking: Asking, roll: Roll) -> None:
        worth = asking.worth(roll)
        rows = np.flatnonzero(worth > 0)
        roll = roll.take(rows)
        ceilings = worth[rows] * merit_bound(asking.question, roll.directions, roll.leaves)
        self.by_object.update(
            pair for pair in zip(roll.ids, ceilings.tolist(), strict=True) if pair[1] > 0
        )

    def weigh(self, asking: Asking, asked: list[str], floor: float) -> Iterator[Weighed]:
        """Weigh these objects, and remember what they turned out to be worth."""
        groups = (
            (None, [name for name in asked if name not in self._unsettled]),
            (asking.horizon_mjd, [name for name in asked if name in self._unsettled]),
        )
        for known_mjd, ids in groups:
            if not ids:
                continue
            weighed = weigh(replace(asking, known_mjd=known_mjd), ids, floor=floor)
            for name in ids:
                del self.by_object[name]
            highest = np.zeros(len(weighed.worth))
            slack = np.where(np.isnan(weighed.options["bits"]), 1, SLACK)  # a bound needs none
            np.maximum.at(highest, weighed.options["object"], weighed.priorities * slack)
            pairs = zip(weighed.roll.ids, highest.tolist(), strict=True)
            self.by_object.update(pair for pair in pairs if pair[1] > 0)
            yield weighed


def _recent(asking: Asking) -> ColumnElement[bool]:
    last, question = objects.c.last_mjd, asking.question
    recent = last >= question.at_mjd - question.programme.max_silence_days
    if asking.until_mjd < asking.horizon_mjd:
        return (recent & (last <= asking.until_mjd)) | (last > asking.horizon_mjd)
    return recent


def _rows(
    connection: Connection, asking: Asking, wanted: ColumnElement[bool]
) -> Iterator[tuple[Roll, set[str]]]:
    """Of the objects that meet a condition, the rows that serve, and the ids of the others."""
    tree, horizon = asking.question.tree, asking.horizon_mjd
    if asking.known_mjd is None:
        for roll in stored_rolls(connection, tree, wanted):
            misdated = roll.facts["last_mjd"] > horizon
            unsettled = {roll.ids[i] for i in np.flatnonzero(misdated).tolist()}
            yield roll.take(np.flatnonzero(~misdated)) if unsettled else roll, unsettled
        return
    # What is retracted today may have stood then.
    existed = (objects.c.first_mjd <= horizon) & (OBSERVABLE | objects.c.retracted)
    query = select(objects.c.id).where(wanted, existed)
    for (ids,) in bulk.columns_in_pieces(connection, query, ROWS_AT_ONCE):
        settled = settled_by(asking.broker, connection, ids, horizon)
        roll = stored_roll(connection, tree, bulk.among(connection, objects.c.id, settled))
        yield roll, set(ids) - settled


_remembered: WeakKeyDictionary[Broker, OrderedDict[Hashable, Ceilings]] = WeakKeyDictionary()
_remembering = threading.Lock()


def _ceilings_for(asking: Asking, live: bool) -> Ceilings:
    if asking.scores is not None:
        return Ceilings()
    question = asking.question
    key = (
        asking.programme,
        asking.broker.model.version,
        tuple((asset, delay, night.evening) for _, asset, delay, night in question.nights),
        None if live else (question.at_mjd, asking.until_mjd),
        None if asking.known_mjd is None else (asking.known_mjd, context_version(asking.broker)),
    )
    with _remembering:
        known = _remembered.setdefault(asking.broker, OrderedDict())
        known[key] = known.pop(key, Ceilings())
        if len(known) > REMEMBERED_QUESTIONS:
            known.popitem(last=False)
        return known[key]


def rank(asking: Asking, limit: int, taken: Taken = (), *, live: bool = False) -> list[Entry]:
    """The entries of highest priority, but for those `taken`.

    Parameters
    ----------
    live
        The question's time is the clock's, so that the next such question will be later.
    """
    ceilings = _ceilings_for(asking, live)
    best: list[tuple[float, tuple[str, Observation], int, Weighed]] = []
    with ceilings.lock:
        ceilings.refresh(asking)
        ids = list(ceilings.by_object)
        heights = np.fromiter(ceilings.by_object.values(), float, len(ids))
        order = np.argsort(-heights)
        done, least = 0, 0.0
        while True:
            batch = order[done : done + min(max(2 * limit, done // 2), LARGEST_BATCH)]
            batch = batch[heights[batch] >= least]
            if not len(batch):
                break
            asked = [ids[i] for i in batch.tolist()]
            for weighed in ceilings.weigh(asking, asked, least):
                high = np.flatnonzero(weighed.priorities >= least)
                priorities = weighed.priorities[high].tolist()
                found = zip(high.tolist(), priorities, weighed.subjects(high), strict=True)
                best += [
                    (-priority, subject, index, weighed)
                    for index, priority, subject in found
                    if subject not in taken
                ]
            best = sorted(best, key=lambda one: one[:2])[:limit]
            done, least = done + len(batch), -best[-1][0] if len(best) == limit else 0.0
    return [weighed.entry(index) for _, _, index, weighed in best]
