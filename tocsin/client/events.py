"""The live stream as an iterator, which picks up where it left off whenever it is cut."""

import json
import logging
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, Literal, Self

import httpx

from tocsin.client.connection import BrokerError, Connection
from tocsin.client.records import Message

log = logging.getLogger("tocsin.client")

TIMEOUT = httpx.Timeout(35, connect=10)
"""The broker speaks every ten seconds, so a connection that is silent for longer is dead."""
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 10.0

Start = int | Literal["earliest"] | None


def blocks(chunks: Iterable[bytes]) -> Iterator[dict[str, str]]:
    """The fields of each whole server-sent event.

    Lines are split as bytes, since text has line breaks of its own that JSON does not escape.
    """
    unfinished, fields = b"", dict[str, str]()
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            name, colon, value = line.decode().removesuffix("\r").partition(":")
            if name:
                fields[name] = value.removeprefix(" ")
            elif not colon and fields:
                yield fields
                fields = {}


class Stream(Iterator[Message]):
    """Messages in order, each once. It is listening from the moment that it is made."""

    def __init__(
        self, connection: Connection, query: Mapping[str, Any], after: Start, limit: int | None
    ) -> None:
        self.after = after
        """Pass this as `after` to go on from here in a later run."""
        self._connection, self._query, self._left = connection, query, limit
        self._events = self._follow()
        next(self._events, None)

    def __next__(self) -> Message:
        if self._left == 0:
            self.close()
        message = next(filter(None, self._events))
        if self._left is not None:
            self._left -= 1
        return message

    def _follow(self) -> Generator[Message | None, None, None]:
        """None once the starting point is known, then the messages."""
        started, pause = False, FIRST_PAUSE_S
        while True:
            query = {**self._query, "after": self.after}
            try:
                with self._connection.open("GET", "stream", query, timeout=TIMEOUT) as reply:
                    for block in blocks(reply.iter_bytes()):
                        pause = FIRST_PAUSE_S
                        if not started and "data" in block:
                            yield None
                        started = True
                        if "id" in block:
                            self.after = int(block["id"])
                        if block.get("event") == "end":
                            return
                        yield json.loads(block["data"]) if "data" in block else None
                if not started:
                    raise BrokerError(f"{self._connection.url} sent no stream", "unexpected_reply")
            except BrokerError as error:
                if not (started and error.passing):
                    raise
                if pause == FIRST_PAUSE_S:
                    log.warning("the stream was cut; reconnecting until it is back: %s", error)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_S)

    def close(self) -> None:
        """Stop listening."""
        self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
