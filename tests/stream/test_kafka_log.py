import random
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from kafka import KafkaAdminClient, OffsetSpec
from kafka.admin import ConfigResource

from broker.stream.kafka import clients, group
from broker.stream.kafka import log as kafka_module
from broker.stream.kafka.archive import CHUNK_BYTES, TWO_CONNECTIONS_FROM, KafkaArchive
from broker.stream.kafka.log import KafkaLog
from broker.stream.log import ALERTS, CLASSIFIED, REJECTED, Message
from schemas.errors import NotFoundError, TooLargeError, UnavailableError
from tests.stream.cluster import eventually, free_port, kafka, settings


@pytest.fixture
def log():
    with closing(KafkaLog(settings())) as opened:
        yield opened


def read(consumer, count):
    values = []
    eventually(
        lambda: values.extend(m.value for m in consumer.poll(0.2, 1 << 20)) or len(values) >= count
    )
    return sorted(values)


def test_a_group_resumes_after_what_it_committed(log):
    log.publish(ALERTS, [Message(b"a", 0), Message(b"b", 1)])
    assert (log.committed(ALERTS, "g"), log.end(ALERTS)) == ({0: 0, 1: 0}, {0: 1, 1: 1})
    assert not log.is_held(ALERTS, "g")
    with closing(log.consume(ALERTS, "g")) as consumer:
        assert read(consumer, 2) == [b"a", b"b"]
        assert log.is_held(ALERTS, "g")
        consumer.commit()
        log.publish(ALERTS, [Message(b"not committed", 1)])
        assert read(consumer, 1) == [b"not committed"]
    assert not log.is_held(ALERTS, "g")
    assert log.committed(ALERTS, "g") == {0: 1, 1: 1}
    with closing(log.consume(ALERTS, "g")) as consumer:
        assert read(consumer, 1) == [b"not committed"]


def test_a_commit_that_a_rebalance_refuses_is_made_up_for(log):
    log.publish(ALERTS, [Message(b"a", 0), Message(b"b", 1)])
    with closing(log.consume(ALERTS, "g")) as first, closing(log.consume(ALERTS, "g")) as second:
        read(first, 2)
        second.poll(0.1, 1 << 20)
        first.commit()

        def caught_up():
            for consumer in (first, second):
                if consumer.poll(0.2, 1 << 20):
                    consumer.commit()
            return log.committed(ALERTS, "g") == log.end(ALERTS)

        eventually(caught_up)


def test_a_batch_that_outlasts_its_membership_is_delivered_again(log, monkeypatch):
    monkeypatch.setattr(group, "LONGEST_BATCH_S", 3)
    log.publish(ALERTS, [Message(b"slow", 0)])
    with closing(log.consume(ALERTS, "g")) as consumer:
        read(consumer, 1)
        eventually(lambda: not log.is_held(ALERTS, "g"))
        consumer.commit()
        assert log.committed(ALERTS, "g")[0] == 0
        assert read(consumer, 1) == [b"slow"]
        consumer.commit()
        assert log.committed(ALERTS, "g")[0] == 1


def test_a_producer_closes_without_what_a_failed_call_left(log):
    (where, _), before = log.partitions_of(ALERTS), set(threading.enumerate())
    client = clients.producer(log.settings)
    with client.using() as producer:
        unsent = producer.send(where.topic, b"left", partition=where.partition)
    client.close()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert unsent.is_done


def test_only_what_was_committed_is_dropped(log, monkeypatch):
    monkeypatch.setattr(kafka_module, "TRIM_EVERY_S", 0)
    log.publish(ALERTS, [Message(b"read", 0)])
    with closing(log.consume(ALERTS, "g")) as consumer:
        read(consumer, 1)
        consumer.commit()
        log.publish(ALERTS, [Message(b"unread", 0)])
        read(consumer, 1)
    assert (log.offsets(ALERTS, OffsetSpec.EARLIEST)[0], log.end(ALERTS)[0]) == (1, 2)
    assert log.committed(ALERTS, "a group that Kafka has forgotten") == {0: 1, 1: 0}


@pytest.mark.parametrize(("topic", "kept_ms"), [(ALERTS, -1), (REJECTED, -1), (CLASSIFIED, 6048e5)])
def test_only_topics_for_outside_readers_expire(log, topic, kept_ms):
    log.publish(topic, [Message(b"x")])
    name = log.topic_name(topic)
    with closing(KafkaAdminClient(bootstrap_servers=kafka())) as admin:
        found = admin.describe_configs([ConfigResource("TOPIC", name)])["topic"][name]
    assert int(found["retention.ms"]["value"]) == kept_ms


def test_more_partitions_in_the_settings_widen_a_topic(log):
    log.publish(ALERTS, [Message(b"x")])
    with closing(KafkaLog(log.settings.model_copy(update={"partitions": 3}))) as wider:
        assert len(wider.partitions_of(ALERTS)) == 3


def test_a_message_may_hold_a_sky_map_but_not_anything(log):
    large = random.Random(0).randbytes(6_000_000)
    log.publish(ALERTS, [Message(large)])
    with closing(log.consume(ALERTS, "g")) as consumer:
        assert read(consumer, 1) == [large]
    with pytest.raises(TooLargeError):
        log.publish(ALERTS, [Message(bytes(60_000_000))])


@pytest.mark.parametrize("copies", [1, TWO_CONNECTIONS_FROM])
def test_the_archive_returns_packets_of_any_size_until_they_are_dropped(copies):
    sizes = [0, 1, 70_000, CHUNK_BYTES - 5, 9, CHUNK_BYTES, 2 * CHUNK_BYTES + 3, 0]
    packets = [random.Random(i).randbytes(size) for i, size in enumerate(sizes * copies)]
    with closing(KafkaArchive(settings())) as archive:
        references = archive.append(packets)
        archive.drop_before(datetime.now(UTC) - timedelta(days=1))
        assert [archive.read(reference) for reference in references[::-1]] == packets[::-1]
        archive.drop_before(datetime.now(UTC) + timedelta(days=1))
    with closing(KafkaArchive(archive.log.settings)) as archive:
        with pytest.raises(NotFoundError):
            archive.read(references[4])
        assert archive.read(archive.append([b"later"])[0]) == b"later"


def test_an_outage_is_named_and_leaves_no_thread_behind():
    address, before = f"127.0.0.1:{free_port()}", set(threading.enumerate())
    with closing(KafkaLog(settings(address=address))) as log:
        for _ in range(3):
            with pytest.raises(UnavailableError, match=f"cannot reach Kafka at {address}.*efused"):
                log.end(ALERTS)
    eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize("mechanism", ["PLAIN", "scram-sha-512"])
@pytest.mark.parametrize("listener", ["_SASL", "_TLS"])
def test_sasl(listener, mechanism):
    login = {"address": kafka(listener), "username": "tocsin", "mechanism": mechanism}
    login |= {"ca_file": kafka("_CA")} if listener == "_TLS" else {"tls": False}
    with closing(KafkaLog(settings(**login, password=kafka("_PASSWORD")))) as log:
        log.publish(ALERTS, [Message(bytes(300_000))])
        with closing(log.consume(ALERTS, "g")) as consumer:
            assert read(consumer, 1) == [bytes(300_000)]
    with (
        closing(KafkaLog(settings(**login, password="mistyped"))) as log,
        pytest.raises(UnavailableError, match="refused the login: check the username and password"),
    ):
        log.end(ALERTS)


@pytest.mark.parametrize(
    ("listener", "changes", "words"),
    [
        ("_TLS", {}, "certificate .* is not trusted"),
        ("_SASL", {}, "does not answer in TLS"),
        ("_SASL", {"tls": False, "mechanism": "SCRAM-SHA-256"}, "does not offer"),
        ("_SASL", {"tls": False, "password": None}, "no password is set"),
        ("_SASL", {"username": None}, "wants a login"),
        ("", {"tls": False}, "takes no login"),
    ],
)
def test_a_mistaken_login_is_explained(listener, changes, words):
    login = {"address": kafka(listener), "username": "tocsin", "password": kafka("_PASSWORD")}
    with (
        closing(KafkaLog(settings(**login | changes))) as log,
        pytest.raises(UnavailableError, match=words),
    ):
        log.end(ALERTS)
