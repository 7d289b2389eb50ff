"""A home as an observatory would run it: every catalogue, 25 filters, and `tocsin serve`."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from benchmarks import loads
from broker.context.catalogs.recipe import load_recipe
from broker.context.install import add_catalog
from broker.formats.files import walk
from broker.pipeline.broker import Broker
from broker.pipeline.topics import STAGES
from broker.services.subscriptions import subscriptions, watchlists
from broker.subscriptions.watchlists import Watchlist
from schemas.alerts import Packet
from schemas.subscriptions import SubscriptionContent
from workers.runtime import bulk

FILTERS = 25
WARM_UP_SEED = 99
WATCHLIST_ENTRIES = 100_000
CLASSES = ("supernova", "agn", "cv", "periodic", "tde", "sn_ia", "yso")


def tocsin(*arguments):
    """The argument list of a command."""
    return [sys.executable, "-m", "tocsin", *map(str, arguments)]


def add_filters(broker, count):
    """One in twenty has a watchlist of its own, one in ten a region; the rest mix conditions."""
    rng = np.random.default_rng(0)
    for i in range(count):
        name, files = f"f{i}", {}
        science = {"class": CLASSES[i % 7], "min_probability": rng.uniform(0.3, 0.9)}
        wanted = [
            {**science, "max_mag": 19.5, "min_detections": 2, "no_match": "star,variable"},
            {**science, "class_changed": True, "min_probability_change": 0.1, "min_dec": -20},
            {"max_age_days": 5, "min_rise_mag_per_day": 0.1, "exclude_class": "artifact,moving"},
            {"ra": rng.uniform(0, 360), "dec": 20, "radius_arcsec": 36_000, "survey": "ztf"},
            {**science, "max_mag": 19, "min_galactic_latitude_deg": 10, "kind": "optical"},
        ][i % 5]
        if i % 20 == 0:
            ra, dec = (
                rng.uniform(0, 360, WATCHLIST_ENTRIES),
                rng.uniform(-30, 90, WATCHLIST_ENTRIES),
            )
            names = [f"target {n}" for n in range(WATCHLIST_ENTRIES)]
            files["watchlist"] = Watchlist(names, ra, dec, np.full(WATCHLIST_ENTRIES, 30.0))
            wanted = {"watchlist": name}
        elif i % 10 == 1:
            cells = np.unique(rng.integers(0, 12 * 4**7, 20_000)).tolist()
            files["region"] = watchlists.read("region", f"7/{' '.join(map(str, cells))}".encode())
            wanted = {"region": name, "max_mag": 20}
        content = SubscriptionContent(filter=wanted)
        subscriptions.save(broker, name, content, "benchmark", replace=False, files=files)


def furnish(home, filters=FILTERS):
    """Add every reference catalogue, and the filters."""
    for path in sorted(
        [*loads.DATA.glob("catalogs/*/*.parquet"), *loads.DATA.glob("catalogs/*/*.fits")]
    ):
        add_catalog(home / "catalogs", path.parent.name, path, load_recipe(path.parent.name))
    with Broker(home) as broker:
        add_filters(broker, filters)


@contextmanager
def serving(home, filters=FILTERS):
    """The home's broker and its server's process, once every worker has done a batch."""
    if not (home / "catalogs").exists():
        furnish(home, filters)
    with (
        Broker(home) as broker,
        subprocess.Popen(tocsin("serve", "--port", 0, "--home", home)) as server,
    ):
        try:
            while not all(broker.log.is_held(topic, group) for topic, group in STAGES):
                if server.poll() is not None:
                    raise RuntimeError("the server did not start")
                time.sleep(0.5)
            packets = [
                *loads.ztf_load(300, WARM_UP_SEED),
                *loads.voevent_load(300, WARM_UP_SEED + 1),
            ]
            bulk.ingest(broker, [Packet(data, "warm-up") for data in packets], lambda _: None)
            while (
                psutil.cpu_percent(1) > 25
                and time.time() - psutil.Process(server.pid).create_time() < 40
            ):
                pass  # the API and the chores are still loading
            yield broker, psutil.Process(server.pid)
        finally:
            server.terminate()


def seconds_to_ingest(broker, folder):
    """From packets on disk to posteriors durable and queryable, as `tocsin ingest` does it."""
    rejections = []
    start = time.perf_counter()
    bulk.ingest(broker, walk([folder]), lambda receipt: rejections.extend(receipt.rejections))
    seconds = time.perf_counter() - start
    if rejections:
        raise RuntimeError(f"the load was not all accepted: {rejections[0].reason}")
    return seconds


def megabytes(*processes):
    """The proportional set size of some processes and their children: shared pages count once."""
    total = 0
    for parent in processes:
        with suppress(psutil.Error):
            for process in (parent, *parent.children(recursive=True)):
                total += process.memory_full_info().pss
    return total / 1e6
