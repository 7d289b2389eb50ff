"""CPU time for each alert in each process of a distributed run, and the run's top rate.

    python -m benchmarks.sizing

One of each worker runs on a Kafka and a PostgreSQL of the benchmark's own. Packets, with cutouts,
wait in `tocsin.raw` as a backlog or arrive at Rubin's steady rate.
"""

import argparse
import signal
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import psutil

from benchmarks.deployment import Deployment, deployed
from benchmarks.drills import send
from benchmarks.loads import ALERTS_PER_SECOND, avro_yardstick, rubin_load, ztf_load

WARM_UP = 200
PUBLISH_AT_ONCE = 50


def cpu_seconds(deployment: Deployment) -> Counter[str]:
    """What each process has used so far, with its descendants."""
    services = deployment.folder / "services"
    roots = {workers[0].pid: name for name, workers in deployment.workers.items()}
    roots[int((services / "kafka" / "pid").read_text())] = "Kafka"
    postmaster = (services / "postgres" / "data" / "postmaster.pid").read_text()
    roots[int(postmaster.split()[0])] = "PostgreSQL"
    used: Counter[str] = Counter(dict.fromkeys(roots.values(), 0))
    for pid, name in roots.items():
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used[name] += sum(process.cpu_times()[:4])
    return used


def measure(deployment: Deployment, packets: Sequence[bytes], *, steady: bool) -> dict[str, float]:
    """Microseconds of CPU for each alert in each process and in all, and alerts a second."""
    if not steady:  # a backlog builds up, so that the sender takes no core while we time
        deployment.workers["ingest"][0].send_signal(signal.SIGSTOP)
        for start in range(0, len(packets), PUBLISH_AT_ONCE):
            deployment.publish(packets[start : start + PUBLISH_AT_ONCE])
        deployment.workers["ingest"][0].send_signal(signal.SIGCONT)
    before, started = cpu_seconds(deployment), time.monotonic()
    if steady:
        send(deployment, iter(packets), ALERTS_PER_SECOND)
    deployment.wait_until(deployment.is_idle)
    seconds, after = time.monotonic() - started, cpu_seconds(deployment)
    costs = {name: (after[name] - before[name]) / len(packets) * 1e6 for name in after}
    return costs | {"all": sum(costs.values()), "alerts/s": len(packets) / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--alerts", type=int, default=10_000, help="of ZTF; a fifth as many Rubin")
    count = parser.parse_args().alerts
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the services are ended

    rows = {}
    with deployed(workers_per_stage=1) as deployment:
        measure(deployment, [*ztf_load(WARM_UP, 9), *rubin_load(WARM_UP, 9)], steady=True)
        for seed, (pace, steady) in enumerate([("333/s", True), ("flat out", False)]):
            ztf = list(ztf_load(count, seed))
            rows[f"ZTF, {pace}"] = measure(deployment, ztf, steady=steady)
            rubin = list(rubin_load(count // 5, seed + 2))
            rows[f"Rubin, {pace}"] = measure(deployment, rubin, steady=steady)

    print(f"{'CPU µs per alert':18}" + "".join(f"{name:>12}" for name in rows["ZTF, 333/s"]))
    for load, row in rows.items():
        print(f"{load:18}" + "".join(f"{value:12,.0f}" for value in row.values()))
    ratio = rows["ZTF, flat out"]["alerts/s"] * avro_yardstick(ztf[:1000])
    print(f"\nZTF flat out is {ratio:.2f} times the yardstick.")


if __name__ == "__main__":
    main()
