"""Save a small simulated home in the present format: python -m tests.pipeline.homes.make.

Run it once for each released format, and never again for that format: the tests open every saved
home with the present code, and ask it the questions whose answers are saved beside it.
"""

import json
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from fastapi.testclient import TestClient

from broker.api.app import create_app
from broker.classify.data.datasets import read_dataset
from broker.classify.training.train import train
from broker.pipeline import registry
from broker.pipeline.access import ensure_first_token
from broker.pipeline.broker import Broker
from broker.simulate.packets import (
    Measurement,
    burst_packet,
    crts_packet,
    rubin_packet,
    voevent_packet,
    ztf_packet,
)
from broker.store import migrations
from tests.context.shelves import add_text
from tests.harness import feed
from tests.studies.surveys import supernova_packet, write_survey
from workers.settle import settle

TOKEN = "tocsin_the_saved_homes_example_token"
HISTORY = [Measurement(60_998.25), Measurement(60_999.25, "g", 19.5)]
PACKETS = (
    ztf_packet(101, "ZTF26aaaaaaa", history=HISTORY, cutouts={"science": np.eye(3)}),
    rubin_packet(102, 1020, dec=20, mjd=61_001.25, forced=HISTORY),
    crts_packet(103, ra=10, dec=5),
    burst_packet(104, ra=150, dec=20, mjd=60_999),
    voevent_packet("ivo://example.org/a#105", ra=30),
    voevent_packet(
        "ivo://example.org/a#106", citations=[("retraction", "ivo://example.org/a#105")]
    ),
    supernova_packet(1, "sn_ia", np.random.default_rng(0)),
    b"not a packet",
)
OBJECT = "/v1/objects/ZTF26aaaaaaa"
WRITES = (
    ("PUT", "/v1/watchlists/mine", {"content": "name,ra,dec\nhere,150,20\n"}),
    ("POST", "/v1/subscriptions", {"json": {"name": "near", "filter": {"watchlist": "mine"}}}),
    ("POST", f"{OBJECT}/photometry", {"json": {"mjd": 61_002, "band": "g", "limit_mag": 21}}),
    ("POST", f"{OBJECT}/labels", {"json": {"label": "sn_ii"}}),
    ("PUT", "/v1/followup/pins/1020", {"json": {"cadence_days": 2}}),
    (
        "POST",
        "/v1/followup/claims",
        {"json": {"object_id": "SN1", "asset": "spectrograph-8m", "hours": 1}},
    ),
)
QUESTIONS = (
    *("/v1/objects?retracted=true", "/v1/objects?class=sn_ii", "/v1/objects?ra=10&dec=5"),
    *("/v1/objects/102", f"{OBJECT}/history", f"{OBJECT}/lightcurve", f"{OBJECT}/reports"),
    *("/v1/alerts", "/v1/alerts/101", "/v1/rejected", "/v1/stream/1", "/v1/subscriptions"),
    *("/v1/watchlists", "/v1/followup/pins"),
)


def client(broker, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"}
    return TestClient(create_app(broker), base_url="http://localhost", headers=headers)


def main():
    with tempfile.TemporaryDirectory() as name, Broker(Path(name) / "home") as broker:
        write_survey(Path(name) / "survey", 60, (0.02, 0.05), 0.5, seed=0)
        dataset = read_dataset(Path(name) / "survey", "ztf", zeropoint=27.5)
        model = registry.add(broker, train([dataset], effort=0.1))
        (broker.home / "models" / "current").write_text(f"{model.version}.model\n")
        add_text(broker.home / "catalogs", "cvs", "name,ra,dec\nV1,10,5\n", kind="cv")
        with patch("secrets.token_urlsafe", return_value=TOKEN.removeprefix("tocsin_")):
            ensure_first_token(broker)

        feed(broker, *PACKETS)
        with client(broker) as api:
            for method, url, body in WRITES:
                api.request(method, url, **body).raise_for_status()
                settle(broker)
            answers = {url: api.get(url).raise_for_status().json() for url in QUESTIONS}
        broker.close()

        saved = {"answers": answers, "packets": [packet.hex() for packet in PACKETS]}
        (Path(name) / "saved.json").write_text(json.dumps(saved))
        revision = max(migrations.FOLDER.glob("versions/[0-9]*.py")).name[:4]
        with tarfile.open(Path(__file__).with_name(f"{revision}.tar.xz"), "w:xz") as archive:
            archive.add(broker.home, "home")
            archive.add(Path(name) / "saved.json", "saved.json")


if __name__ == "__main__":
    main()
