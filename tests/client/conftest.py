import pytest

from broker.simulate.packets import burst_packet, ztf_packet
from tests.client.serving import rising, serving

FIELD = [
    ztf_packet(100 + i, f"ZTF26field{i:02d}", ra=10 + i / 100, dec=-5, mjd=60_900.25 + i)
    for i in range(30)
]


@pytest.fixture(autouse=True)
def _no_broker_of_the_users(monkeypatch, tmp_path):
    monkeypatch.delenv("TOCSIN_URL", raising=False)
    monkeypatch.delenv("TOCSIN_TOKEN", raising=False)
    monkeypatch.setenv("TOCSIN_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    packets = [*FIELD, rising(1, "ZTF26aaaaaaa"), burst_packet(ra=300, dec=40)]
    with serving(tmp_path_factory.mktemp("home"), packets) as running:
        yield running


@pytest.fixture
def client(served):
    with served.client() as opened:
        yield opened
