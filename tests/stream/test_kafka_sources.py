"""Each preset, pointed at the test cluster."""

import base64
import json
import secrets
import time
from contextlib import closing
from io import BytesIO
from types import SimpleNamespace

import fastavro
import pytest
from confluent_kafka import Producer

from broker.formats.avro.wire import WireSchemas
from broker.simulate.packets import igwn_packet, voevent_packet, ztf_packet
from broker.store import health
from broker.stream.kafka import group, login
from broker.stream.kafka.log import KafkaLog
from broker.stream.kafka.settings import KafkaAccess
from broker.stream.log import Message
from schemas.errors import UnavailableError
from tests.harness import PATIENCE_S
from tests.stream.cluster import eventually, free_port, kafka, settings
from tests.stream.servers import listening, says, stored, web_server


@pytest.fixture
def publisher():
    with closing(KafkaLog(settings())) as log:
        yield log


def duplicates(broker):
    with broker.database.read() as connection:
        return health.totals(connection).get("duplicates", [0])[0]


def test_ztf_follows_new_nights_and_resumes(publisher, tmp_path):
    def night(name, candid):
        publisher.publish(name, [Message(ztf_packet(candid, f"ZTF26a{candid}"))])

    ztf = {"address": kafka(), "topics": [publisher.topic_name("ztf_????????_programid1")]}
    with listening(tmp_path, ztf=ztf) as broker:
        assert not says(broker, "has no topic")
        night("ztf_20260101_programid1", 1)
        night("ztf_20260101_programid1_zuds", 9)
        eventually(lambda: stored(broker) == ["1"])
        night("ztf_20260102_programid1", 2)
        eventually(lambda: stored(broker) == ["1", "2"])
        assert says(broker, "reading 2 topics")
    night("ztf_20260102_programid1", 3)
    with listening(tmp_path, ztf=ztf) as broker:
        eventually(lambda: stored(broker) == ["1", "2", "3"])
        assert duplicates(broker) == 0


def test_two_homes_do_not_split_a_public_stream(publisher, tmp_path):
    publisher.publish("night", [Message(ztf_packet(1, "ZTF26a"))])
    feed = {"kind": "ZTF", "address": f"kafka://{kafka()}", "topics": publisher.topic_name("night")}
    for home in ("ours", "theirs"):
        with listening(tmp_path / home, feed=feed) as broker:
            eventually(lambda: stored(broker) == ["1"])


def unsigned_token(lifetime_s):
    claims = {"sub": "tocsin", "iat": time.time() - 1, "exp": time.time() + lifetime_s}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


@pytest.fixture
def gcn(publisher):
    """Settings for GCN, whose tokens last four seconds here, and the times at which it gave one."""
    issued = []

    def answer(request):
        expected = f"Basic {base64.b64encode(b'our-id:12345').decode()}"
        if request.headers["Authorization"] != expected:
            return 400, {}, b'{"error": "invalid_client"}'
        assert request.body == b"grant_type=client_credentials"
        issued.append(time.time())
        return 200, {}, json.dumps({"access_token": unsigned_token(4), "expires_in": 4}).encode()

    with web_server(answer) as url:
        place = {"address": kafka("_TLS"), "ca_file": kafka("_CA"), "token_url": url}
        yield place | {"client_id": "our-id", "topics": [publisher.topic_name("gcn.*")]}, issued


def test_gcn_renews_its_token_while_idle(publisher, gcn, tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_SOURCES__GCN__CLIENT_SECRET", "12345")
    table, issued = gcn
    publisher.publish("gcn.classic.voevent.X", [Message(voevent_packet("ivo://example/a#1"))])
    publisher.publish("gcn.json", [Message(igwn_packet("S251121a", "PRELIMINARY"))])
    with listening(tmp_path, gcn=table) as broker:
        eventually(lambda: len(stored(broker)) == 2)
        idle_since = time.time()
        eventually(lambda: issued[-1] > idle_since + 4)
        publisher.publish("gcn.classic.voevent.X", [Message(voevent_packet("ivo://example/a#2"))])
        eventually(lambda: "ivo://example/a#2" in stored(broker))
        assert says(broker, "reading 2 topics")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "set TOCSIN_SOURCES__GCN__CLIENT_SECRET"),
        ({"client_secret": "mistyped"}, "refused the login: check the client_id and client_secret"),
    ],
)
def test_gcn_explains_its_credentials(gcn, tmp_path, changes, words):
    with listening(tmp_path, gcn=gcn[0] | changes) as broker:
        assert not says(broker, words)


def test_rubin_uses_scram_and_the_registry(publisher, data, tmp_path):
    rubin = data / "packets" / "rubin"
    schema = WireSchemas([rubin / "schema"], None, None).text(900).decode()
    asked = []

    def registry(request):
        asked.append(request.path)
        if len(asked) == 1:
            return 503, {}, b""
        if request.path == "/registry/schemas/ids/900":
            return 200, {}, json.dumps({"schema": schema}).encode()
        return 404, {}, b'{"error_code": 40403, "message": "Schema not found"}'

    packet = (rubin / "wire" / "id900_7912941781254298.bin").read_bytes()
    publisher.publish("lsst-alerts-v9", [Message(packet)])
    with web_server(registry) as url:
        table = {
            "address": kafka("_SASL"),
            "topics": [publisher.topic_name("lsst-alerts-v*")],
            "schema_registry": f"{url}/registry/",
            "username": "tocsin",
            "password": kafka("_PASSWORD"),
        }
        with listening(tmp_path, rubin=table) as broker:
            eventually(lambda: stored(broker) == ["7912941781254298"])
            publisher.publish("lsst-alerts-v9", [Message(b"\0\0\0\x10\0" + packet[5:])])
            assert not says(broker, "no schema with id 4096")


def test_scimma_explains_a_wrong_password(tmp_path):
    table = {"address": kafka("_TLS"), "ca_file": kafka("_CA"), "username": "tocsin"}
    with listening(tmp_path, scimma=table | {"password": "mistyped"}) as broker:
        assert not says(broker, "refused the login: check the username and password")


def test_fink_sends_the_schema_as_the_key(publisher, data, tmp_path):
    path = min((data / "packets" / "ztf" / "v4.02-via-fink").glob("*.avro"))
    container = fastavro.reader(BytesIO(path.read_bytes()))
    record, bare = next(container), BytesIO()
    fastavro.schemaless_writer(bare, container.writer_schema, record)
    key = container.metadata["avro.schema"].encode()
    publisher.publish("fink_sn_candidates_ztf", [Message(bare.getvalue(), key=key)])
    fink = {"address": kafka(), "username": "ada", "group": secrets.token_hex(4)}
    topics = [publisher.topic_name("fink_sn_candidates_ztf"), "fink_mistyped"]
    with listening(tmp_path, fink=fink | {"topics": topics}) as broker:
        eventually(lambda: stored(broker) == [str(record["candid"])])
        assert not says(broker, "has no topic fink_mistyped that")


def test_a_silent_feed_and_an_absent_one_are_reported(publisher, tmp_path):
    publisher.publish("quiet", [])
    quiet = {"kind": "kafka", "address": kafka(), "topics": [publisher.topic_name("quiet")]}
    absent = quiet | {"address": f"127.0.0.1:{free_port()}"}
    with listening(tmp_path, quiet=quiet | {"silent_after_hours": 1e-5}, absent=absent) as broker:
        assert not says(broker, "nothing has come for")
        assert not says(broker, "the connection is refused")


def feed_of(publisher, topic):
    publisher.publish(topic, [])
    return {"kind": "kafka", "address": kafka(), "topics": [publisher.topic_name(topic)]}


def test_aborted_and_trial_messages_are_not_alerts(publisher, tmp_path):
    table = feed_of(publisher, "mixed")
    producer = Producer({"bootstrap.servers": kafka(), "transactional.id": secrets.token_hex(4)})
    producer.init_transactions(60)
    for candid, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2, 1):
        producer.begin_transaction()
        producer.produce(table["topics"][0], ztf_packet(candid))
        producer.produce(table["topics"][0], ztf_packet(candid + 10), headers={"_test": b"true"})
        producer.flush(60)
        end(60)
    publisher.publish("mixed", [Message(ztf_packet(5))])
    with listening(tmp_path, feed=table) as broker:
        eventually(lambda: "5" in stored(broker))
        assert stored(broker) == ["1", "3", "5"]
        assert says(broker, "reading 1 topic")


def test_messages_that_expire_unread_are_reported(publisher, tmp_path):
    table = feed_of(publisher, "brief")
    publisher.publish("brief", [Message(ztf_packet(1))])
    with listening(tmp_path, feed=table) as broker:
        eventually(lambda: stored(broker) == ["1"])
    publisher.publish("brief", [Message(ztf_packet(candid)) for candid in (2, 3, 4)])
    publisher.drop_before("brief", {0: 3})
    with listening(tmp_path, feed=table) as broker:
        assert not says(broker, "dropped 2 messages before they were read")
        assert stored(broker) == ["1", "4"]


def test_a_quiet_gcn_topic_is_no_fault(publisher, gcn, tmp_path):
    publisher.publish("gcn.busy", [])
    topics = [publisher.topic_name("gcn.busy"), "gcn.rare"]
    with listening(tmp_path, gcn=gcn[0] | {"client_secret": "12345", "topics": topics}) as broker:
        assert says(broker, "gcn.rare is quiet or mistyped")


def test_a_token_outlasts_an_outage_of_its_issuer(monkeypatch):
    now, asked = [0], []
    monkeypatch.setattr(login, "time", SimpleNamespace(time=lambda: now[0]))

    def issuer(request):
        asked.append(now[0])
        if 0 < now[0] < 4000:
            return 503, {}, b""
        return 200, {}, json.dumps({"access_token": f"of {now[0]}", "expires_in": 3600}).encode()

    def at(second):
        now[0] = second
        return tokens.token()

    with web_server(issuer) as url:
        access = KafkaAccess(address="localhost", client_id="a", client_secret="b", token_url=url)
        tokens = login.Tokens(access)
        assert [at(second) for second in (0, 1800, 1801, 1859, 1860)] == ["of 0"] * 5
        with pytest.raises(UnavailableError, match="503"):
            at(3600)
        assert at(4000) == "of 4000"
    assert asked == [0, 1800, 1860, 3600, 4000]


def test_a_token_that_the_broker_refuses_is_replaced():
    issued = iter([unsigned_token(-0.5), unsigned_token(3600)])

    def issuer(request):
        return 200, {}, json.dumps({"access_token": next(issued), "expires_in": 3600}).encode()

    with web_server(issuer) as url:
        login = {"client_id": "a", "client_secret": "b", "token_url": url, "tls": False}
        with closing(KafkaLog(settings(address=kafka("_SASL"), **login))) as log:
            with pytest.raises(UnavailableError, match="refused the login"):
                log.end("any")
            assert log.end("any") == {0: 0}


def test_packets_that_come_one_by_one_are_read_together(publisher, monkeypatch):
    monkeypatch.setattr(group, "GATHERING", {"fetch_max_wait_ms": 20_000, "fetch_min_bytes": 3000})
    topic = publisher.topic_name("night")

    def sizes_after(size, timeout_s):
        publisher.publish("night", [Message(bytes(size))])
        return [len(record.value) for record in member.poll(timeout_s, 10**9)]

    with closing(group.Member(settings(), topic, 30, gathers=True, topics=[topic])) as member:
        assert sizes_after(1, PATIENCE_S) == [1]  # the first after a silence is not held back
        assert sizes_after(3000, PATIENCE_S) == [3000]
        assert sizes_after(1000, 0.2) == sizes_after(1001, 0.2) == []
        assert sizes_after(1002, PATIENCE_S) == [1000, 1001, 1002]
