"""The packet archive on Kafka."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import count

from kafka import OffsetSpec, TopicPartition, errors

from broker.stream.checksums import GONE, sealed, verified
from broker.stream.kafka import clients
from broker.stream.kafka.log import PACKETS, KafkaLog
from broker.stream.kafka.settings import KafkaSettings
from broker.stream.log import Message
from schemas.errors import ConflictError, InvalidInputError, NotFoundError

CHUNK_BYTES = 1_000_000
TWO_CONNECTIONS_FROM = 8
BLANKS_AT_ONCE = 10_000


class KafkaArchive:
    """A `PacketArchive` that lays packets end to end, and cuts them into messages.

    A message costs the client far more than its bytes do, and a packet may be larger than any
    message. A reference lists a packet's pieces, each as `PARTITION:OFFSET:START:LENGTH`.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        # LZ4 halves Rubin's packets, which the cluster keeps.
        self.log, self._second = KafkaLog(settings, "lz4"), KafkaLog(settings, "lz4")
        # A broker sends the first message whole, whatever the limit; we want no more than that.
        self._reader = clients.consumer(
            settings, auto_offset_reset="none", max_partition_fetch_bytes=1, fetch_max_wait_ms=0
        )
        self._mutex = threading.Lock()
        self._last: tuple[tuple[int, int], bytes] = (-1, -1), b""
        self._turn = count(random.randrange(settings.partitions))

    def append(self, packets: Sequence[bytes]) -> list[str]:
        chunks: list[list[bytes]] = [[]]
        pieces: list[list[tuple[int, int, int]]] = []
        filled = 0
        for packet in packets:
            pieces.append([])
            for start in range(0, len(packet) or 1, CHUNK_BYTES):
                piece = packet[start : start + CHUNK_BYTES]
                if filled + len(piece) > CHUNK_BYTES:
                    chunks.append([])
                    filled = 0
                pieces[-1].append((len(chunks) - 1, filled, len(piece)))
                chunks[-1].append(piece)
                filled += len(piece)
        messages = [Message(b"".join(chunk), next(self._turn)) for chunk in chunks if chunk]
        places = [f"{partition}:{at}" for partition, at in self._send(messages)]
        return [
            sealed(" ".join(f"{places[i]}:{at}:{size}" for i, at, size in own), packet)
            for own, packet in zip(pieces, packets, strict=True)
        ]

    def _send(self, messages: list[Message]) -> list[tuple[int, int]]:
        """A broker serves a connection's requests one at a time, so many messages take two."""
        if len(messages) < TWO_CONNECTIONS_FROM:
            return self.log.send(PACKETS, messages)
        half = len(messages) // 2
        with ThreadPoolExecutor(1) as pool:
            later = pool.submit(self._second.send, PACKETS, messages[half:])
            return self.log.send(PACKETS, messages[:half]) + later.result()

    def read(self, reference: str) -> bytes:
        try:
            return verified(reference, self._gather)
        except NotFoundError:  # the message in hand may be from before the topic was made anew
            self._last = (-1, -1), b""
            return verified(reference, self._gather)

    def _gather(self, place: str) -> bytes:
        pieces = [map(int, piece.split(":")) for piece in place.split()]
        return b"".join(
            self.chunk(partition, offset)[start : start + size]
            for partition, offset, start, size in pieces
        )

    def chunk(self, partition: int, offset: int) -> bytes:
        """One message of the archive's topic."""
        with self._mutex:
            if self._last[0] != (partition, offset):
                self._last = (partition, offset), self._fetch(partition, offset)
            return self._last[1]

    def _fetch(self, partition: int, offset: int) -> bytes:
        if offset >= self.log.end(PACKETS).get(partition, 0):  # the topic has been deleted
            raise NotFoundError(GONE)
        where = TopicPartition(self.log.topic_name(PACKETS), partition)
        deadline = time.monotonic() + clients.TIMEOUT_S
        with self._reader.using() as consumer:
            consumer.assign([where])
            consumer.seek(where, offset)
            try:
                while time.monotonic() < deadline:
                    for record in consumer.poll(1000, 1).get(where, ()):
                        return bytes(record.value)
            except errors.OffsetOutOfRangeError:
                raise NotFoundError(GONE) from None
            raise errors.KafkaTimeoutError("no answer to a read")

    def chunks(self) -> Iterator[tuple[int, int, bytes]]:
        """The partition, offset and bytes of every message that is kept now.

        A partition that is dropped whole gives an empty message in the place of its last.
        """
        ends = self.log.end(PACKETS)
        for partition, first in sorted(self.log.offsets(PACKETS, OffsetSpec.EARLIEST).items()):
            if 0 < first == ends[partition]:
                yield partition, first - 1, b""
            for offset in range(first, ends[partition]):
                yield partition, offset, self.chunk(partition, offset)

    def restore(self, chunks: Sequence[tuple[int, int, Callable[[], bytes]]]) -> None:
        """Fill an empty topic with what `chunks` gave, each at the place that references name."""
        if any(self.log.end(PACKETS).values()):
            topic = self.log.topic_name(PACKETS)
            raise ConflictError(
                f"the topic {topic} is in use; delete it, or set a new topic_prefix"
            )
        width = len(self.log.partitions_of(PACKETS))
        if (needed := max((partition + 1 for partition, _, _ in chunks), default=0)) > width:
            raise InvalidInputError(f"the backup needs kafka.partitions = {needed}", "partitions")
        firsts: dict[int, int] = {}
        for partition, offset, read in chunks:
            if partition not in firsts:  # stand-ins for what a retention had dropped
                firsts[partition] = offset
                for start in range(0, offset, BLANKS_AT_ONCE):
                    blanks = [Message(b"", partition)] * min(offset - start, BLANKS_AT_ONCE)
                    self.log.send(PACKETS, blanks)
            value = read()
            if self.log.send(PACKETS, [Message(value, partition)]) != [(partition, offset)]:
                raise ConflictError("packets came in during the restore; stop the workers first")
            if not value and offset == firsts[partition]:
                firsts[partition] += 1
        if firsts:
            self.log.drop_before(PACKETS, firsts)

    def drop_before(self, cutoff: datetime, topic: str = PACKETS) -> None:
        """Drop older packets, from the archive or from another topic that quotes them."""
        self._last = (-1, -1), b""
        ends = self.log.end(topic)
        kept = self.log.offsets(topic, round(cutoff.timestamp() * 1000))
        self.log.drop_before(topic, {p: ends[p] if at < 0 else at for p, at in kept.items()})

    def close(self) -> None:
        self._reader.close()
        self._second.close()
        self.log.close()
