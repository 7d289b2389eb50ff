"""The relay worker: from the outbox to the journal that streams and outlets read."""

import time

from broker.pipeline.broker import Broker
from broker.pipeline.relay import Relay
from broker.stream.wakeups import OUTBOX, Waiter
from workers.runtime.leader import LeaderLock, try_leader_lock
from workers.runtime.loop import Stage


def open_stage(broker: Broker) -> Stage | None:
    """Become the one relay."""
    role = try_leader_lock(broker, "relay")
    return _Stage(broker, role) if role else None


class _Stage:
    def __init__(self, broker: Broker, role: LeaderLock) -> None:
        self._relay, self._role = Relay(broker), role
        self._waiter, self._alone = Waiter(broker.home, OUTBOX), broker.settings.kafka is None

    def step(self, timeout_s: float) -> int:
        deadline = time.monotonic() + timeout_s
        while not (batches := self._relay.step()):
            left_s = deadline - time.monotonic()
            woken = self._waiter.wait(left_s if self._alone else min(left_s, self._waiter.poll_s))
            if not woken and time.monotonic() >= deadline:
                self._role.check()
                return 0
        return batches

    def close(self) -> None:
        self._waiter.close()
        self._role.close()
