import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from broker.formats import limits
from broker.simulate.packets import voevent_packet
from broker.stream import vtp
from broker.stream.sources import vtp as subscriber
from broker.stream.sources.settings import Vtp
from schemas.errors import TooLargeError, UnavailableError
from tests.stream.cluster import eventually, free_port
from tests.stream.servers import listening, says, stored

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
IVORN = "ivo://example.org/survey#1"


def pieces(stream, cuts):
    edges = [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    return map(stream.__getitem__, map(slice, edges, edges[1:]))


@seeded
@given(st.lists(st.binary(max_size=40)), st.lists(st.integers(0)))
def test_messages_survive_any_cutting_of_the_stream(payloads, cuts):
    deframer, stream = vtp.Deframer(), b"".join(map(vtp.frame, payloads))
    assert [p for piece in pieces(stream, cuts) for p in deframer.feed(piece)] == payloads


@seeded
@given(st.lists(st.binary(max_size=9) | st.just(b"\0\0\0")), st.lists(st.integers(0)))
def test_noise_gives_its_own_bytes_or_a_refusal(noise, cuts):
    deframer, stream, payloads = vtp.Deframer(), b"".join(noise), []
    try:
        for piece in pieces(stream, cuts):
            payloads += deframer.feed(piece)
    except TooLargeError:
        rest = stream[sum(len(payload) + 4 for payload in payloads) :]
        assert int.from_bytes(rest[:4]) > limits.XML_BYTES
    assert stream.startswith(b"".join(map(vtp.frame, payloads)))


@seeded
@given(
    st.sampled_from([vtp.transport("nak", IVORN, "ivo://us", "why"), voevent_packet(IVORN)]),
    st.lists(st.tuples(st.integers(0), st.integers(0, 9), st.binary(max_size=4)), max_size=3),
)
def test_any_damaged_message_can_be_answered(message, edits):
    message = bytearray(message)
    for at, width, replacement in edits:
        message[at % len(message) : at % len(message) + width] = replacement
    origin = vtp.envelope(bytes(message)).origin
    assert vtp.envelope(vtp.transport("ack", origin, "ivo://us")).origin == origin.strip()


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "private").write_text("private")
    doctype = f'<!DOCTYPE Transport [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    message = f'{doctype}<Transport role="iamalive"><Origin>&e;</Origin></Transport>'
    assert vtp.envelope(message.encode()) == vtp.Envelope("iamalive", "")


def test_control_messages_of_comet_and_pygcn_are_read(data):
    for path in (data / "packets" / "vtp").glob("*.xml"):
        message = vtp.envelope(path.read_bytes())
        assert (message.role, message.origin[:6]) == (path.stem.split("_")[1], "ivo://")


def test_our_control_messages_fit_the_schema(data):
    schema = etree.XMLSchema(file=data / "packets" / "xsd" / "transport-1.1.xsd")
    schema.assertValid(etree.fromstring(vtp.transport("nak", IVORN, "ivo://us/x", "a < b")))


@pytest.fixture
def link():
    """Our subscriber, and the broker's end of its connection."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        table = Vtp(kind="vtp", address=f"127.0.0.1:{server.getsockname()[1]}")
        with closing(subscriber.open_source(table, None)) as source, server.accept()[0] as peer:
            yield source, peer


def replies(peer, count):
    deframer, found = vtp.Deframer(), []
    while len(found) < count:
        found += map(vtp.envelope, deframer.feed(peer.recv(65_536)))
    return [(reply.role, reply.origin) for reply in found]


def test_an_event_is_acknowledged_only_once_it_is_durable(link):
    source, peer = link
    peer.sendall(vtp.frame(vtp.transport("iamalive", "ivo://them")))
    assert source.poll(5) == []
    assert replies(peer, 1) == [("iamalive", "ivo://them")]

    peer.sendall(vtp.frame(voevent_packet(IVORN)) + vtp.frame(b"<torn"))
    assert [packet.data for packet in source.poll(5)] == [voevent_packet(IVORN), b"<torn"]
    with pytest.raises(BlockingIOError):
        peer.recv(1, socket.MSG_DONTWAIT)
    source.ack()
    assert replies(peer, 2) == [("ack", IVORN), ("nak", "")]


def test_an_event_before_the_stream_goes_wrong_is_kept(link):
    source, peer = link
    peer.sendall(vtp.frame(voevent_packet(IVORN)) + b"HTTP/1.1 400 Bad Request")
    assert len(source.poll(5)) == 1
    with pytest.raises(UnavailableError, match="does not speak VTP"):
        source.poll(5)


def test_a_link_without_keep_alives_is_dropped(link, monkeypatch):
    monkeypatch.setattr(subscriber, "SILENCE_S", 0)
    with pytest.raises(UnavailableError, match="not even a keep-alive"):
        link[0].poll(0.01)


@contextmanager
def python(*arguments):
    with subprocess.Popen([sys.executable, *map(str, arguments)]) as process:
        try:
            yield
        finally:
            process.kill()


COMET = """
import sys
from pathlib import Path
from twisted.internet import reactor, task
from comet.protocol import VOEventBroadcasterFactory
from comet.utility import xml_document

factory = VOEventBroadcasterFactory("ivo://example.org/comet", 0)
event = xml_document(Path(sys.argv[2]).read_bytes())

def broadcast():
    factory.sendIAmAlive()
    for link in factory.broadcasters:
        link.send_event(event)

reactor.listenTCP(int(sys.argv[1]), factory, interface="127.0.0.1")
task.LoopingCall(broadcast).start(0.2)
reactor.run()
"""
PYGCN = "import sys, gcn; gcn.serve(sys.argv[2:], '127.0.0.1', int(sys.argv[1]), 1)"


def test_comet_and_pygcn_send_one_event_by_two_routes_and_come_back(tmp_path):
    first, second = tmp_path / "1.xml", tmp_path / "2.xml"
    first.write_bytes(voevent_packet(IVORN))
    second.write_bytes(voevent_packet(f"{IVORN}b"))
    comet, pygcn = free_port(), free_port()
    tables = {
        "comet": {"kind": "vtp", "address": f"127.0.0.1:{comet}"},
        "pygcn": {"kind": "vtp", "address": f"127.0.0.1:{pygcn}"},
    }
    with listening(tmp_path / "home", **tables) as broker:
        assert not says(broker, f"cannot reach 127.0.0.1:{comet}")
        with python("-c", PYGCN, pygcn, first):
            eventually(lambda: stored(broker) == [IVORN])
            with python("-c", COMET, comet, first):
                assert says(broker, f"subscribed to 127.0.0.1:{comet}")
        with python("-c", COMET, comet, second):
            eventually(lambda: stored(broker) == [IVORN, f"{IVORN}b"])
