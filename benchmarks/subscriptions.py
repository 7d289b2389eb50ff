"""What subscriptions cost, and how soon a subscriber hears: python -m benchmarks.subscriptions."""

import argparse
import bisect
import re
import selectors
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from sqlalchemy import func, select

from benchmarks.loads import ALERTS_PER_SECOND, ztf_load
from benchmarks.serving import CLASSES, add_filters, serving
from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.pipeline.relay import Relay
from broker.pipeline.topics import STAGES
from broker.services.subscriptions import subscriptions
from broker.store.journal import journal
from broker.stream.kafka.group import GATHER_S
from schemas.alerts import Packet
from schemas.subscriptions import SubscriptionContent
from workers.runtime.processes import opener

FILTERS = 100
MESSAGE = re.compile(r'"issued_at":"([^"]+)","alert_id":"(\d+)"')


EXPRESSIONS = (
    "drb > {x} and not (sgscore1 > 0.5 and distpsnr1 < 2) and age_days < 10 and {name} > 0.3",
    "{name} > {x} and 16 < mag < 19.5 and abs(galactic_latitude_deg) > 10 and survey == 'ztf'",
    "g_r < {x} - 0.6 and rise_mag_per_day > 0.1 and isdiffpos == 't' and nbad == 0",
    "(rb > {x} or reliability > {x}) and magnr - magpsf > 1.5 and not known(matches.star)",
    "mine.score > {x} or ({name} > 0.9 and last_mag - 5 * log10(host_distance_mpc) - 25 < -19)",
)
FEATURES = (
    "{name} > {x} and shape.rise_days < 20",
    "periodic > {x} and 0.2 < period.period_days < 1",
)


def add_expressions(broker, count, forms=EXPRESSIONS):
    """Everyday cuts, each with limits of its own."""
    rng = np.random.default_rng(0)
    for i in range(count):
        where = forms[i % len(forms)].format(x=rng.uniform(0.5, 0.95), name=CLASSES[i % 7])
        content = SubscriptionContent(filter={"where": where})
        subscriptions.save(broker, f"e{i}", content, "benchmark", replace=True)


def add_feature_expressions(broker, count):
    """Two in twelve also read light-curve features, for which the relay loads curves."""
    add_expressions(broker, count, EXPRESSIONS * 2 + FEATURES)


class Inline:
    """A home whose every stage runs in this thread, so that CPU time is the whole cost."""

    def __init__(self, stack, home, filters, add):
        self.broker = stack.enter_context(Broker(home))
        add(self.broker, filters)
        self.stages = [opener(group)(self.broker) for _, group in STAGES]
        for stage in self.stages:
            stack.callback(stage.close)
        self.relay = Relay(self.broker)

    def run(self, packets):
        """CPU seconds before the relay, and in it."""
        started = time.process_time()
        take_in(self.broker, packets)
        for stage in self.stages:
            while stage.step(0):
                pass
        classified = time.process_time()
        while self.relay.step():
            pass
        return classified - started, time.process_time() - classified


def cost(folder, packets, size, add):
    """Feed the same batches in turn to a home without filters and to one with them."""
    with ExitStack() as stack:
        homes = [Inline(stack, folder / f"{add.__name__}-{size}-{n}", n, add) for n in (0, FILTERS)]
        batches = [packets[start : start + size] for start in range(0, len(packets), size)]
        spent = np.array([[home.run(batch) for home in homes] for batch in batches])
        passed = sum(each.passed for each in subscriptions.listed(homes[1].broker))
        with homes[0].broker.database.read() as connection:
            stored = connection.scalar(select(func.sum(func.length(journal.c.results))))
    per_alert = spent[1:].sum(axis=0) / (len(packets) - size) * 1e6  # the first batch warms up
    pipeline, (idle, busy) = per_alert[:, 0].mean(), per_alert[:, 1]
    print(
        f"{add.__name__}, batches of {size}:"
        f" CPU per alert {pipeline:.0f} µs before the relay; in it {idle:.1f} µs"
        f" with no filter and {busy:.1f} µs with {FILTERS}, which pass"
        f" {passed / len(packets) / FILTERS:.1%} each; throughput falls by"
        f" {1 - (pipeline + idle) / (pipeline + busy):.1%};"
        f" the journal takes {stored / len(packets):.0f} bytes an alert"
    )


def listen(url, queries, heard, stop):
    """Read streams, and note when the first gives each alert and when its result was stored."""
    with selectors.DefaultSelector() as ready, ExitStack() as stack:
        for query in queries:
            connection = stack.enter_context(socket.create_connection((url.hostname, url.port)))
            connection.sendall(
                f"GET /v1/stream?{query} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()
            )
            ready.register(connection, selectors.EVENT_READ, query)
        unfinished = b""
        while not stop.is_set():
            for key, _ in ready.select(0.1):
                data = key.fileobj.recv(1 << 20)
                if key.data == queries[0]:
                    whole, _, unfinished = (unfinished + data).rpartition(b"\n")
                    now = time.time()
                    for issued, alert_id in MESSAGE.findall(whole.decode()):
                        heard[alert_id] = now, datetime.fromisoformat(issued).timestamp()


def offer(broker, packets, heard):
    """Seconds to the subscriber from each packet's arrival, and from its stored result."""
    due = (time.time() + np.arange(len(packets)) / ALERTS_PER_SECOND).tolist()
    names, tick = [], due[0]
    while len(names) < len(packets):
        tick = max(tick + GATHER_S, time.time())
        time.sleep(max(tick - time.time(), 0))
        receipt = take_in(broker, packets[len(names) : bisect.bisect(due, tick)])
        names += receipt.accepted
    deadline = time.time() + 180
    while missing := len(set(names).difference(heard.copy())):
        if time.time() > deadline:
            sys.exit(f"{missing} of {len(names)} alerts never reached the subscriber")
        time.sleep(0.1)
    received, stored = np.array([heard[name] for name in names]).T
    return received - due, received - stored


@contextmanager
def listening(broker, streams):
    """Open streams, and note when the first of them hears of each alert, and when it was stored."""
    heard, stop = {}, threading.Event()
    url = urlsplit((broker.home / "url").read_text().strip())
    token = (broker.home / "token").read_text().strip()
    queries = ["after=0", *(f"subscription=f{i}" for i in range(streams - 1))]
    queries = [f"{query}&token={token}" for query in queries]
    listener = threading.Thread(target=listen, args=(url, queries, heard, stop))
    listener.start()
    try:
        yield heard
    finally:
        stop.set()
        listener.join()


def latency(folder, packets, streams):
    """A whole server with every catalogue and 100 filters, of which some have a stream open."""
    with (
        serving(folder / f"latency-{streams}", FILTERS) as (broker, _),
        listening(broker, streams) as heard,
    ):
        offer(broker, packets[:ALERTS_PER_SECOND], heard)  # until every worker is up
        delays = offer(broker, packets[ALERTS_PER_SECOND:], heard)
    for start, seconds in zip(("packet in", "result stored"), delays, strict=True):
        median, p99 = np.percentile(seconds * 1e3, [50, 99])
        print(
            f"{start} to subscriber out at {ALERTS_PER_SECOND} alerts/s, {FILTERS} filters,"
            f" {streams} open: median {median:.0f} ms, p99 {p99:.0f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alerts", type=int, default=6000)
    parser.add_argument("--only", choices=["cost", "latency"])
    options = parser.parse_args()
    packets = [Packet(data, "load") for data in ztf_load(options.alerts)]
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "latency":
            for add in (add_filters, add_expressions, add_feature_expressions):
                cost(Path(folder), packets, 1000, add)
                cost(Path(folder), packets[:1600], 16, add)
        if options.only != "cost":
            for streams in (1, FILTERS):
                latency(Path(folder), packets, streams)


if __name__ == "__main__":
    main()
