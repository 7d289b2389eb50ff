"""The chore that consults remote services, each on a thread so that none holds anything up."""

import logging
import time
from collections.abc import Callable
from functools import partial
from threading import Thread
from weakref import WeakKeyDictionary

from broker.pipeline.broker import Broker
from schemas.errors import TocsinError, UnavailableError

logger = logging.getLogger(__name__)

REPORT_EVERY_S = 30.0


class _Service:
    """One request at a time, a pause between requests, and a longer one after each failure."""

    def __init__(self, broker: Broker, name: str, pause_s: float, ask: Callable[[], int]) -> None:
        self._broker, self._name, self._pause_s, self._ask = broker, name, pause_s, ask
        self._thread: Thread | None = None
        self._failures = 0
        self._failure: str | None = None
        self._not_before = self._reported = -float("inf")

    def tend(self) -> None:
        from broker.pipeline.remote import report_health

        now = time.monotonic()
        if now - self._reported > REPORT_EVERY_S:
            report_health(self._broker, self._name, self._failure)
            self._reported = now
        if now >= self._not_before and not (self._thread and self._thread.is_alive()):
            self._thread = Thread(target=self._turn, name=self._name, daemon=True)
            self._thread.start()

    def _turn(self) -> None:
        from broker.pipeline.remote import retry_s

        before, wait_s = self._failure, 0.0
        try:
            if self._ask():  # with nothing due, nothing was learnt of the service
                self._failures, self._failure = 0, None
        except Exception as error:
            unforeseen = not isinstance(error, TocsinError)
            logger.warning("%s: %s", self._name, error, exc_info=unforeseen)
            self._failures, self._failure = self._failures + 1, str(error) or repr(error)
            asked_s = error.wait_s if isinstance(error, UnavailableError) else 0
            wait_s = max(retry_s(self._failures), asked_s)
        self._not_before = time.monotonic() + max(wait_s, self._pause_s)
        if self._failure != before:
            self._reported = -float("inf")


_SERVICES: WeakKeyDictionary[Broker, list[_Service]] = WeakKeyDictionary()


def _services(broker: Broker) -> list[_Service]:
    settings = broker.settings.context
    if broker.settings.simulated or not (settings.remote or settings.backfill or settings.tns):
        return []
    from broker.pipeline import remote

    jobs: list[tuple[str, float, Callable[[], int]]] = [
        (x.name, x.pause_s, partial(remote.ask_archive, broker, x)) for x in settings.remote
    ]
    if old := settings.backfill:
        jobs.append((old.service, old.pause_s, partial(remote.backfill, broker, old)))
    if settings.tns:
        # A list that is fresh is as good as an answer, however it came.
        jobs.append(("tns", 600, lambda: remote.refresh_tns(broker) or 1))
    return [_Service(broker, *job) for job in jobs]


def consult(broker: Broker) -> bool:
    """Start the next request to each service that is ready for one."""
    if broker not in _SERVICES:
        _SERVICES[broker] = _services(broker)
    for service in _SERVICES[broker]:
        service.tend()
    return False
