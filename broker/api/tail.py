"""The end of the journal, read once for all of a server's streams."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from broker.pipeline import events
from broker.pipeline.broker import Broker
from broker.store import journal
from broker.subscriptions.columns import Columns
from broker.subscriptions.messages import Events
from schemas.errors import TocsinError

logger = logging.getLogger(__name__)

POLL_S = 0.015
RETRY_S = 1.0
RECENT_BATCHES = 16
READ_BATCHES = 4


@dataclass(frozen=True, slots=True)
class Batch:
    """Events, with the columns that every stream's filter shares."""

    events: Events
    columns: Columns


class Tail:
    """Holds a few recent batches while anyone listens. A stream that lags reads the store."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._recent: deque[Batch] = deque(maxlen=RECENT_BATCHES)
        self._head = 0
        self._moved = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None
        self.listeners = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Follow the journal for as long as any stream is in here."""
        self.listeners += 1
        if self._poller is None:
            self._moved = asyncio.Event()
            self._poller = asyncio.create_task(self._poll())
        try:
            yield
        finally:
            self.listeners -= 1
            if not self.listeners and self._poller:
                self._poller.cancel()
                self._poller = None
                self._recent.clear()

    async def after(self, event_id: int, timeout_s: float) -> list[Batch]:
        """The batches that hold the next events; none if they do not come in time."""
        if event_id >= self._head:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._moved.wait()
        if event_id >= self._head:
            return []
        if self._recent and self._recent[0].events.first <= event_id + 1:
            return [batch for batch in self._recent if batch.events.last > event_id]
        return await self.read(event_id)

    async def read(self, event_id: int) -> list[Batch]:
        """The next batches, from the store."""
        found = await asyncio.to_thread(events.following, self._broker, event_id, READ_BATCHES)
        return [Batch(each, Columns(each.results)) for each in found]

    async def _poll(self) -> None:
        while True:
            try:
                self._recent.clear()
                self._move(await asyncio.to_thread(self._read_head))
                while True:
                    if batches := await self.read(self._head):
                        self._recent.extend(batches)
                        self._move(batches[-1].events.last)
                    if len(batches) < READ_BATCHES:
                        await asyncio.sleep(POLL_S)
            except TocsinError as error:
                logger.error("streams are waiting: %s", error)
                await asyncio.sleep(RETRY_S)

    def _read_head(self) -> int:
        with self._broker.database.read() as connection:
            return journal.head(connection)

    def _move(self, head: int) -> None:
        self._head = head
        self._moved.set()
        self._moved = asyncio.Event()
