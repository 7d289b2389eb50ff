"""A server's CPU at rest and at Rubin's rate, and the disk that alerts take."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import loads
from benchmarks.serving import serving
from benchmarks.stream_rates import UNSELECTED
from broker.classify.data.datasets import read_dataset
from broker.classify.model import Model
from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.pipeline.topics import wait_for_stages
from broker.services.admin import retention
from broker.services.admin.disk import disk_use
from broker.stream.outlets.settings import OutletSettings
from schemas.alerts import Packet
from schemas.times import now_mjd
from tocsin.cli.init import Profile, init
from workers.chores import PATIENCE_S
from workers.runtime import bulk

BATCH = 16
IDLE_S = 60
"""Long enough for the work that a server does once a minute."""
ZTF_ALERTS_PER_NIGHT, NIGHTS = 300_000, 30
HOT_NIGHT_SHARE = 3 / 8
"""A laptop compresses a packet within three hours, and a short night has eight."""


def cpu_seconds(server):
    return sum(sum(p.cpu_times()[:2]) for p in (server, *server.children(recursive=True)))


def cpu(folder, seconds):
    """Intake runs in this process, and is counted with the server's."""
    packets = [Packet(d, "load") for d in loads.ztf_load(loads.ALERTS_PER_SECOND * seconds, 1)]
    with serving(folder / "cpu") as (broker, server):
        time.sleep(1.5 * PATIENCE_S)  # until the chores have checked the alerts of the warm-up
        before = cpu_seconds(server)
        time.sleep(IDLE_S)
        print(f"An idle server: {(cpu_seconds(server) - before) / IDLE_S:.1%} of a core")
        before, start = cpu_seconds(server) + time.process_time(), time.monotonic()
        for sent in range(0, len(packets), BATCH):
            time.sleep(max(start + sent / loads.ALERTS_PER_SECOND - time.monotonic(), 0))
            take_in(broker, packets[sent : sent + BATCH], repair=False)
        wait_for_stages(broker.log)
        used = cpu_seconds(server) + time.process_time() - before
        print(
            f"At {len(packets) / (time.monotonic() - start):.0f} ZTF alerts/s, in batches of"
            f" {BATCH}: {used / len(packets) * loads.ALERTS_PER_SECOND:.0%} of a core"
        )


def stored_bytes(home, items, profile, days):
    """For each alert: its packet, what is left of that so much later, its events, and the rest."""
    init(home, profile)
    with Broker(home) as broker:
        counts = []
        bulk.ingest(broker, items, lambda receipt: counts.append(len(receipt.accepted)))
        hot = disk_use(broker).used_bytes["packets"]
        with patch.object(retention, "believed_mjd", lambda _: now_mjd() + days):
            while retention.age_packets(broker):
                pass
        cold = disk_use(broker).used_bytes["compressed_packets"]
        with broker.database.read() as connection:
            pages = "SELECT name, sum(pgsize) FROM dbstat GROUP BY name"
            tables = dict(connection.exec_driver_sql(pages).all())
    events = tables.pop("journal")
    return [size / sum(counts) for size in (hot, cold, events, sum(tables.values()))]


def transient_share():
    """Of real alerts that no filter chose, those whose packets the laptop profile keeps."""
    stream, model = read_dataset(loads.DATA / "lightcurves/ztf-stream"), Model.load()
    night = np.flatnonzero([bool(UNSELECTED.search(origin)) for origin in stream.groups])
    chances = model.tree.roll_up(model.predict(stream.evidence.take(night)).leaves)
    return np.mean(chances[:, model.tree.ids.index("transient")] > 0.5)


def disk(folder, count):
    def measure(title, packets, profile=Profile.FULL, days=9):
        items = (Packet(data, "load") for data in packets)
        hot, cold, events, rest = stored_bytes(folder / title, items, profile, days)
        print(
            f"{title}: packet {hot:,.0f} B, {cold:,.0f} B once cold;"
            f" events {events:,.0f} B; the rest of the database {rest:,.0f} B"
        )
        return hot, cold, events, rest

    def month(title, hot, cold, events, rest, hot_nights):
        nights = hot_nights, NIGHTS - hot_nights, OutletSettings().keep_days, NIGHTS
        parts = np.multiply((hot, cold, events, rest), nights) * ZTF_ALERTS_PER_NIGHT / 1e9
        terms = " + ".join(f"{part:.1f}" for part in parts)
        print(f"  {NIGHTS} nights, {title}: {parts.sum():.0f} GB = {terms}")

    measure("Rubin", loads.rubin_load(count // 10))
    # A load repeats its packets, which then compress far better than a night's do.
    real = (path.read_bytes() for path in loads.DATA.glob("packets/ztf/v*/*.avro"))
    cold = measure("ZTF, the real files", real)[1]
    hot, _, *database = measure("ZTF", loads.ztf_load(count))
    month("default settings", hot, cold, *database, 8)
    kept = measure("ZTF, laptop profile", loads.ztf_load(count), Profile.LAPTOP, 2)[1]
    real = (path.read_bytes() for path in loads.DATA.glob("packets/ztf/v*/*.avro"))
    soon = measure("ZTF, the real files, after three hours", real, Profile.LAPTOP, 3 / 24)[1]
    hot = HOT_NIGHT_SHARE * hot + (1 - HOT_NIGHT_SHARE) * soon
    month("laptop, the load's mix", hot, kept, *database, 1)
    share = transient_share()
    month(f"laptop, a night's mix ({share:.1%} kept)", hot, cold * share, *database, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["cpu", "disk"])
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--alerts", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "disk":
            cpu(Path(folder), options.seconds)
        if options.only != "cpu":
            disk(Path(folder), options.alerts)


if __name__ == "__main__":
    main()
