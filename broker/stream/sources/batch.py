"""Cutting a run of packets into batches."""

from collections.abc import Iterator

from broker.stream.sources.source import Items
from schemas.alerts import Packet, Rejection

BATCH_PACKETS = 1000
BATCH_BYTES = 64_000_000


def next_batch(items: Iterator[Packet | Rejection]) -> Items:
    """The next items, bounded in count and size; none at the end."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len((item if isinstance(item, Packet) else item.packet).data)
        if len(batch) == BATCH_PACKETS or size >= BATCH_BYTES:
            break
    return batch
