"""Taking a finite run of packets through the whole pipeline, as `tocsin ingest` does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from broker.pipeline.broker import Broker
from broker.pipeline.intake import Receipt, take_in
from broker.pipeline.relay import Relay
from broker.pipeline.topics import STAGES
from schemas.alerts import Packet, Rejection
from workers.processes import children
from workers.settle import settle

BATCH_PACKETS = 1000
BATCH_BYTES = 64_000_000
OWN_PROCESSES_FROM = 2000
"""For fewer alerts than this, starting processes costs more than the second core saves."""


def batches(items: Iterable[Packet | Rejection]) -> Iterator[list[Packet | Rejection]]:
    """The items in batches of bounded count and size."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len((item if isinstance(item, Packet) else item.packet).data)
        if len(batch) == BATCH_PACKETS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def ingest(
    broker: Broker, items: Iterable[Packet | Rejection], on_receipt: Callable[[Receipt], None]
) -> None:
    """Return once every alert is queryable, whether or not workers were running."""
    with ExitStack() as stack:
        accepted, unheld, relay = 0, None, Relay(broker)
        for batch in batches(items):
            receipt = take_in(broker, batch)
            on_receipt(receipt)
            accepted += len(receipt.accepted)
            if unheld is None and accepted >= OWN_PROCESSES_FROM:
                unheld = [
                    (group,) for topic, group in STAGES if not broker.log.is_held(topic, group)
                ]
                stack.enter_context(children(broker.home, unheld))
            if unheld:  # no server, and so no relay
                relay.step()
        settle(broker)
