"""Our VOEvents, as the IVOA's schema and other people's readers see them."""

import pytest
import voeventparse
from lxml import etree

from broker.stream.outlets.voevent import to_voevent
from schemas.times import to_mjd
from tests.harness import feed
from tests.subscriptions.results import rendered, simulated, streamed

IVORN = "ivo://example.org/tocsin"


@pytest.fixture(scope="module")
def schema(data):
    return etree.XMLSchema(file=data / "packets" / "xsd" / "VOEvent-v2.0.xsd")


def test_every_kind_of_message_is_valid_and_reads_back(schema):
    results = simulated(120)
    results.object_ids[0], results.alert_ids[1] = "ivo://a/b#<c>\x01 %", ["ivo://x/y#a b#%"]
    messages, ivorns = rendered(results), set()
    for message in messages:
        packet = to_voevent(message, IVORN)
        schema.assertValid(etree.fromstring(packet))
        event = voeventparse.loads(packet)
        ivorns.add(event.attrib["ivorn"])
        assert event.attrib["role"] == "observation"
        when = to_mjd(voeventparse.get_event_time_as_utc(event))
        assert when == pytest.approx(message["last_mjd"], abs=1e-9)
        if message["ra"] is not None:
            assert voeventparse.get_event_position(event)[:2] == (message["ra"], message["dec"])
        inferences = {
            each.Concept.text: each.get("probability") for each in event.iter("Inference")
        }
        assert next(iter(inferences), None) == message["class_id"]
        likely = {name: p for name, p in message["probabilities"].items() if p >= 0.001}
        assert {name: float(p) for name, p in inferences.items() if p} == likely
        cite = event.Citations.EventIVORN.get("cite")
        assert cite == ("retraction" if message["retracted"] else "followup")
    assert len(ivorns) == len(messages)


def test_a_simulated_home_sends_tests():
    [message] = rendered(simulated(1), simulated=True)
    assert voeventparse.loads(to_voevent(message, IVORN)).attrib["role"] == "test"


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_real_voevents_come_out_valid_and_cited(broker, api, data, schema):
    feed(broker, *(p.read_bytes() for p in sorted((data / "packets/voevent").rglob("*.xml"))[::8]))
    messages = streamed(api)
    assert {message["kind"] for message in messages} >= {"optical", "trigger"}
    cited = set()
    for message in messages:
        event = etree.fromstring(api.get(f"/v1/stream/{message['event_id']}/voevent").content)
        schema.assertValid(event)
        cited |= {citation.text for citation in event.iter("EventIVORN")}
    assert cited >= {message["alert_id"] for message in messages if not message["retracted"]}
