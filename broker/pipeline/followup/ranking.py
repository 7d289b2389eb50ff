"""The best entries among many objects, without weighing them all.

Each object has a ceiling on its priority. At first that comes from its row alone; once it has
been weighed, from the priority that it had, which can only fall as the same nights wear on.
Objects are weighed in order of ceiling until none that is left could enter the list. So the
answer is exact, and a repeated question costs little more than the entries that it returns.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, select

from broker.followup.options import merit_bound
from broker.pipeline.broker import Broker
from broker.pipeline.followup.entries import Asking, Weighed, weigh
from broker.pipeline.followup.roll import OBSERVABLE, Roll, stored_roll
from broker.store import bulk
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
        self._changes: Changes | None = None

    def refresh(self, asking: Asking, until_mjd: float) -> None:
        """Take in what has been classified since the last call."""
        question = asking.question
        recent = objects.c.last_mjd.between(
            question.at_mjd - question.programme.max_silence_days, until_mjd
        )
        # Should the read fail, its changes are not lost: the next call starts afresh.
        changes, self._changes = self._changes, None
        with asking.broker.database.read() as connection:
            if asking.known_mjd is not None:
                self.by_object = dict.fromkeys(_active_then(connection, asking), np.inf)
                return
            if asking.scores is not None:
                wanted = bulk.among(connection, objects.c.id, asking.scores)
            elif changes is None:
                changes, wanted, self.by_object = Changes(connection), recent, {}
            else:
                wanted = bulk.among(connection, objects.c.id, changes.poll(connection))
            roll = stored_roll(connection, question.tree, wanted)
        self._raise(asking, roll.take(np.flatnonzero(roll.facts["last_mjd"] <= until_mjd)))
        self._changes = changes

    def _raise(self, asking: Asking, roll: Roll) -> None:
        worth = asking.worth(roll)
        rows = np.flatnonzero(worth > 0)
        roll = roll.take(rows)
        ceilings = worth[rows] * merit_bound(asking.question, roll.directions, roll.leaves)
        self.by_object.update(
            pair for pair in zip(roll.ids, ceilings.tolist(), strict=True) if pair[1] > 0
        )

    def lower(self, asked: list[str], weighed: Weighed) -> None:
        """Remember what these objects turned out to be worth."""
        for name in asked:
            del self.by_object[name]
        for (name, _), priority in zip(
            weighed.subjects(), weighed.priorities.tolist(), strict=True
        ):
            self.by_object[name] = max(self.by_object.get(name, 0), priority * SLACK)


def _active_then(connection: Connection, asking: Asking) -> list[str]:
    if asking.scores is not None:
        return list(asking.scores)
    at, silence = asking.question.at_mjd, asking.question.programme.max_silence_days
    # What is retracted today may have stood then.
    query = select(objects.c.id).where(
        objects.c.last_mjd >= at - silence, objects.c.first_mjd <= at
    )
    return list(connection.scalars(query.where(OBSERVABLE | objects.c.retracted)))


_remembered: WeakKeyDictionary[Broker, OrderedDict[Hashable, Ceilings]] = WeakKeyDictionary()
_remembering = threading.Lock()


def _ceilings_for(asking: Asking, until_mjd: float, live: bool) -> Ceilings:
    if asking.known_mjd is not None or asking.scores is not None:
        return Ceilings()
    question = asking.question
    key = (
        asking.programme,
        asking.broker.model.version,
        tuple((asset, delay, night.evening) for _, asset, delay, night in question.nights),
        None if live else (question.at_mjd, until_mjd),
    )
    with _remembering:
        known = _remembered.setdefault(asking.broker, OrderedDict())
        known[key] = known.pop(key, Ceilings())
        if len(known) > REMEMBERED_QUESTIONS:
            known.popitem(last=False)
        return known[key]


def rank(
    asking: Asking, limit: int, taken: Taken = (), *, live: bool = False, until_mjd: float = 1e6
) -> list[Entry]:
    """The entries of highest priority, but for those `taken`.

    Parameters
    ----------
    live
        The question's time is the clock's, so that the next such question will be later.
    until_mjd
        Leave out objects that were detected after this time.
    """
    ceilings = _ceilings_for(asking, until_mjd, live)
    best: list[tuple[float, tuple[str, Observation], int, Weighed]] = []
    with ceilings.lock:
        ceilings.refresh(asking, until_mjd)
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
            weighed = weigh(asking, asked)
            ceilings.lower(asked, weighed)
            pairs = zip(weighed.subjects(), weighed.priorities.tolist(), strict=True)
            best += [
                (-priority, subject, index, weighed)
                for index, (subject, priority) in enumerate(pairs)
                if priority >= least and subject not in taken
            ]
            best = sorted(best, key=lambda found: found[:2])[:limit]
            done, least = done + len(batch), -best[-1][0] if len(best) == limit else 0.0
    return [weighed.entry(index) for _, _, index, weighed in best]
