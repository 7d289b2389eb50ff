"""Keeping a server's default queue ready, so that no request has to score every object."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from broker.pipeline import memory
from broker.pipeline.broker import Broker
from broker.services.followup.queue import queue
from broker.store.queue import newest_revision
from broker.store.results import is_behind
from schemas.errors import TocsinError
from schemas.followup import QueueQuery

logger = logging.getLogger(__name__)

REST_S = 2.0
LONGEST_REST_S = 60.0
CPU_SHARE = 0.05
"""Of one core: however fast alerts come, the pipeline keeps the rest."""


def _keep_warm(broker: Broker, stop: threading.Event) -> None:
    rest, ranked, ranked_at = REST_S, None, time.monotonic()
    while not stop.wait(rest):
        started = time.process_time()  # a large ranking has more threads than this one
        try:
            with broker.database.read() as connection:
                # A burst goes first, but not for ever.
                if is_behind(connection) and time.monotonic() < ranked_at + LONGEST_REST_S:
                    continue
                state = newest_revision(connection), time.monotonic() // LONGEST_REST_S
            if state[0] and state != ranked:
                ranked, ranked_at = state, time.monotonic()
                queue(broker, QueueQuery(limit=100))
                memory.release_freed()
        except TocsinError as error:
            logger.warning("the follow-up queue cannot be ranked: %s", error)
            rest = LONGEST_REST_S
        else:
            rest = min(max((time.process_time() - started) / CPU_SHARE, REST_S), LONGEST_REST_S)


@contextmanager
def kept_warm(broker: Broker) -> Iterator[None]:
    """Rank the default queue in a thread, as objects change and as the nights go by."""
    stop = threading.Event()
    thread = threading.Thread(target=_keep_warm, args=(broker, stop), name="followup", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(REST_S)
