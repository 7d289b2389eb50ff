"""Membership of a consumer group, on our own cluster or a publisher's."""

from typing import Any

from kafka import TopicPartition, errors

from broker.stream.kafka import clients
from broker.stream.kafka.settings import KafkaAccess

JOIN_S = 1.0
GATHER_S = 0.05
GATHERING = {"fetch_max_wait_ms": round(GATHER_S * 1000), "fetch_min_bytes": 2_000_000}
"""While packets keep coming the cluster holds small batches back, as each has costs of its own."""
LONGEST_BATCH_S = 300
"""A member that holds a batch for longer gives its partitions up, and joins again afterwards."""
REBALANCING = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


class Member:
    """Reads its share of the topics that match a pattern, and commits when told to."""

    def __init__(
        self,
        access: KafkaAccess,
        group: str,
        session_s: float,
        *,
        gathers: bool,
        **subscription: Any,
    ) -> None:
        """One that `gathers` is for packets, which are published one by one."""
        self._gathers = gathers
        self.client = clients.consumer(
            access,
            group_id=group,
            session_timeout_ms=round(session_s * 1000),
            max_poll_interval_ms=round(LONGEST_BATCH_S * 1000),
            # A heartbeat's reply is also how a member learns that the group has changed.
            heartbeat_interval_ms=round(min(session_s / 4, 1) * 1000),
        )
        self._subscription = subscription
        self._subscribed: Any = None
        self._record_bytes = 100_000.0
        self._polled = self._owes_commit = False
        self._next: dict[Any, int] = {}

    def poll(self, timeout_s: float, max_bytes: int) -> list[Any]:
        """The library's records: about `max_bytes`, going by the size of the previous ones."""
        with self.client.using() as consumer:
            if consumer is not self._subscribed:
                consumer.subscribe(**self._subscription)
                self._subscribed = consumer
            # If a poll times out during the join that a new topic or partition causes, the library
            # never finishes that join, and reads nothing more.
            if joining := consumer._coordinator.rejoining:
                consumer._coordinator.request_rejoin()
            if joining or not consumer.assignment():
                timeout_s = max(timeout_s, JOIN_S)
            most = max(int(max_bytes / self._record_bytes), 1)
            shares = consumer.poll(timeout_s * 1000, most).values()
            if self._gathers:
                consumer._fetcher.config.update(GATHERING if shares else clients.PROMPT)
        records = [record for share in shares for record in share]
        if records:
            self._record_bytes = 1 + sum(len(r.value or b"") for r in records) / len(records)
            self._polled, self._owes_commit = True, False
        elif self._owes_commit:
            self.commit()
        return records

    def expired_before(self, records: list[Any]) -> int:
        """How many messages the cluster dropped, unread, ahead of those just polled.

        The library skips to the oldest that is left, and does not say so.
        """
        starts: dict[Any, int] = {}
        expected = dict(self._next)
        for record in records:
            where = TopicPartition(record.topic, record.partition)
            starts.setdefault(where, record.offset)
            self._next[where] = record.offset + 1
        lost = 0
        for where, start in starts.items():
            # A gap may also be another member's work, a transaction's marker or a compaction.
            if start > expected.get(where, 0):
                with self.client.using() as consumer:
                    done = consumer.committed(where, timeout_ms=clients.TIMEOUT_S * 500)
                    if done is not None and (done := max(done, expected.get(where, 0))) < start:
                        lost += max(
                            min(consumer.beginning_offsets([where])[where], start) - done, 0
                        )
        return lost

    def topics(self) -> set[str]:
        """The topics that the subscription matches now."""
        with self.client.using() as consumer:
            return set(consumer.subscription() or ())

    def commit(self) -> None:
        """Commit all that was polled.

        A rebalance may refuse that. The partitions that move are then read again by their new
        owner, and those that stay are committed once the group has settled.
        """
        if not self._polled:
            return
        with self.client.using() as consumer:
            try:
                consumer.commit(timeout_ms=clients.TIMEOUT_S * 500)
                self._polled = self._owes_commit = False
            except REBALANCING:
                self._owes_commit = True

    def close(self) -> None:
        """Leave the group, so that the others take over at once."""
        self._polled = self._owes_commit = False
        self.client.close()
