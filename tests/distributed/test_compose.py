"""The commands of docker-compose.yml, run as plain processes."""

import os
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml
from sqlalchemy import make_url

from broker.simulate.packets import ztf_packet
from tests.harness import home_on
from tests.stream.cluster import eventually, free_port
from tests.stream.servers import configure

COMPOSE = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())
OURS = [service for service in COMPOSE["services"].values() if "build" in service]


def test_only_the_api_is_published_and_on_loopback():
    ports = {name: s["ports"] for name, s in COMPOSE["services"].items() if "ports" in s}
    assert ports == {"api": ["127.0.0.1:8000:8000"]}


def test_the_services_take_an_alert_from_a_source_to_the_stream(tmp_path):
    port = str(free_port())

    def here(words):
        return [word.replace("8000", port).replace("0.0.0.0", "127.0.0.1") for word in words]

    with home_on("kafka", tmp_path) as home, ExitStack() as stack:
        ours = tomllib.loads((home / "tocsin.toml").read_text())
        url = make_url(ours["database_url"])
        server = f"{url.username}@{url.host}:{url.port}"
        replacements = {
            "TOCSIN_DATABASE_URL": f"postgresql://{server}/{url.database}",
            "PGPASSWORD": url.password,
            "TOCSIN_KAFKA__ADDRESS": ours["kafka"]["address"],
        }
        configure(home, folder={"path": "inbox"})
        (home / "inbox").mkdir()
        (home / "inbox" / "1.avro").write_bytes(ztf_packet(1, "ZTF26a"))
        shared = {
            "TOCSIN_HOME": str(home),
            "TOCSIN_KAFKA__TOPIC_PREFIX": ours["kafka"]["topic_prefix"],
        }
        processes = []

        def healthy(service):
            check = [sys.executable, *here(service["healthcheck"]["test"][2:])]
            return subprocess.run(check, env=os.environ | shared, check=False).returncode == 0

        for service in OURS:
            variables = os.environ | shared | {n: replacements[n] for n in service["environment"]}
            run = [sys.executable, "-m", "tocsin", *here(service["command"])]
            processes.append(stack.enter_context(subprocess.Popen(run, env=variables)))
            stack.callback(processes[-1].kill)

        eventually((home / "url").exists)
        eventually(lambda: all(map(healthy, OURS)))
        stream = f"http://127.0.0.1:{port}/v1/stream?after=earliest&limit=1"
        assert '"alert_id":"1"' in httpx.get(stream, timeout=120).text
        for process in processes:
            process.terminate()
        assert [process.wait(60) for process in processes] == [0] * 5
        assert not any(map(healthy, OURS))
