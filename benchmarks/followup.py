"""The queue and the night plan in a large home, and the kilonova drill.

    python -m benchmarks.followup [--objects 1000000] [--active 50000] [--stars 950000]

Each `--active` object is a real supernova or TDE, cut at a random age and given a new place and
time. The `--stars` are active too, but like most of a real stream are worth nothing to the default
programme. The rest are old. For the bits gained, run `tocsin evaluate followup`.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from threadpoolctl import threadpool_limits

from benchmarks.kilonova import KILONOVA, drill
from benchmarks.loads import ALERTS_PER_SECOND, DATA
from broker.api.app import create_app
from broker.classify.data.cuts import around_peak, cut_at_age, detection_mjd
from broker.classify.data.datasets import read_dataset
from broker.objects.current import current
from broker.objects.history import Histories
from broker.pipeline.assess import Loaded, assess
from broker.pipeline.broker import Broker
from broker.store import bulk, histories, probabilities, results, tables
from schemas.arrays import Ragged
from schemas.evidence import Evidence
from schemas.objects import Classified
from schemas.times import from_mjd, now_mjd

BATCH = 5000


def store_active(
    broker: Broker, real: Evidence, ids: list[str], random: np.random.Generator
) -> None:
    """Write objects as the workers would, each last seen within three weeks."""
    size, model = len(ids), broker.model
    evidence = cut_at_age(
        real.take(random.integers(len(real), size=size)), random.uniform(0, 60, size)
    )
    records, curves = evidence.records, evidence.curves
    last_mjd = now_mjd() - random.exponential(4, size).clip(0.1, 21)
    curves.rows["mjd"] += (last_mjd - detection_mjd(curves, 10**6))[curves.owners]
    curves = curves.where(curves.rows["mjd"] <= last_mjd[curves.owners] + 1e-6)
    records["mjd"] = records["issued_mjd"] = last_mjd
    records["ra"] = random.uniform(0, 360, size)
    records["dec"] = np.degrees(np.arcsin(random.uniform(-0.5, 1, size)))
    files = Histories(Ragged(records, np.arange(size + 1)), curves, [{} for _ in ids])
    found = assess(model, Loaded(ids, current(files), evidence.context))
    stored = histories.Stored(ids, [1] * size, last_mjd.tolist(), files, evidence.context)
    batch = Classified(
        *(model.version, model.tree.ids, ids, [[] for _ in ids], found.summaries, evidence.context),
        *(found.probabilities, found.classes, found.labels, found.classes, found.probabilities),
    )
    with broker.database.write() as connection:
        probabilities.register(connection, model.version, model.tree)
        histories.save(connection, histories.columns(stored, broker.archives.version))
        bulk.insert(connection, tables.names, {"name": ids, "object_id": ids}, "ignore")
        results.save(connection, batch)


def store_others(broker: Broker, count: int, stars: int, random: np.random.Generator) -> None:
    """Copies of one row: active variable stars, then objects unseen for two months or more."""
    tree = broker.model.tree
    star = tree.roll_up(np.array([[leaf == "rr_lyrae" for leaf in tree.leaves]], float))
    as_star = {
        "probabilities": probabilities.pack(star)[0],
        "plausible": int(probabilities.plausible(star)[0]),
    }
    with broker.database.write() as connection:
        row = connection.execute(tables.objects.select().limit(1)).one()._asdict() | as_star
        for start in range(0, count, 10 * BATCH):
            numbers = np.arange(start, min(start + 10 * BATCH, count))
            columns = {name: [value] * len(numbers) for name, value in row.items()}
            columns["id"] = [f"OLD{number:07}" for number in numbers]
            days = np.where(
                numbers < stars, *random.uniform((0, 60), (21, 1800), (len(numbers), 2)).T
            )
            columns["last_mjd"] = (now_mjd() - days).tolist()
            bulk.insert(connection, tables.objects, columns)


def report(label: str, call: Callable[[], object], before: Callable[[], object], runs: int) -> None:
    """Print the median time of a call."""
    times = []
    for _ in range(runs):
        before()
        started = np.array([time.perf_counter(), time.process_time()])
        call()
        times.append([time.perf_counter(), time.process_time()] - started)
    wall, cpu = 1000 * np.median(times, axis=0)
    print(f"{label:<58}{wall:7.0f} ms ({cpu:.0f} ms of CPU)", flush=True)


def time_queue(home: Path, n_objects: int, n_active: int, n_stars: int) -> None:
    """Through the API, without the thread that keeps a server's queue warm."""
    random = np.random.default_rng(0)
    real = around_peak(read_dataset(DATA / "lightcurves/ztf-transients").evidence)
    real = real.take(np.flatnonzero(np.isfinite(detection_mjd(real.curves))))
    ids = [f"NEW{number:07}" for number in range(n_active)]
    with Broker(home) as broker:
        client = TestClient(create_app(broker), base_url="http://localhost")

        def get(path: str) -> None:
            client.get(f"/v1/followup{path}").raise_for_status()

        def one_second_of_alerts() -> None:
            changed = random.choice(ids, ALERTS_PER_SECOND, replace=False).tolist()
            store_active(broker, real, changed, random)

        for start in range(0, n_active, BATCH):
            store_active(broker, real, ids[start : start + BATCH], random)
            if not start:
                get("?programme=ia-cosmology&tonight=true")  # loads the compiled kernels
        store_others(broker, n_objects - n_active, n_stars, random)

        print(f"{n_objects:,} objects, with {n_active:,} active transients and {n_stars:,} stars")
        top = partial(get, "?limit=100")
        report("top 100, the first time (a server does this as it starts)", top, dict, 1)
        report("top 100", top, dict, 9)
        report(f"top 100, after {ALERTS_PER_SECOND} changes", top, one_second_of_alerts, 9)
        for asset in broker.settings.followup.assets:
            whole_night = partial(
                get, f"/plan?asset={asset}&night={from_mjd(now_mjd() + 2).date()}"
            )
            report(f"night plan for {asset}, the first time", whole_night, dict, 1)


def main() -> None:
    """Run both parts, each in a home of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--active", type=int, default=50_000)
    parser.add_argument("--stars", type=int, default=950_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):  # as a server has it
        time_queue(Path(folder, "large"), arguments.objects, arguments.active, arguments.stars)
        for hosts in (True, False):
            entries = drill(DATA, Path(folder, f"drill-{hosts}"), hosts=hosts)
            best = {entry.object_id: entry.priority for entry in reversed(entries)}
            kilonova = best.pop(KILONOVA, 0)
            print(
                f"drill, {'with' if hosts else 'without'} host distances: the simulated kilonova "
                f"has {kilonova / max(best.values()):,.0f} times the priority of the best of "
                f"{len(best)} real supernovae in the queue"
            )


if __name__ == "__main__":
    main()
