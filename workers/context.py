"""The context worker: from `tocsin.alerts` to `tocsin.annotated`."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from broker.pipeline import rejects
from broker.pipeline.associate import link
from broker.pipeline.broker import Broker
from broker.pipeline.topics import CONTEXT_GROUP
from broker.stream.log import ALERTS, Message
from schemas.alerts import AlertBatch
from workers.runtime.loop import Stage, TopicStage, isolating
from workers.runtime.poison import decoded
from workers.runtime.probe import probe

BATCH_BYTES = 12_000_000
"""On Kafka, where points are compressed, they come to about three times this."""
BATCH_ALERTS = 2000


def open_stage(broker: Broker) -> Stage | None:
    """Join the context workers."""
    _ = broker.archives  # a catalogue that will not load is no alert's fault
    consumer = broker.log.consume(ALERTS, CONTEXT_GROUP)
    return TopicStage(consumer, partial(_handle, broker), BATCH_BYTES) if consumer else None


def _handle(broker: Broker, messages: list[Message]) -> None:
    check = partial(probe, broker, "context")
    alerts = AlertBatch.concatenate(decoded(broker, ALERTS, messages, AlertBatch, check))

    def attempt(which: Sequence[int]) -> None:
        link(broker, alerts.take(np.array(which)))

    def give_up(i: int, error: Exception) -> None:
        rejects.keep_alerts(broker, [alerts.headers[i].id], f"the context stage failed: {error!r}")

    for start in range(0, len(alerts), BATCH_ALERTS):
        isolating(range(len(alerts))[start : start + BATCH_ALERTS], attempt, give_up, check)
