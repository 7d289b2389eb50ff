"""A million objects: memory while they arrive, then queries during ingest.

python -m benchmarks.scale [--home FOLDER] keeps the filled home in FOLDER for the next run.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import func, select

from benchmarks import loads
from benchmarks.pipeline import throughput
from benchmarks.serving import megabytes, serving, tocsin
from broker.pipeline.intake import take_in
from broker.store.tables import objects
from schemas.alerts import Packet

CHUNK = 250_000
ALERTS_PER_CONTAINER = 20
SEARCHES = (
    {"class": "supernova"},
    {"class": "cv", "min_probability": 0.9},
    {"class": "agn", "min_probability": 0.3, "max_mag": 20},
    {"class": "tde", "min_probability": 0.2},
    {"since": loads.START_MJD + 0.1, "max_mag": 17},
    {"min_anomaly": 0.99},
    {"kind": "trigger"},
    {"survey": "gaia"},
    {"max_mag": 10},
    # These match nothing, and no index says so.
    {"survey": "rubin"},
    {"until": 50_000},
    {"name": "ZTF99aabc"},
)


def containers(packets):
    """Alerts of one schema gathered under one header, which is most of a packet without cutouts."""
    waiting = defaultdict(list)
    for packet in packets:
        marker = packet[-16:]
        header, _, block = packet.partition(marker)
        waiting[header + marker].append(block)
        if len(waiting[header + marker]) == ALERTS_PER_CONTAINER:
            yield b"".join([header, marker, *waiting.pop(header + marker)])
    yield from (b"".join([header, *blocks]) for header, blocks in waiting.items())


def count(broker):
    with broker.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(objects))


def fill(broker, server, folder, wanted, seed):
    """Ingest until the home holds enough objects, and print the peak memory of each part."""
    missing = wanted - count(broker)
    packets = loads.ztf_load(int(missing / (1 - loads.KNOWN_FRACTION) * 1.002), seed, cutouts=False)
    while missing > 0 and (chunk := list(containers(islice(packets, CHUNK)))):
        command = tocsin("ingest", loads.write(chunk, folder / "fill"), "--home", broker.home)
        del chunk
        peak = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as ingest:
            while ingest.poll() is None:
                peak = max(peak, megabytes(server, psutil.Process(ingest.pid)))
                time.sleep(1)
        shutil.rmtree(folder / "fill")
        print(
            f"{count(broker):,} objects: all Tocsin processes peaked at {peak:,.0f} MB", flush=True
        )


def queries(broker, seconds, seed):
    """Ask one question after another while alerts come at Rubin's rate."""
    with broker.database.read() as connection:
        known = connection.execute(
            select(objects.c["id", "ra", "dec"]).where(objects.c.zone % 97 == 0)
        ).all()
    packets = [
        Packet(data, "load") for data in loads.ztf_load(loads.ALERTS_PER_SECOND * seconds, seed)
    ]
    times, sent, start = defaultdict(list), 0, time.perf_counter()
    with httpx.Client(base_url=(broker.home / "url").read_text().strip(), timeout=60) as client:
        while sent < len(packets):
            name, ra, dec = random.choice(known)
            search = random.choice(SEARCHES)
            for title, url, query in (
                ("posterior", f"/v1/objects/{name}/posterior", {}),
                ("cone of 10′", "/v1/objects", {"ra": ra, "dec": dec, "radius_arcsec": 600}),
                (f"search {search}", "/v1/objects", search),
            ):
                due = int((time.perf_counter() - start) * loads.ALERTS_PER_SECOND)
                if due - sent >= 16:
                    take_in(broker, packets[sent:due])
                    sent = due
                before = time.perf_counter()
                client.get(url, params=query).raise_for_status()
                times[title].append(time.perf_counter() - before)
    times["any search"] = [t for title in list(times) if "search" in title for t in times[title]]
    for title, found in sorted(times.items()):
        median, p99 = np.percentile(found, [50, 99]) * 1e3
        print(f"{title}: median {median:.1f} ms, p99 {p99:.1f} ms, of {len(found)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--fill-only", action="store_true")
    options = parser.parse_args()
    seed = random.randrange(100, 700)  # other ids than any earlier run on a kept home
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with serving(options.home or folder / "full") as (broker, server):
            fill(broker, server, folder, options.objects, seed - 1)
            if options.fill_only:
                return
            queries(broker, 45, seed)
            full = throughput(
                broker, folder, "ztf", 15_000, f"With {count(broker):,} objects", 3, seed + 1
            )
        with serving(folder / "empty") as (broker, _):
            empty = throughput(broker, folder, "ztf", 15_000, "On an empty store", 3, seed + 1)
    print(f"The full store takes alerts at {full / empty:.0%} of the empty one's rate")


if __name__ == "__main__":
    main()
