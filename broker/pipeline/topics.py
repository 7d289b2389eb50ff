"""What the internal topics carry, and which partition gets it."""

import time
import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from broker.stream.log import ALERTS, ANNOTATED, Message, Offsets, TopicLog
from schemas import wire
from schemas.alerts import ALERT_RECORD, POINT, AlertBatch

CONTEXT_GROUP = "context"
CLASSIFIER_GROUP = "classifier"
STAGES = ((ALERTS, CONTEXT_GROUP), (ANNOTATED, CLASSIFIER_GROUP))
"""In order, each topic and the group that reads it, which is also the name of its worker."""

LOCAL_MESSAGE_BYTES = 24_000_000
"""Enough for a whole batch, which then need not be cut up and joined again."""
REMOTE_MESSAGE_BYTES = 800_000
"""Under Kafka's default limit of 1 MiB, with room for the headers."""
IDS_PER_MESSAGE = 1000


def _partitions(log: TopicLog, keys: Iterable[str]) -> list[int]:
    return [zlib.crc32(key.encode()) % log.partitions for key in keys]


def publish_alerts(log: TopicLog, alerts: AlertBatch, *, redoable: bool = False) -> None:
    """Hand alerts to the context workers; those of one source all go to the same worker."""
    partitions = np.array(_partitions(log, (header.source_id for header in alerts.headers)))
    sizes = alerts.points.counts * POINT.itemsize + 3 * ALERT_RECORD.itemsize
    most, messages = REMOTE_MESSAGE_BYTES if log.is_remote else LOCAL_MESSAGE_BYTES, []
    for partition in np.unique(partitions).tolist():
        which = np.flatnonzero(partitions == partition)
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes[which]) // most)) + 1
        messages += [
            Message(
                wire.encode(alerts.take(part), compact=log.is_remote), partition, redoable=redoable
            )
            for part in np.split(which, cuts)
        ]
    if messages:
        log.publish(ALERTS, messages)


def publish_objects(log: TopicLog, object_ids: Sequence[str]) -> None:
    """Tell the classifier workers to look at these objects, which they also find by themselves."""
    shares: dict[int, list[str]] = {}
    for object_id, partition in zip(object_ids, _partitions(log, object_ids), strict=True):
        shares.setdefault(partition, []).append(object_id)
    messages = [
        Message(wire.encode(ids[start : start + IDS_PER_MESSAGE]), partition, redoable=True)
        for partition, ids in shares.items()
        for start in range(0, len(ids), IDS_PER_MESSAGE)
    ]
    if messages:
        log.publish(ANNOTATED, messages)


def lag(log: TopicLog, topic: str, group: str, target: Offsets | None = None) -> int:
    """How many offsets a group is short of a target, which by default is the topic's end."""
    ends = log.end(topic) if target is None else target
    done = log.committed(topic, group)
    return sum(max(end - done.get(partition, 0), 0) for partition, end in ends.items())


def wait_for_stages(
    log: TopicLog,
    timeout_s: float = float("inf"),
    meanwhile: Callable[[str, str, Offsets], object] = lambda *_: time.sleep(0.01),
) -> bool:
    """Whether all that is in the log now became queryable in time.

    `meanwhile` is called with the topic, group and target of whichever stage is awaited.
    """
    deadline = time.monotonic() + timeout_s
    for topic, group in STAGES:
        target = log.end(topic)
        while lag(log, topic, group, target):
            if time.monotonic() > deadline:
                return False
            meanwhile(topic, group, target)
    return True
