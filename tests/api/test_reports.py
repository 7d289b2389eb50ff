"""Follow-up results move a posterior, and withdrawing them moves it back."""

import pytest

from broker.simulate.packets import rubin_packet, ztf_packet

pytestmark = pytest.mark.usefixtures("workers")
URL = "/v1/objects/ZTF26aaaaaaa"


@pytest.fixture
def before(api):
    api.post("/v1/alerts?wait=true", content=ztf_packet()).raise_for_status()
    return api.get(f"{URL}/posterior").json()["probabilities"]


def test_photometry_counts_until_it_is_withdrawn(api, before):
    point = {"mjd": "2025-11-25T06:00Z", "band": "r", "mag": 17.5, "mag_err": 0.03}
    reply = api.post(f"{URL}/photometry", json=point).raise_for_status().json()
    assert reply["posterior"]["probabilities"] != before
    assert api.post(f"{URL}/photometry", json=[point]).json()["report_id"] == reply["report_id"]
    last = api.get(f"{URL}/lightcurve").json()["data"][-1]
    assert (last["mjd"], last["mag"], last["survey"]) == (61_004.25, 17.5, "followup")

    withdrawn = api.delete(f"{URL}/reports/{reply['report_id']}").raise_for_status().json()
    assert withdrawn["posterior"]["probabilities"] == before
    assert api.get(f"{URL}/reports").json() == []
    assert api.post(f"{URL}/photometry", json=point).json()["posterior"] == reply["posterior"]


def test_the_latest_label_stands_and_survives_a_merge(api, before):
    for label in ("sn_ia", "cv", "SN_IA"):
        posterior = api.post(f"{URL}/labels", json={"label": label}).json()["posterior"]
        assert posterior["probabilities"][label.lower()] == 1
    api.post("/v1/alerts?wait=true", content=rubin_packet(5, 50, dec=20, mjd=60_990))
    merged = api.get(URL).json()
    assert (merged["id"], merged["label"], merged["entropy_bits"]) == ("50", "sn_ia", 0)


def test_a_faulty_report_names_its_field_and_changes_nothing(api, before):
    for route, body, field in [
        ("labels", {"label": "unicorn"}, "label"),
        ("photometry", {"mjd": 61_001, "band": "r", "mag": 18}, "points.0"),
        ("photometry", {"mjd": 61_001, "band": "r", "mag": 180, "mag_err": 0.1}, "points.0.mag"),
        ("photometry", {"mjd": 161_001, "band": "r", "limit_mag": 20}, "mjd"),
    ]:
        reply = api.post(f"{URL}/{route}", json=body)
        assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert api.get(f"{URL}/posterior").json()["probabilities"] == before
