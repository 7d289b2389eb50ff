"""Taking a finite run of packets through the whole pipeline, as `tocsin ingest` does."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

from broker.pipeline import memory
from broker.pipeline.broker import Broker
from broker.pipeline.intake import Receipt, take_in_batches
from broker.pipeline.reannotate import revisit_triggers
from broker.pipeline.relay import Relay
from broker.pipeline.topics import STAGES, lag
from broker.stream.log import Offsets
from schemas.alerts import Packet, Rejection
from workers.runtime.children import children
from workers.runtime.drain import drain
from workers.runtime.leader import try_leader_lock

OWN_PROCESSES_FROM = 2000
"""For fewer alerts than this, starting processes costs more than the second core saves."""
BATCHES_AHEAD = 4
"""Of each stage, which keeps the log small and every core busy until the end."""
POLL_S = 0.004


def ingest(
    broker: Broker, items: Iterable[Packet | Rejection], on_receipt: Callable[[Receipt], None]
) -> None:
    """Return once every alert is queryable, whether or not workers were running."""
    memory.keep_freed()
    with ExitStack() as stack:
        accepted, unheld, relay = 0, None, Relay(broker)
        ends = deque[list[Offsets]](maxlen=BATCHES_AHEAD)
        for receipt in take_in_batches(broker, iter(items)):
            on_receipt(receipt)
            accepted += len(receipt.accepted)
            if unheld is None and accepted >= OWN_PROCESSES_FROM:
                unheld = [
                    (group,) for topic, group in STAGES if not broker.log.is_held(topic, group)
                ]
                stack.enter_context(children(broker.home, unheld))
            if unheld:  # no server, and so no relay
                relay.step()
            if broker.settings.kafka is None:
                ends.append([broker.log.end(topic) for topic, _ in STAGES])
                if len(ends) == BATCHES_AHEAD:
                    _wait_for(broker, ends[0])
        drain(broker)
        if role := try_leader_lock(
            broker, "chores"
        ):  # no server will show new triggers to older objects
            with closing(role):
                revisit_triggers(broker, at_once=True)
            drain(broker)


def _wait_for(broker: Broker, ends: list[Offsets]) -> None:
    """Return once each stage that has a worker has come this far."""
    for (topic, group), end in zip(STAGES, ends, strict=True):
        while lag(broker.log, topic, group, end) and broker.log.is_held(topic, group):
            time.sleep(POLL_S)
