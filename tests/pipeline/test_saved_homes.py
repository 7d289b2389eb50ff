"""A home in any stored format opens whole, and carries on."""

import json
import tarfile
from pathlib import Path

import pytest

from broker.pipeline.broker import Broker
from broker.simulate.packets import ztf_packet
from broker.store import migrations
from tests.harness import feed
from tests.pipeline.homes.make import OBJECT, client

HOMES = sorted(Path(__file__).with_name("homes").glob("*.tar.xz"))


def as_far_as(saved, answer):
    """An answer without the fields that were added since the other was saved."""
    if isinstance(saved, dict):
        return {key: as_far_as(saved[key], answer[key]) for key in saved}
    if isinstance(saved, list):
        return [as_far_as(*pair) for pair in zip(saved, answer, strict=True)]
    return answer


def test_the_present_format_has_a_saved_home():
    assert HOMES[-1].name[:4] == max(migrations.FOLDER.glob("versions/[0-9]*.py")).name[:4]


@pytest.mark.parametrize("path", HOMES, ids=lambda path: path.name[:4])
def test_a_saved_home_opens_whole(path, tmp_path):
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    saved = json.loads((tmp_path / "saved.json").read_text())
    packets = [bytes.fromhex(packet) for packet in saved["packets"]]

    with Broker(tmp_path / "home") as broker, client(broker) as api:
        for url, answer in saved["answers"].items():
            assert as_far_as(answer, api.get(url).json()) == answer, url
        assert api.get("/v1/alerts/101/packet").content == packets[0]
        assert api.get("/v1/followup/claims").json()["data"][0]["object_id"] == "SN1"
        crts = api.get("/v1/objects", params={"ra": 10, "dec": 5}).json()["data"][0]["id"]
        answers = api.get(f"/v1/objects/{crts}/context").json()["catalogs"]
        assert [match["name"] for answer in answers for match in answer["matches"]] == ["V1"]

        before = api.get(OBJECT).json()
        assert feed(broker, *packets, ztf_packet(201, mjd=61_005)).accepted == ["201"]
        after = api.get(OBJECT).json()
        assert after["n_detections"] == before["n_detections"] + 1
        assert (after["label"], after["model_version"]) == ("sn_ii", before["model_version"])
