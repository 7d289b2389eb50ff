"""Topics on a publisher's Kafka cluster."""

import re
import secrets
import time
from contextlib import closing, suppress
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Any

from kafka import TopicPartition

from broker.formats.avro.framing import CONTAINER_MAGIC
from broker.formats.avro.writing import container, container_header
from broker.stream.kafka import clients
from broker.stream.kafka.group import Member
from broker.stream.sources.settings import Babamul, Fink, FinkTransfer, Gcn, KafkaFeed, Ztf
from broker.stream.sources.source import Items, Source, SourceEnvironment, State
from schemas.alerts import Packet
from schemas.errors import UnavailableError

BATCH_BYTES = 32_000_000
SESSION_S = 30
HEARTBEAT_TOPIC = "gcn.heartbeat"
TEST_HEADER = "_test"
"""Hopskotch's mark for a trial message, whose content may look like any real alert's."""
LOSS_SHOWN_S = 86_400
SCHEMA_SUFFIX = "_schema"
SCHEMA_WAIT_S = 20
NIGHTS_DROPPED_AT_ONCE = 5
NIGHT = re.compile(r"_(20\d{6})(_|$)")


def open_source(settings: KafkaFeed, around: SourceEnvironment) -> Source:
    """Join the source's consumer group."""
    if isinstance(settings, Fink) and settings.password is None:  # most accounts have none
        settings = settings.model_copy(update={"username": None})
    for who, secret in (("username", "password"), ("client_id", "client_secret")):
        if getattr(settings, who) and getattr(settings, secret) is None:
            variable = f"TOCSIN_SOURCES__{around.name}__{secret}".upper()
            raise UnavailableError(f"it has no {secret}: set {variable} for the ingest worker")
    # Everyone who reads a public cluster shares its group names, and would split the stream.
    ours = f"{settings.username or 'tocsin'}-{secrets.token_hex(6)}"
    group = settings.group or around.bookmarks.setdefault(f"group of {settings.username}", ours)
    if isinstance(settings, Babamul) and not group.startswith(f"{settings.username}-"):
        group = f"{settings.username}-{group}"  # it lets an account into no other
    return _Feed(settings, group)


class _Feed:
    def __init__(self, settings: KafkaFeed, group: str) -> None:
        self._settings, self._group = settings, group
        self._member: Member = self._join()
        self._headers: dict[str, bytes] = {}
        self._lost, self._lost_until = 0, -float("inf")

    def _join(self) -> Member:
        pattern = "|".join(map(translate, self._settings.topics))
        self._expired = _old_nights(self._settings, self._listed())
        unwanted = [re.escape(topic) for topic in self._expired]
        if isinstance(self._settings, Fink):
            unwanted.append(f".*{SCHEMA_SUFFIX}")
        if unwanted:
            pattern = f"(?!(?:{'|'.join(unwanted)})$)(?:{pattern})"
        return Member(self._settings, self._group, SESSION_S, gathers=True, pattern=pattern)

    def _listed(self) -> set[str]:
        if not isinstance(self._settings, Ztf):
            return set()
        with closing(clients.consumer(self._settings)) as client, client.using() as consumer:
            return set(consumer.topics())

    def _follows_too_many_nights(self) -> bool:
        """Nights come one by one, and the oldest are let go together."""
        settings = self._settings
        old = _old_nights(settings, self._member.topics()) if isinstance(settings, Ztf) else []
        return len(old) >= NIGHTS_DROPPED_AT_ONCE

    def _whole(self, record: Any) -> bytes:
        """A packet that can be read by itself. Fink sends bare Avro, and its schema apart."""
        value: bytes = record.value
        if value.startswith(CONTAINER_MAGIC):
            return value
        header = _header_of(record.key) or self._headers.get(record.topic)
        transfer = isinstance(self._settings, FinkTransfer) or "ftransfer_" in record.topic
        if header is None and transfer:
            header = self._headers[record.topic] = _transfer_header(self._settings, record.topic)
        return value if header is None else container(header, value)

    def poll(self, timeout_s: float) -> Items:
        if self._follows_too_many_nights():
            self._member.close()
            self._member = self._join()
        records = self._member.poll(timeout_s, BATCH_BYTES)
        if lost := self._member.expired_before(records):
            self._lost += lost
            self._lost_until = time.monotonic() + LOSS_SHOWN_S
        if tokens := self._member.client.login.tokens:
            # GCN disables credentials that go unused, however long a connection has lasted.
            with suppress(UnavailableError):
                tokens.token()
        return [
            Packet(self._whole(record), f"{record.topic}[{record.partition}]@{record.offset}")
            for record in records
            if _is_packet(record)
        ]

    def ack(self) -> None:
        self._member.commit()

    def state(self) -> State:
        found, address = self._member.topics(), self._settings.address
        unknown = [p for p in self._settings.topics if not any(fnmatchcase(t, p) for t in found)]
        names, reading = ", ".join(unknown), f"reading {len(found)} topic{'s' * (len(found) > 1)}"
        if time.monotonic() < self._lost_until:
            return State(False, f"{address} dropped {self._lost} messages before they were read")
        if self._expired:
            reading += f", but none of {len(self._expired)} older nights,"
        if not unknown:
            return State(True, f"{reading} at {address}")
        if found and isinstance(self._settings, Gcn):  # it lists no topic without recent notices
            return State(True, f"{reading} at {address}; {names} is quiet or mistyped")
        return State(False, f"{address} has no topic {names} that this login may read")

    def close(self) -> None:
        self._member.close()


def _old_nights(settings: KafkaFeed, topics: set[str]) -> list[str]:
    """The topics of all but ZTF's newest nights, apart from any that the settings name in full.

    Following every expired night would starve the live one.
    """
    if not isinstance(settings, Ztf):
        return []
    dates = {
        topic: found[1]
        for topic in topics - set(settings.topics)
        if (found := NIGHT.search(topic)) and any(fnmatchcase(topic, p) for p in settings.topics)
    }
    newest = sorted(set(dates.values()))[-settings.nights :]
    return sorted(topic for topic, date in dates.items() if date not in newest)


def _is_packet(record: Any) -> bool:
    trial = any(name == TEST_HEADER for name, _ in record.headers)
    return record.value is not None and record.topic != HEARTBEAT_TOPIC and not trial


@lru_cache(maxsize=16)
def _header_of(key: bytes | None) -> bytes | None:
    """How a container begins, if this key is a schema."""
    if not key or not re.match(rb'\s*\{.*"fields"\s*:', key, re.DOTALL):
        return None
    return container_header(key)


def _transfer_header(settings: KafkaFeed, topic: str) -> bytes:
    """Data Transfer gives a topic's schema once, as the key of a message on another topic."""
    name, deadline = f"{topic}{SCHEMA_SUFFIX}", time.monotonic() + SCHEMA_WAIT_S
    with closing(clients.consumer(settings)) as client, client.using() as consumer:
        if name in consumer.topics():
            consumer.assign([TopicPartition(name, n) for n in consumer.partitions_for_topic(name)])
            consumer.seek_to_beginning()
            while time.monotonic() < deadline:
                for records in consumer.poll(500).values():
                    if header := _header_of(records[0].key):
                        return header
    raise UnavailableError(f"{settings.address} has no schema for {topic} on the topic {name}")
