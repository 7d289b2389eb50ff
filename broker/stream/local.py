"""The embedded topic log: one SQLite file, one partition, and one member to a group."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from broker.stream.locks import lock, try_lock
from broker.stream.log import ALERTS, ANNOTATED, RAW, Message, Offsets
from broker.stream.spool import Spool
from broker.stream.wakeups import Waiter, wake
from schemas.errors import UnavailableError

logger = logging.getLogger(__name__)

DROPPED_ONCE_READ = frozenset({RAW, ALERTS, ANNOTATED})
SPOOLED_FROM_BYTES = 100_000
"""A `redoable` message of this size goes in a file of its own."""

SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = OFF;
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS messages_by_topic ON messages (topic, position);
CREATE TABLE IF NOT EXISTS offsets (
    topic TEXT, consumer TEXT, position INTEGER NOT NULL, PRIMARY KEY (topic, consumer));
"""


class LocalLog:
    """A `TopicLog` for the processes of one home."""

    partitions = 1
    is_remote = False

    def __init__(self, home: Path) -> None:
        self._home, self.spool = home, Spool(home / "log")
        self._path = home / "log.sqlite"
        self._mutex = threading.Lock()
        self._durable: bool | None = None
        self._connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        # Switching a new file to WAL fails at once, not after the timeout, if two try together.
        with lock(home / "locks" / "log"), self.transaction() as connection:
            connection.executescript(SCHEMA)

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """The connection, for one thread at a time.

        What is not `durable` reaches the disk with the next transaction that is.
        """
        try:
            with self._mutex, self._connection:
                if durable != self._durable:
                    self._connection.execute(f"PRAGMA synchronous = {2 if durable else 1}")
                    self._durable = durable
                yield self._connection
        except (sqlite3.OperationalError, OSError) as error:
            raise UnavailableError(f"cannot use the topic log {self._path}: {error}") from error

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        durable = not all(message.redoable for message in messages)
        with self.transaction(durable=durable) as connection:
            spooled = {}
            for message in messages:
                apart = message.redoable and len(message.value) >= SPOOLED_FROM_BYTES
                row = topic, self.spool.reference(message.value) if apart else message.value
                added = connection.execute("INSERT INTO messages (topic, value) VALUES (?, ?)", row)
                if apart:
                    spooled[added.lastrowid or 0] = message.value
            self.spool.write(topic, spooled)
        wake(self._home, topic)

    def consume(self, topic: str, group: str) -> "LocalConsumer | None":
        held = try_lock(self._home / "locks" / f"{topic}.{group}")
        return LocalConsumer(self, topic, group, held, Waiter(self._home, topic)) if held else None

    def is_held(self, topic: str, group: str) -> bool:
        if held := try_lock(self._home / "locks" / f"{topic}.{group}"):
            held.close()
        return held is None

    def end(self, topic: str) -> Offsets:
        return self._offset("SELECT max(position) + 1 FROM messages WHERE topic = ?", topic)

    def committed(self, topic: str, group: str) -> Offsets:
        query = "SELECT max(position) FROM offsets WHERE topic = ? AND consumer = ?"
        return self._offset(query, topic, group)

    def _offset(self, query: str, *parameters: str) -> Offsets:
        with self.transaction() as connection:
            return {0: connection.execute(query, parameters).fetchone()[0] or 0}

    def close(self) -> None:
        self._connection.close()


class LocalConsumer:
    """The one member of its group, for as long as it holds the lock."""

    def __init__(
        self, log: LocalLog, topic: str, group: str, held: BinaryIO, waiter: Waiter
    ) -> None:
        self._waiter = waiter
        self._log, self._topic, self._group, self._lock = log, topic, group, held
        self._next = log.committed(topic, group)[0]

    def poll(self, timeout_s: float, max_bytes: int) -> list[Message]:
        deadline = time.monotonic() + timeout_s
        while not (messages := self._fetch(max_bytes)):
            if (left_s := deadline - time.monotonic()) <= 0 or not self._waiter.wait(left_s):
                break
        return messages

    def _fetch(self, max_bytes: int) -> list[Message]:
        messages = []
        with self._log.transaction() as connection:
            rows = connection.execute(
                "SELECT position, value FROM messages WHERE topic = ? AND position >= ?"
                " ORDER BY position",
                (self._topic, self._next),
            )
            following = self._next
            for position, held in rows:
                messages.append(self._message(position, held))
                following = position + 1
                max_bytes -= len(messages[-1].value)
                if max_bytes <= 0:
                    break
            rows.close()
        self._next = following
        return messages

    def _message(self, position: int, held: bytes | str) -> Message:
        if isinstance(held, bytes):
            return Message(held)
        if (value := self._log.spool.read(self._topic, position, held)) is None:
            logger.warning("a message of %s never reached the disk; it is redone", self._topic)
        return Message(value or b"", redoable=True)

    def commit(self) -> None:
        with self._log.transaction() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO offsets VALUES (?, ?, ?)",
                (self._topic, self._group, self._next),
            )
            if self._topic in DROPPED_ONCE_READ:
                connection.execute(
                    "DELETE FROM messages WHERE topic = ? AND position < ?",
                    (self._topic, self._next),
                )
                self._log.spool.drop(self._topic, self._next)

    def close(self) -> None:
        self._waiter.close()
        self._lock.close()
