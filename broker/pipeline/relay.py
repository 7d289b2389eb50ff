"""The relay: number the outbox's results into the journal, and run every stored filter on them."""

import time

from broker.pipeline.broker import Broker
from broker.pipeline.filters import selector
from broker.pipeline.where import with_annotations
from broker.store import journal, names, subscriptions
from broker.store.database import retrying
from broker.store.handles import Connection
from broker.stream import wakeups
from broker.subscriptions.columns import Columns
from broker.subscriptions.messages import one_per_alert
from broker.subscriptions.selector import Selector
from schemas import wire
from schemas.filters import Filter
from schemas.times import now_mjd

BATCHES = 8
ALWAYS_KEPT = 100_000
"""The latest events stay whatever their age, for feeds and for trying filters."""
TRIM_EVERY_S = 60.0
TRIM_BATCHES = 50


class Relay:
    """Any number may run: all but one of those that take the same rows fail and try again."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._texts: dict[int, str] = {}
        self._filters: dict[int, Filter] = {}
        self._selectors: dict[int, Selector] = {}
        self._made_from: object = None
        self._next_trim = 0.0

    def step(self) -> int:
        """Pass a few batches on, and return how many."""
        if time.monotonic() >= self._next_trim and not trim(self._broker):
            self._next_trim = time.monotonic() + TRIM_EVERY_S
        return retrying(self._step)

    def catch_up(self) -> None:
        """Pass on all that is in the outbox now."""
        with self._broker.database.read() as connection:
            batches = journal.count_waiting(connection)
        while batches > 0 and (done := self.step()):
            batches -= done

    def _step(self) -> int:
        with self._broker.database.read() as connection:
            rows = journal.waiting(connection, BATCHES)
            if not rows:
                return 0
            last = journal.head(connection)
            self._refresh(connection)
            waiting = [(made_mjd, with_annotations(connection, each)) for _, made_mjd, each in rows]

        batches, passed, counts = [], [], dict[int, int]()
        for made_mjd, annotated in waiting:
            columns = Columns(results := one_per_alert(annotated))
            first, last = last + 1, last + columns.size
            batches.append((last, first, made_mjd, journal.pack(results)))
            for subscription, chooser in self._selectors.items():
                if hits := chooser.select(columns):
                    passed.append((last, subscription, wire.encode(hits)))
                    counts[subscription] = counts.get(subscription, 0) + len(hits)

        with self._broker.database.write() as connection:
            journal.append(connection, [seq for seq, _, _ in rows], batches, passed)
            subscriptions.count_passed(connection, counts)
        wakeups.wake(self._broker.home, wakeups.JOURNAL)
        return len(rows)

    def _refresh(self, connection: Connection) -> None:
        """Follow changes to filters, to their watchlists and regions, and to objects' ids."""
        if (texts := subscriptions.filters(connection)) != self._texts:
            self._filters = {i: Filter.model_validate_json(text) for i, text in texts.items()}
            self._texts = texts
        named = [name for wanted in self._filters.values() for name in wanted.object_id]
        made_from = (
            texts,
            texts and subscriptions.digests(connection),
            named and names.objects_of(connection, named),
        )
        if made_from != self._made_from:
            self._selectors = {
                i: selector(connection, each, broker=self._broker)
                for i, each in self._filters.items()
            }
            self._made_from = made_from


def trim(broker: Broker) -> bool:
    """Drop some events that are old and that no outlet is owed; say whether any went."""
    before_mjd = now_mjd() - broker.settings.outlets.keep_days
    with broker.database.read() as connection:
        up_to = journal.head(connection) - ALWAYS_KEPT
        if up_to <= 0:
            return False
        up_to = min([up_to, *subscriptions.owed_after(connection)])
        last = journal.expired(connection, up_to, before_mjd, TRIM_BATCHES)
    if last is not None:
        with broker.database.write() as connection:
            journal.drop(connection, last)
    return last is not None
