"""A server that follows a Kafka feed of 333 ZTF alerts a second: python -m benchmarks.live.

Packets are published one by one, as a survey's are. The feed shares the two cores, but its CPU is
not counted.
"""

import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from confluent_kafka import Producer

from benchmarks import loads
from benchmarks.deployment import services
from benchmarks.drills import classified
from benchmarks.serving import serving
from benchmarks.steady import cpu_seconds
from benchmarks.subscriptions import listening
from schemas.alerts import Packet

SECONDS, RUNS, STREAMS = 10, 3, 100
SOURCE = '[sources.feed]\nkind = "kafka"\naddress = "{}"\ntopics = ["{}"]\n'


def publish(deployment, topic, broker, packets):
    """Return when each packet was due, once all are classified."""
    address = deployment.broker.settings.kafka.address
    producer = Producer({"bootstrap.servers": address, "linger.ms": 0})
    producer.list_topics(topic)  # which connects it
    wanted = classified(broker) + len(packets)
    due = time.time() + np.arange(len(packets)) / loads.ALERTS_PER_SECOND
    for packet, when in zip(packets, due.tolist(), strict=True):
        time.sleep(max(when - time.time(), 0))
        producer.produce(topic, packet)
        producer.poll(0)
    producer.flush()
    deployment.wait_until(lambda: classified(broker) >= wanted, 0.1)
    return due


@contextmanager
def following(deployment, topic, **options):
    """A server whose source has joined its group."""
    deployment.broker.log.end(topic)  # which makes it
    with tempfile.TemporaryDirectory() as folder:
        source = SOURCE.format(deployment.broker.settings.kafka.address, topic)
        Path(folder, "tocsin.toml").write_text(source)
        with serving(Path(folder), **options) as (broker, server):
            publish(deployment, topic, broker, load(0))
            yield broker, server


def load(seed):
    return list(loads.ztf_load(loads.ALERTS_PER_SECOND * SECONDS, seed))


def cpu(deployment):
    with following(deployment, "cpu") as (broker, server):
        for seed in range(1, RUNS + 1):
            packets, before = load(seed), cpu_seconds(server)
            publish(deployment, "cpu", broker, packets)
            print(f"CPU: {(cpu_seconds(server) - before) / SECONDS:.0%} of a core", flush=True)


def latency(deployment):
    with (
        following(deployment, "latency", filters=STREAMS) as (broker, _),
        listening(broker, STREAMS) as heard,
    ):
        for seed in range(1, RUNS + 1):
            packets = load(seed)
            headers = broker.reader.read([Packet(data, "") for data in packets]).alerts.headers
            due = publish(deployment, "latency", broker, packets)
            time.sleep(1)
            delays = [heard[header.id][0] for header in headers] - due
            median, p99 = np.percentile(delays * 1e3, [50, 99])
            print(f"To a subscriber, of {STREAMS}: median {median:.0f} ms, p99 {p99:.0f} ms")


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the services are ended
    with services() as deployment:
        cpu(deployment)
        latency(deployment)


if __name__ == "__main__":
    main()
