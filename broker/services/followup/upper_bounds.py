"""For each object, a priority that none of its entries can exceed.

At first the bound comes from the object's row alone. Once the object has been scored, it is the
priority that it had. That holds until the window of its image opens, after which another night's
image may become its best; the bound is then the most that the forecasts allow.

A row is of no use if it rests on alerts from after the time of the ranking. Only such objects are
classified again.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from broker.followup.options import merit_bound
from broker.ml.threads import THREADS, in_threads
from broker.pipeline.annotate import context_version
from broker.pipeline.broker import Broker
from broker.services.followup.candidates import QueueCandidates, from_rows, unchanged_since
from broker.services.followup.entries import Scored, score_candidates
from broker.services.followup.ranking_request import RankingRequest
from broker.store import queue as store
from broker.store.handles import Connection

REMEMBERED_QUESTIONS = 48
SMALLEST_PIECE = 256
"""Fewer objects than this are not worth a thread."""


class UpperBounds:
    """For one question, the objects that may have an entry, and a priority that each cannot top."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_object: dict[str, float] = {}
        self._later: dict[str, tuple[float, float]] = {}
        """Where a bound holds only for a while: until when, and the bound after that."""
        self._outdated: set[str] = set()
        """The objects whose rows cannot be used."""
        self._changes: store.Changes | None = None

    def refresh(self, ranking: RankingRequest) -> None:
        """Take in what has been classified since the last call."""
        # Should the read fail, its changes are not lost: the next call starts afresh.
        changes, self._changes = self._changes, None
        with ranking.broker.database.read() as connection:
            wanted: Collection[str] | None = ranking.scores
            if wanted is None and changes is None:
                changes, self.by_object, self._outdated = store.Changes(connection), {}, set()
            elif changes is not None:
                wanted = changed = changes.poll(connection)
                if ranking.known_mjd is not None:  # their curves have grown, and their rows not yet
                    changed.update(store.ids_unclassified(connection))
                self._outdated -= changed
            read = _present_rows if ranking.known_mjd is None else _past_rows
            for candidates, outdated in read(connection, ranking, wanted):
                self._raise(ranking, candidates)
                self._outdated |= outdated
                self.by_object.update(dict.fromkeys(sorted(outdated), np.inf))
        self._changes = changes
        self._expire(ranking.question.at_mjd)

    def _raise(self, ranking: RankingRequest, candidates: QueueCandidates) -> None:
        worth = ranking.worth(candidates)
        rows = np.flatnonzero(worth > 0)
        candidates = candidates.take(rows)
        upper_bounds = worth[rows] * merit_bound(
            ranking.question, candidates.directions, candidates.leaves
        )
        self.by_object.update(
            pair for pair in zip(candidates.ids, upper_bounds.tolist(), strict=True) if pair[1] > 0
        )

    def score_candidates(
        self, ranking: RankingRequest, asked: list[str], floor: float
    ) -> Iterator[Scored]:
        """Score these objects, and remember what they turned out to be worth."""
        groups = (
            (None, [name for name in asked if name not in self._outdated]),
            (ranking.horizon_mjd, [name for name in asked if name in self._outdated]),
        )
        for known_mjd, ids in groups:
            score = partial(score_candidates, replace(ranking, known_mjd=known_mjd), floor=floor)
            size = max(math.ceil(len(ids) / THREADS), SMALLEST_PIECE)
            found = in_threads(score, [*_in_pieces(ids, size)])
            for name in ids:
                del self.by_object[name]
                self._later.pop(name, None)
            for scored in found:
                self._remember(scored)
            yield from found

    def _remember(self, scored: Scored) -> None:
        options, ids = scored.options, scored.candidates.ids
        own, size = options["object"], len(ids)
        highest, later, opens = np.zeros(size), np.zeros(size), np.full(size, np.inf)
        np.maximum.at(later, own, scored.worth[own] * options["bound"])
        # Until its window opens, an image that was tried keeps exactly its priority.
        tried = (options["forecast_bits"] > 0) & np.isfinite(options["bits"])
        merit = np.where(tried, options["merit"], options["bound"])
        np.maximum.at(highest, own, scored.worth[own] * merit)
        np.minimum.at(opens, own[tried], options["start_mjd"][tried])
        self.by_object.update(p for p in zip(ids, highest.tolist(), strict=True) if p[1] > 0)
        self._later.update((ids[i], (opens[i], later[i])) for i in np.flatnonzero(later > highest))

    def _expire(self, at_mjd: float) -> None:
        for name in [name for name, (mjd, _) in self._later.items() if mjd < at_mjd]:
            self.by_object[name] = max(self.by_object.get(name, 0), self._later.pop(name)[1])


Rows = Iterator[tuple[QueueCandidates, set[str]]]
"""Batches of the objects whose rows can be used, each with the ids of those whose rows cannot."""


def _in_pieces(ids: list[str], size: int = store.ROWS_AT_ONCE) -> Iterator[list[str]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def _present_rows(
    connection: Connection, ranking: RankingRequest, wanted: Collection[str] | None
) -> Rows:
    """Of the wanted objects; for None, of the active ones that the database cannot rule out."""
    question, horizon = ranking.question, ranking.horizon_mjd
    if wanted is None:
        programme = question.programme
        valued = [name for name, value in programme.values.items() if value]
        span = question.silent_mjd, horizon
        pieces = store.likely_rows(connection, valued, programme.least_chance, span)
    else:
        pieces = (store.rows_of(connection, ids) for ids in _in_pieces(list(wanted)))
    for columns in pieces:
        candidates = from_rows(connection, question.tree, columns)
        misdated = candidates.facts["last_mjd"] > horizon
        outdated = {candidates.ids[i] for i in np.flatnonzero(misdated).tolist()}
        yield candidates.take(np.flatnonzero(~misdated)) if outdated else candidates, outdated


def _past_rows(
    connection: Connection, ranking: RankingRequest, wanted: Collection[str] | None
) -> Rows:
    """Of the wanted objects; for None, of all that were active."""
    question, horizon = ranking.question, ranking.horizon_mjd
    if wanted is None:
        existing = store.ids_active(connection, question.silent_mjd, horizon)
    else:
        existing = store.ids_existing(connection, wanted, horizon)
    for ids in _in_pieces(existing):
        unchanged = unchanged_since(ranking.broker, connection, ids, horizon)
        candidates = from_rows(connection, question.tree, store.rows_of(connection, unchanged))
        yield candidates, set(ids) - unchanged


_remembered: WeakKeyDictionary[Broker, OrderedDict[Hashable, UpperBounds]] = WeakKeyDictionary()
_remembering = threading.Lock()


def upper_bounds_for(ranking: RankingRequest, live: bool) -> UpperBounds:
    """Those kept from an earlier ranking of the same nights, or else new ones."""
    if ranking.scores is not None:
        return UpperBounds()
    question = ranking.question
    key = (
        ranking.programme,
        ranking.broker.model.version,
        tuple((asset, delay, night.evening) for _, asset, delay, night in question.nights),
        None if live else question.at_mjd,
        None if ranking.known_mjd is None else (ranking.known_mjd, context_version(ranking.broker)),
    )
    with _remembering:
        known = _remembered.setdefault(ranking.broker, OrderedDict())
        known[key] = known.pop(key, UpperBounds())
        if len(known) > REMEMBERED_QUESTIONS:
            known.popitem(last=False)
        return known[key]
