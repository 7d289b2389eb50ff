"""The schema registry's API, as Confluent documents it."""

import json
from io import BytesIO

import fastavro
import pytest

from broker.formats.avro.framing import Unwrapper
from broker.formats.avro.wire import WireSchemas
from schemas.errors import InvalidInputError, UnavailableError
from tests.stream.servers import web_server

NO_SCHEMA = 404, {}, b'{"error_code": 40403, "message": "Schema not found"}'


def record(name, /, **fields):
    members = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "namespace": "sky", "name": name, "fields": members}


def entry(schema, *references):
    listed = [{"name": f"sky.{x}", "subject": f"sky/{x}", "version": 2} for x in references]
    return 200, {}, json.dumps({"schema": json.dumps(schema), "references": listed}).encode()


def test_types_from_other_subjects_are_fetched_and_kept(tmp_path):
    band, point = record("band", name="string"), record("point", band="band")
    alert = record("alert", now="sky.point", before=["null", {"type": "array", "items": "point"}])
    replies = {
        "/old/schemas/ids/7": (301, {"Location": "/schemas/ids/7"}, b""),
        "/schemas/ids/7": entry(alert, "point"),
        "/old/subjects/sky%2Fpoint/versions/2": entry(point, "band"),
        "/old/subjects/sky%2Fband/versions/2": entry(band),
    }
    value = {"now": {"band": {"name": "g"}}, "before": [{"band": {"name": "r"}}]}
    fastavro.schemaless_writer(packet := BytesIO(), [band, point, alert], value)
    wire = b"\0\0\0\0\7" + packet.getvalue()[1:]  # without the union's index
    with web_server(lambda request: replies[request.path]) as url:
        WireSchemas([], f"{url}/old", tmp_path).text(7)
    schema, blocks = Unwrapper(WireSchemas([], None, tmp_path)).unwrap(wire)
    assert list(schema.records(next(blocks))) == [value]


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (NO_SCHEMA, InvalidInputError, "no schema with id 7"),
        ((200, {}, b'{"schemaType": "PROTOBUF", "schema": ""}'), InvalidInputError, "not Avro"),
        ((404, {}, b'{"error_code": 404, "message": "Not Found"}'), UnavailableError, "404"),
        ((404, {}, b"<h1>No such site</h1>"), UnavailableError, "does not answer as one"),
        ((200, {}, b"<h1>Please log in</h1>"), UnavailableError, "does not answer as one"),
        ((429, {"Retry-After": 40}, b""), UnavailableError, "429, and asks for a pause of 40 s"),
    ],
)
def test_only_the_registrys_own_word_rejects_a_packet(tmp_path, reply, error, words):
    with web_server(lambda _: reply) as url, pytest.raises(error, match=words):
        WireSchemas([], url, tmp_path).text(7)
    assert not list(tmp_path.iterdir())


def test_an_id_beyond_the_registrys_range_stops_no_stream():
    with web_server(lambda _: (400, {}, b"")) as url, pytest.raises(InvalidInputError):
        WireSchemas([], url, None).text(2**31)
