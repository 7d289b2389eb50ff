"""What the stages need of a topic log. The local log and Kafka both provide it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

RAW = "tocsin.raw"
"""Packets that other programs hand to the ingest workers, one to a message."""
ALERTS = "tocsin.alerts"
ANNOTATED = "tocsin.annotated"
CLASSIFIED = "tocsin.classified"
REJECTED = "tocsin.rejected"

Offsets = Mapping[int, int]
"""For each partition, the offset of the next message."""


@dataclass(frozen=True, slots=True)
class Message:
    """One value on a topic. On the internal topics it holds a batch."""

    value: bytes
    partition: int = 0
    key: bytes | None = None
    """For outside readers of a Kafka topic."""
    redoable: bool = False
    """Its loss in a power cut would be found and made good, so it need not wait for the disk.
    One that was lost may be delivered empty."""


class Consumer(Protocol):
    """One member of a group that shares a topic. Delivery is at least once."""

    def poll(self, timeout_s: float, max_bytes: int) -> list[Message]:
        """The next messages: about `max_bytes` of them at most, or none after the timeout."""

    def commit(self) -> None:
        """Record that everything polled so far has been dealt with."""

    def close(self) -> None:
        """Leave the group; what was polled but not committed is delivered again."""


class TopicLog(Protocol):
    """Durable, ordered topics. Calls raise `UnavailableError` while the log cannot serve."""

    partitions: int
    is_remote: bool
    """Messages cross a network, so each byte costs more."""

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        """Append messages, and return once those that are not `redoable` are durable."""

    def consume(self, topic: str, group: str) -> Consumer | None:
        """Join a group where it left off; None if the group has no room for another member."""

    def is_held(self, topic: str, group: str) -> bool:
        """Whether some worker is consuming the topic for this group now."""

    def end(self, topic: str) -> Offsets:
        """Where the next message of each partition will go."""

    def committed(self, topic: str, group: str) -> Offsets:
        """How far a group has come; a partition it has not read may be left out."""

    def close(self) -> None:
        """Release files and connections."""


class PacketArchive(Protocol):
    """Original packets, written once. All else refers to them."""

    def append(self, packets: Sequence[bytes]) -> list[str]:
        """Keep packets durably, and return a reference to each."""

    def read(self, reference: str) -> bytes:
        """A packet's bytes; `NotFoundError` once a retention has dropped it."""

    def close(self) -> None:
        """Release files and connections."""
