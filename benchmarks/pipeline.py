"""The whole pipeline against the yardsticks: python -m benchmarks.pipeline [CASE...]."""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import loads
from benchmarks.deployment import services
from benchmarks.drills import classified
from benchmarks.serving import seconds_to_ingest, serving
from broker.pipeline import memory
from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.simulate.packets import Measurement, ztf_packet
from schemas.alerts import Packet
from workers.runtime.drain import drain

LOADS = {
    "ztf": (loads.ztf_load, loads.avro_yardstick),
    "voevent": (loads.voevent_load, loads.voevent_yardstick),
    "rubin": (loads.rubin_load, loads.avro_yardstick),
    "ztf-known": (
        partial(loads.ztf_load, known=loads.REALISTIC_KNOWN_FRACTION),
        loads.avro_yardstick,
    ),
    "rubin-known": (loads.realistic_rubin_load, loads.avro_yardstick),
}
RUNS = 3


def throughput(broker, folder, kind, count, title, runs=RUNS, first_seed=1):
    """Time some loads, each beside its yardstick; print and return the median rate."""
    load, yardstick = LOADS[kind]
    rates, ratios = [], []
    for seed in range(first_seed, first_seed + runs):
        packets = loads.write(load(count, seed), folder / "packets")
        os.sync()
        sample = [path.read_bytes() for path in islice(packets.iterdir(), count // 20)]
        per_packet = yardstick(sample)
        rates.append(count / seconds_to_ingest(broker, packets))
        ratios.append(rates[-1] * per_packet)
        shutil.rmtree(packets)
    print(
        f"{title}: {count:,} alerts in {count / statistics.median(rates):.1f} s,"
        f" {statistics.median(rates):,.0f} alerts/s, {statistics.median(ratios):.2f}× the yardstick"
        f" ({min(ratios):.2f} to {max(ratios):.2f}; yardstick {per_packet * 1e6:,.0f} µs)",
        flush=True,
    )
    return statistics.median(rates)


def embedded(folder, kind, count, title, runs=RUNS, first_seed=1):
    with serving(folder / kind) as (broker, _):
        throughput(broker, folder, kind, count, title, runs, first_seed)


def distributed(folder):
    with services() as deployment, serving(deployment.broker.home) as (broker, _):
        throughput(broker, folder, "ztf", 15_000, "ZTF on Kafka and PostgreSQL")
        throughput(broker, folder, "rubin", 2000, "Rubin on Kafka and PostgreSQL", first_seed=30)


def held(folder, seconds=60):
    """Rubin's rate on Kafka and PostgreSQL. The same cores make packets as they fall due."""
    rate, delays = loads.ALERTS_PER_SECOND, []
    with services() as deployment, serving(deployment.broker.home) as (broker, _):
        memory.keep_freed()
        before = classified(broker)
        packets, sent, start = loads.rubin_load(rate * seconds, 30), 0, time.monotonic()
        while sent < rate * seconds:
            time.sleep(max(start + (sent + rate // 2) / rate - time.monotonic(), 0))
            due = min(int((time.monotonic() - start) * rate) - sent, 200)
            batch = [Packet(data, "load") for data in islice(packets, due)]
            sent += len(take_in(broker, batch, repair=False).accepted)
            delays.append(time.monotonic() - start - (classified(broker) - before) / rate)
    quarters = [f"{max(part):.1f}" for part in np.array_split(delays, 4)]
    print(
        f"Rubin at {rate}/s for {seconds} s; most seconds behind, by quarter: {', '.join(quarters)}"
    )


def realistic(folder):
    with serving(folder / "known") as (broker, _):
        throughput(broker, folder, "ztf-known", 15_000, "ZTF, mostly known objects")
        throughput(broker, folder, "rubin-known", 6000, "Rubin, likewise, mixed", first_seed=30)


def long_curves(folder):
    """One more alert for each of some objects, with curves of growing length; simulated points."""
    objects = 40
    with Broker(folder / "long") as broker:
        for size in (10, 100, 1000, 10_000):
            history = [
                Measurement(58_000 + 0.3 * i, "gr"[i % 2], 18 + i * 7 % 11 / 10)
                for i in range(size)
            ]
            for visit, points in enumerate((history, history[-30:])):
                packets = [
                    ztf_packet(
                        size * 1000 + 2 * i + visit,
                        f"ZTF{size}n{i}",
                        ra=i,
                        mjd=61_001 + visit,
                        history=points,
                    )
                    for i in range(objects)
                ]
                start = time.process_time()
                take_in(broker, [Packet(data, "long") for data in packets])
                drain(broker)
            if size > 10:  # the first size warms up
                cost = (time.process_time() - start) / objects
                print(f"A curve of {size:,} points: {cost * 1e3:.2f} ms an alert")


CASES = {
    "ztf": lambda folder: embedded(folder, "ztf", 15_000, "ZTF"),
    "burst": lambda folder: embedded(folder, "ztf", 40_000, "A burst of ZTF", 1, 10),
    "rubin": lambda folder: embedded(
        folder, "rubin", 4000, "Rubin, a year of history", first_seed=30
    ),
    "voevent": lambda folder: embedded(folder, "voevent", 10_000, "VOEvent", first_seed=20),
    "realistic": realistic,
    "kafka": distributed,
    "held": held,
    "long": long_curves,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().cases or CASES:
            CASES[name](Path(folder))


if __name__ == "__main__":
    main()
