"""The ingest worker: from `tocsin.raw` to `tocsin.alerts`."""

from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.stream.log import RAW, Message
from schemas.alerts import Packet
from workers.loop import Stage, TopicStage

BATCH_BYTES = 32_000_000


def open_stage(broker: Broker) -> Stage | None:
    """Join the ingest workers."""

    def handle(messages: list[Message]) -> None:
        take_in(broker, [Packet(message.value, RAW) for message in messages])

    consumer = broker.log.consume(RAW, "ingest")
    return TopicStage(consumer, handle, BATCH_BYTES) if consumer else None
