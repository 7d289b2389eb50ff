"""Each feature through each interface, on homes of three sizes: python -m benchmarks.interfaces.

A figure is in ms, after one call to warm up; for REST it is the median of five.
A command's includes starting Python. The largest home is also timed on Kafka and PostgreSQL.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import select

from benchmarks import loads
from benchmarks.deployment import services
from benchmarks.serving import seconds_to_ingest, serving, tocsin
from broker.store.tables import objects
from schemas.times import from_mjd
from tests.console.browser import CHROMIUM, chromium, settled
from tocsin import Client

SIZES = (200, 2000, 20_000)
AT = from_mjd(loads.START_MJD + 0.25).isoformat()


def milliseconds(call, repeats):
    call()  # what only the first call pays is start-up
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def commands(home, name, folder, seed):
    fresh = loads.ztf_load(10, seed)
    one = loads.write(loads.ztf_load(1, seed + 1), folder / "one") / "00000000.avro"

    def run(*arguments):
        return lambda: subprocess.run(tocsin(*arguments), check=True, capture_output=True)

    def ingest():
        (folder / "fresh.avro").write_bytes(next(fresh))
        run("ingest", folder / "fresh.avro", "--home", home)()

    return {
        "--help": run("--help"),
        "inspect, one packet": run("inspect", one),
        "ingest, one packet": ingest,
        "show": run("show", name, "--home", home),
        "queue": run("queue", "--at", AT, "--home", home),
        "status": run("status", "--home", home),
    }


def routes(http, name, seed):
    fresh = loads.ztf_load(20, seed)

    def get(url, **query):
        return lambda: http.get(f"/v1/{url}", params=query).raise_for_status()

    return {
        "POST a packet": lambda: http.post("/v1/alerts", content=next(fresh)).raise_for_status(),
        "POST, until queryable": lambda: http.post("/v1/alerts?wait=true", content=next(fresh)),
        "posterior": get(f"objects/{name}/posterior"),
        "posterior, explained": get(f"objects/{name}/posterior", explain=True),
        "light curve": get(f"objects/{name}/lightcurve"),
        "context": get(f"objects/{name}/context"),
        "search, 100": get("objects", **{"class": "periodic"}),
        "search, 1,000 as VOTable": get("objects", limit=1000, format="votable"),
        "cone search": get("scs", RA=150, DEC=20, SR=5),
        "queue, 100": get("followup", at=AT, limit=100),
        "night plan": get("followup/plan", asset="imager-1m", night=AT[:10]),
        "try a filter": lambda: http.post(
            "/v1/filters/try", json={"max_mag": 18}
        ).raise_for_status(),
        "status": get("status"),
    }


def calls(client, name):
    random = np.random.default_rng(0)
    positions = random.uniform(0, 360, 10_000), random.uniform(-30, 80, 10_000)
    return {
        "posterior": lambda: client.posterior(name),
        "search, 5,000": lambda: client.search(limit=5000),
        "crossmatch, 10,000": lambda: client.crossmatch(positions),
        "subscribe, 5,000 past": lambda: list(client.subscribe(after=0, limit=5000, follow=False)),
    }


def pages(browser, url, name):
    def visit(fragment):
        page = browser.new_page()
        page.goto(f"{url}/#/{fragment}")
        settled(page)
        page.close()

    places = {
        "Tonight": "tonight",
        "Object": f"object/{name}",
        "Stream": "stream",
        "Status": "status",
    }
    return {title: lambda fragment=fragment: visit(fragment) for title, fragment in places.items()}


def timings(folder, home, sizes):
    table = {}
    with serving(home) as (broker, _):
        url = (broker.home / "url").read_text().strip()
        headers = {"Authorization": f"Bearer {(broker.home / 'token').read_text().strip()}"}
        for seed, more in zip((10, 20, 30), np.diff(sizes, prepend=0).tolist(), strict=False):
            seconds_to_ingest(broker, loads.write(loads.ztf_load(more, seed), folder / str(seed)))
            with broker.database.read() as connection:
                name = connection.scalar(
                    select(objects.c.id).order_by(objects.c.n_detections.desc())
                )
            with (
                httpx.Client(base_url=url, headers=headers, timeout=120) as http,
                Client(home=broker.home) as client,
                chromium() as browser,
            ):
                for interface, features, repeats in (
                    ("CLI", commands(broker.home, name, folder, seed + 1), 1),
                    ("REST", routes(http, name, seed + 3), 5),
                    ("Client", calls(client, name), 1),
                    ("Console", pages(browser, url, name), 1),
                ):
                    for feature, call in features.items():
                        table.setdefault((interface, feature), []).append(
                            milliseconds(call, repeats)
                        )
    return table


def main():
    if CHROMIUM is None:
        raise SystemExit("the console is timed in Chromium, which is not on the PATH")
    with tempfile.TemporaryDirectory() as top:
        embedded = timings(Path(top), Path(top) / "home", SIZES)
    with services() as deployment:
        kafka = timings(deployment.folder, deployment.broker.home, SIZES[-1:])
    titles = [f"{size:,} alerts" for size in SIZES] + [f"{SIZES[-1]:,} on Kafka"]
    print(f"| Interface | Feature | {' | '.join(titles)} |")
    for key, times in embedded.items():
        print("| " + " | ".join([*key, *(f"{t:,.0f}" for t in times + kafka[key])]) + " |")


if __name__ == "__main__":
    main()
