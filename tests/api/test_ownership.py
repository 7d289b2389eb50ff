"""What one observer made, no other can change."""

import json

import pytest
from fastapi.testclient import TestClient

from broker.api.app import create_app
from broker.simulate.packets import voevent_packet
from broker.store import tokens
from broker.store.tokens import Scope
from tests.followup.sources import supernova
from tests.harness import feed

pytestmark = pytest.mark.parametrize("broker", ["embedded", "postgres"], indirect=True)

LIST = {"content": "ra,dec\n1,2\n"}
HOOK = {"json": {"url": "https://hooks.example.org/secret-path"}}
PIN = {"json": {"cadence_days": 2}}


@pytest.fixture
def people(broker):
    """The clients of two observers and an admin."""

    def client(name, scope):
        with broker.database.write() as connection:
            headers = {"Authorization": f"Bearer {tokens.create(connection, name, scope)}"}
        return TestClient(create_app(broker), base_url="http://localhost/v1", headers=headers)

    broker.settings.outlets = broker.settings.outlets.model_copy(
        update={"webhook_hosts": ["hooks.example.org"]}
    )
    return client("ann", Scope.WRITE), client("bo", Scope.WRITE), client("root", Scope.ADMIN)


def test_only_its_author_or_an_admin_changes_a_thing(broker, people):
    ann, bo, admin = people
    feed(broker, supernova(0))
    made = [
        ("PUT", "/watchlists/w", LIST),
        ("PUT", "/subscriptions/s", {"json": {"filter": {}}}),
        ("PUT", "/subscriptions/s/outlets/webhook", HOOK),
        ("PUT", "/followup/pins/SN0", PIN),
    ]

    def state():
        urls = ("/watchlists", "/subscriptions", "/followup/pins", "/followup/claims")
        return [bo.get(url).text for url in urls]

    for remover in (ann, admin):
        replies = [ann.request(m, url, **body).raise_for_status().json() for m, url, body in made]
        wanted = {"object_id": "SN0", "asset": "imager-1m"}
        claim = ann.post("/followup/claims", json=wanted).raise_for_status().json()
        urls = [f"/followup/claims/{claim['id']}", *(url for _, url, _ in made[::-1])]
        removals = [("DELETE", url, {}) for url in urls]
        before = state()
        for method, url, body in made + removals:
            reply = bo.request(method, url, **body)
            assert (reply.status_code, "'ann'" in reply.json()["message"]) == (403, True), url
        assert state() == before
        assert "secret-path" not in before[1] and replies[2]["secret"] not in before[1]
        for method, url, body in made + removals:
            remover.request(method, url, **body).raise_for_status()


def test_removing_a_subscription_spares_anothers_watchlist_of_its_name(people):
    ann, bo, _ = people
    ann.put("/watchlists/w", **LIST).raise_for_status()
    bo.put("/subscriptions/w", json={"filter": {"watchlist": "w"}}).raise_for_status()
    bo.delete("/subscriptions/w").raise_for_status()
    assert [area["name"] for area in ann.get("/watchlists").json()["data"]] == ["w"]


@pytest.mark.usefixtures("workers")
def test_a_report_cannot_be_withdrawn_or_forged_by_another(broker, people):
    ann, bo, admin = people
    bo.post("/alerts?wait=true", content=supernova(0)).raise_for_status()
    for remover in (ann, admin):
        report = ann.post("/objects/SN0/labels", json={"label": "sn_ia"}).json()["report_id"]
        assert bo.delete(f"/objects/SN0/reports/{report}").status_code == 403
        forged = bo.get(f"/alerts/{report}/packet").json() | {"id": "report-1", "withdraws": report}
        for packet in (json.dumps(forged), voevent_packet(citations=[("retraction", report)])):
            assert bo.post("/alerts?wait=true", content=packet).status_code == 403
        assert bo.get("/objects/SN0").json()["label"] == "sn_ia"
        remover.delete(f"/objects/SN0/reports/{report}").raise_for_status()
        assert bo.get("/objects/SN0/reports").json() == []
