"""The topic log on Apache Kafka."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from kafka import OffsetSpec, TopicPartition, errors

from broker.stream.kafka import clients
from broker.stream.kafka.clients import MESSAGE_BYTES, MIB, TIMEOUT_S
from broker.stream.kafka.group import Member
from broker.stream.kafka.settings import KafkaSettings
from broker.stream.log import ALERTS, ANNOTATED, RAW, REJECTED, Message, Offsets
from schemas.errors import UnavailableError

T = TypeVar("T")
logger = logging.getLogger(__name__)

PACKETS = "tocsin.packets"
DROPPED_ONCE_READ = frozenset({RAW, ALERTS, ANNOTATED})
"""These never expire: their readers delete what they have committed."""
NEVER_EXPIRING = DROPPED_ONCE_READ | {PACKETS, REJECTED}
PARTITIONED = DROPPED_ONCE_READ | {PACKETS}
"""Any other topic is for outside readers: one partition, in order, for a week."""
WEEK_MS = 7 * 86_400_000
TRIM_EVERY_S = 60.0
CHECK_EVERY_S = 2.0
"""How soon a topic in use is made again once someone has deleted it."""


class _Topic(NamedTuple):
    id: str
    """The cluster's, which differs once the topic has been deleted and made anew."""
    width: int
    checked_at: float


class KafkaLog:
    """A `TopicLog` that makes each topic when it is first used. Threads may share it."""

    is_remote = True

    def __init__(self, settings: KafkaSettings, compression: str | None = None) -> None:
        self.settings, self.partitions = settings, settings.partitions
        self._admin = clients.admin(settings)
        self._producer = clients.producer(settings, compression)
        self._topics: dict[str, _Topic] = {}

    def topic_name(self, topic: str) -> str:
        """What the cluster calls one of our topics or groups."""
        return self.settings.topic_prefix + topic

    def _group_name(self, group: str) -> str:
        return self.topic_name(f"tocsin.{group}")

    def partitions_of(self, topic: str) -> list[Any]:
        """The topic's partitions, which exist once this returns."""
        return [TopicPartition(self.topic_name(topic), i) for i in range(self._topic(topic).width)]

    def topic_id(self, topic: str) -> str:
        """What tells the topic from an earlier one of its name."""
        return self._topic(topic).id

    def _topic(self, topic: str, afresh: bool = False) -> _Topic:
        before = self._topics.get(topic)
        if before and not afresh and time.monotonic() - before.checked_at < CHECK_EVERY_S:
            return before
        with self._admin.using() as admin:
            found = self._provide(admin, topic)
        now = _Topic(str(found["topic_id"]), len(found["partitions"]), time.monotonic())
        if before and before.id != now.id:
            logger.error("the topic %s was deleted, and is made anew", self.topic_name(topic))
            self._producer.close()  # it remembers the old topic
        self._topics[topic] = now
        return now

    def _despite_deletion(self, topic: str, call: Callable[[], T]) -> T:
        before = self.topic_id(topic)
        try:
            return call()
        except UnavailableError:
            if self._topic(topic, afresh=True).id == before:
                raise
        return call()

    def _provide(self, admin: Any, topic: str) -> Any:
        name, wanted = self.topic_name(topic), self.partitions if topic in PARTITIONED else 1
        found = admin.describe_topics([name])[0]
        if (width := len(found["partitions"])) >= wanted and topic in self._topics:
            return found
        # Either error means that another process has just done the same.
        with suppress(errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):
            if not width:
                copies = self.settings.replication or min(
                    len(admin.describe_cluster()["brokers"]), 3
                )
                layout = {"num_partitions": wanted, "replication_factor": copies}
                admin.create_topics({name: {**layout, "configs": _topic_options(topic, copies)}})
            elif width < wanted:
                admin.create_partitions({name: wanted})
        admin.wait_for_topics([name])
        return admin.describe_topics([name])[0]

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        self.send(topic, messages)

    def send(self, topic: str, messages: Sequence[Message]) -> list[tuple[int, int]]:
        """Publish, and return the partition and offset that each message got."""
        return self._despite_deletion(topic, lambda: self._send(self.topic_name(topic), messages))

    def _send(self, name: str, messages: Sequence[Message]) -> list[tuple[int, int]]:
        with self._producer.using() as producer:
            width = len(producer.partitions_for(name))
            futures = [
                producer.send(name, message.value, message.key, partition=message.partition % width)
                for message in messages
            ]
            producer.flush(TIMEOUT_S)
            return [(sent.partition, sent.offset) for sent in (f.get(TIMEOUT_S) for f in futures)]

    def consume(self, topic: str, group: str) -> "GroupConsumer":
        name, session_s = self._group_name(group), self.settings.session_timeout_s
        topics = [self.topic_name(topic)]
        member = Member(self.settings, name, session_s, gathers=topic == RAW, topics=topics)
        return GroupConsumer(self, topic, group, member)

    def is_held(self, topic: str, group: str) -> bool:
        return self.members(group) > 0

    def members(self, group: str) -> int:
        """How many workers are in a group, counting any that died within the session timeout."""
        name = self._group_name(group)
        with self._admin.using() as admin:
            return len(_once_coordinated(admin.describe_groups, [name])[name]["members"])

    def offsets(self, topic: str, which: Any) -> dict[int, int]:
        """For an `OffsetSpec`, or the first at or after a time in ms (-1 if there is none)."""
        return self._despite_deletion(topic, lambda: self._offsets(topic, which))

    def _offsets(self, topic: str, which: Any) -> dict[int, int]:
        wanted = dict.fromkeys(self.partitions_of(topic), which)
        with self._admin.using() as admin:
            found = admin.list_partition_offsets(wanted)
        return {where.partition: answer.offset for where, answer in found.items()}

    def end(self, topic: str) -> Offsets:
        return self.offsets(topic, OffsetSpec.LATEST)

    def committed(self, topic: str, group: str) -> Offsets:
        partitions, name = self.partitions_of(topic), self._group_name(group)
        with self._admin.using() as admin:
            found = _once_coordinated(admin.list_group_offsets, name)[name]
        done = {where.partition: found[where].offset for where in partitions if where in found}
        # Kafka forgets a group that has been away for a week; it resumes at the oldest message.
        if len(done) < len(partitions):
            return self.offsets(topic, OffsetSpec.EARLIEST) | done
        return done

    def drop_before(self, topic: str, offsets: Offsets) -> None:
        """Delete the messages before these offsets."""
        name = self.topic_name(topic)
        with self._admin.using() as admin:
            admin.delete_records({TopicPartition(name, p): at for p, at in offsets.items()})

    def close(self) -> None:
        self._producer.close()
        self._admin.close()


def _topic_options(topic: str, copies: int) -> dict[str, str]:
    options = {
        "cleanup.policy": "delete",
        "retention.ms": -1 if topic in NEVER_EXPIRING else WEEK_MS,
        "retention.bytes": -1,
        "max.message.bytes": MESSAGE_BYTES,
        "min.insync.replicas": max(copies - 1, 1),
    }
    if topic in DROPPED_ONCE_READ:  # the disk is freed a whole segment at a time
        options["segment.bytes"] = 64 * MIB
    if copies == 1:  # with no second copy, only the disk outlasts a power cut
        options["flush.messages"] = 1
    return {key: str(value) for key, value in options.items()}


def _once_coordinated(ask: Any, about: Any) -> Any:
    """A new or restarted cluster takes a moment to load its groups."""
    deadline = time.monotonic() + TIMEOUT_S / 3
    while time.monotonic() < deadline:
        with suppress(
            errors.CoordinatorNotAvailableError,
            errors.CoordinatorLoadInProgressError,
            errors.NotCoordinatorError,
        ):
            return ask(about)
        time.sleep(0.1)
    return ask(about)


class GroupConsumer:
    """One worker's share of a topic."""

    def __init__(self, log: KafkaLog, topic: str, group: str, member: Member) -> None:
        self._log, self._topic, self._group, self._member = log, topic, group, member
        self._trim_at: float | None = None
        self._topic_id = log.topic_id(topic)

    def _is_same_topic(self) -> bool:
        """If it is not, the member leaves, and joins again without the old topic's offsets."""
        before, self._topic_id = self._topic_id, self._log.topic_id(self._topic)
        if before != self._topic_id:
            self._member.close()
        return before == self._topic_id

    def poll(self, timeout_s: float, max_bytes: int) -> list[Message]:
        self._is_same_topic()
        if self._trim_at is not None and time.monotonic() >= self._trim_at:
            self._trim_at = None
            self._log.drop_before(self._topic, self._log.committed(self._topic, self._group))
        records = self._member.poll(timeout_s, max_bytes)
        return [Message(record.value or b"", record.partition, record.key) for record in records]

    def commit(self) -> None:
        if self._is_same_topic():
            self._member.commit()
        if self._topic in DROPPED_ONCE_READ and self._trim_at is None:
            self._trim_at = time.monotonic() + TRIM_EVERY_S

    def close(self) -> None:
        self._member.close()
