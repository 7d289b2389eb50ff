"""The outlets worker: a delivery for each outlet, annotator and VTP subscriber."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import cast

from broker.pipeline.broker import Broker
from broker.services.subscriptions import outlets
from broker.services.subscriptions.announcer import Announcer
from broker.services.subscriptions.broadcast import Broadcaster
from broker.services.subscriptions.delivery import Delivery
from broker.services.subscriptions.digest_schedule import DailyDigests
from broker.store import journal
from broker.store.subscriptions import EVERYTHING
from broker.stream.outlets.kinds import OUTLETS
from broker.stream.outlets.outlet import Messenger, Sink
from broker.stream.outlets.posting import TIMEOUT_S
from broker.stream.wakeups import JOURNAL, Waiter
from schemas.errors import InvalidInputError, UnavailableError
from workers.annotator import Annotator
from workers.runtime.leader import LeaderLock, try_leader_lock
from workers.runtime.loop import Stage

logger = logging.getLogger(__name__)

POLL_S = 0.015
"""For a new VTP subscriber, who wakes nobody."""
REVIEW_S = 1.0
DRAIN_S = TIMEOUT_S + 5
"""For an answer to what is on its way, or it would be sent again after the restart."""


def open_stage(broker: Broker) -> Stage | None:
    """Become the one worker that runs the outlets."""
    role = try_leader_lock(broker, "outlets")
    return _Outlets(broker, role) if role else None


class _Outlets:
    def __init__(self, broker: Broker, role: LeaderLock) -> None:
        self._broker, self._role = broker, role
        self._deliveries: dict[int, Delivery] = {}
        self._ports = [Broadcaster(broker, port) for port in broker.settings.outlets.vtp]
        self._digests = DailyDigests(broker)
        self._health: outlets.Health = {}
        self._waiter = Waiter(broker.home, JOURNAL)
        self._head = 0
        self._next_review = self._next_beat = 0.0

    def step(self, timeout_s: float) -> int:
        if time.monotonic() >= self._next_review:
            self._review()
            self._next_review = time.monotonic() + REVIEW_S
        if not self._deliveries and not self._ports:
            time.sleep(timeout_s)
            return 0
        wait_s = self._waiter.poll_s if self._broker.settings.database_url else timeout_s
        self._waiter.wait(POLL_S if self._ports else wait_s)
        deliveries = list(self._deliveries.values())
        for port in self._ports:
            port.accept(self._head)
            deliveries += port.peers.values()
        return self._wake(deliveries)

    def _wake(self, deliveries: list[Delivery]) -> int:
        with self._broker.database.read() as connection:
            head = journal.head(connection)
            if head == self._head:
                return 0
            news = journal.passed_since(connection, self._head) | {EVERYTHING}
        woken = [delivery for delivery in deliveries if delivery.subscription in news]
        for delivery in woken:
            delivery.wake()
        self._head = head
        return len(woken)

    def _review(self) -> None:
        """Start and stop deliveries as the store has them, and record how they are doing."""
        self._role.check()
        if not self._next_review:
            outlets.prepare(self._broker)
        with self._broker.database.read() as connection:
            stored = outlets.stored(connection)
            if not self._health:
                self._head = journal.head(connection)
            health = {port.name: port.review(connection) for port in self._ports}
        for gone in self._deliveries.keys() - {outlet.id for outlet in stored}:
            self._deliveries.pop(gone).stop()

        health.update(self._keep_running(stored))
        health.update(self._digests.tend())
        moved = {
            outlet.id: delivery.position
            for outlet in stored
            if (delivery := self._deliveries.get(outlet.id))
            and delivery.position != outlet.delivered_to
        }
        if health != self._health or (health and time.monotonic() > self._next_beat):
            for name, (ok, message) in health.items() - self._health.items():
                logger.log(logging.INFO if ok else logging.WARNING, "%s: %s", name, message)
            outlets.record(self._broker, moved, health)
            self._health, self._next_beat = health, time.monotonic() + outlets.HEARTBEAT_S
        elif moved:
            outlets.record(self._broker, moved)

    def _keep_running(self, stored: list[outlets.Stored]) -> Iterator[tuple[str, tuple[bool, str]]]:
        for outlet in stored:
            if outlet.id not in self._deliveries:
                try:
                    self._deliveries[outlet.id] = self._start(outlet)
                except InvalidInputError as error:  # the operator has since forbidden it
                    yield outlet.name, (False, str(error))
                    continue
                self._next_beat = 0
            delivery = self._deliveries[outlet.id]
            trouble = isinstance(delivery.outlet, Annotator) and delivery.outlet.trouble()
            yield (
                outlet.name,
                (False, trouble) if trouble and delivery.health[0] else delivery.health,
            )

    def _start(self, stored: outlets.Stored) -> Delivery:
        broker, place = self._broker, (stored.subscription, stored.delivered_to)
        if stored.kind == outlets.ANNOTATOR:
            return Delivery(broker, Annotator(broker, stored.target.address), *place)
        outlet = OUTLETS[stored.kind](stored.target, broker.settings.outlets)
        if isinstance(outlet, Messenger):
            announcer = Announcer(broker, outlet, stored)
            return Delivery(broker, announcer, *place, broker.settings.outlets.gather_s)
        return Delivery(broker, cast(Sink, outlet), *place)

    def close(self) -> None:
        deadline = time.monotonic() + DRAIN_S
        self._waiter.close()
        for port in self._ports:
            port.close()
        for delivery in self._deliveries.values():
            delivery.stop()
            if isinstance(delivery.outlet, Annotator):  # doing its batch again harms nobody
                delivery.outlet.close()
        self._digests.wait(DRAIN_S)
        for delivery in self._deliveries.values():
            delivery.stop(wait_s=deadline - time.monotonic())
        reached = {i: delivery.position for i, delivery in self._deliveries.items()}
        with closing(self._role), suppress(UnavailableError):
            stopped = dict.fromkeys(self._health, (False, outlets.STOPPED))
            outlets.record(self._broker, reached, stopped)
