"""Keeping a server's default queue ready, so that no request has to weigh every object."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from broker.pipeline.broker import Broker
from broker.pipeline.followup.queue import queue
from schemas.errors import TocsinError
from schemas.followup import QueueQuery

logger = logging.getLogger(__name__)

REST_S = 2.0
LONGEST_REST_S = 60.0
CPU_SHARE = 0.03
"""Of one core: however fast alerts come, the pipeline keeps the rest."""


@contextmanager
def kept_warm(broker: Broker) -> Iterator[None]:
    """Rank the default queue now and then, in a thread."""
    stop = threading.Event()

    def run() -> None:
        rest = REST_S
        while not stop.wait(rest):
            started = time.thread_time()
            try:
                queue(broker, QueueQuery(limit=100))
            except TocsinError as error:
                logger.warning("the follow-up queue cannot be ranked: %s", error)
                rest = LONGEST_REST_S
            else:
                spent = time.thread_time() - started
                rest = min(max(spent / CPU_SHARE, REST_S), LONGEST_REST_S)

    thread = threading.Thread(target=run, name="followup", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(REST_S)
