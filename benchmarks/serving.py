"""A home as an observatory would run it: every catalogue, 25 filters, and `tocsin serve`."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks import loads
from benchmarks.subscriptions import add_filters
from broker.context.install import add_catalog
from broker.context.recipe import load_recipe
from broker.formats.files import walk
from broker.pipeline.broker import Broker
from broker.pipeline.topics import STAGES
from schemas.alerts import Packet
from workers import bulk

FILTERS = 25
WARM_UP_SEED = 99


def tocsin(*arguments):
    """The argument list of a command."""
    return [sys.executable, "-m", "tocsin", *map(str, arguments)]


def furnish(home):
    """Add every reference catalogue, and the filters."""
    for path in sorted(
        [*loads.DATA.glob("catalogs/*/*.parquet"), *loads.DATA.glob("catalogs/*/*.fits")]
    ):
        add_catalog(home / "catalogs", path.parent.name, path, load_recipe(path.parent.name))
    with Broker(home) as broker:
        add_filters(broker, FILTERS)


@contextmanager
def serving(home):
    """The home's broker and its server's process, once every worker has done a batch."""
    if not (home / "catalogs").exists():
        furnish(home)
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
