"""A server that follows a Kafka feed of 333 ZTF alerts a second: python -m benchmarks.live.

Packets are published one by one, as a survey's are. The feed's own CPU is not counted.
"""

import signal
import tempfile
import time
from pathlib import Path

from confluent_kafka import Producer

from benchmarks import loads
from benchmarks.deployment import services
from benchmarks.drills import classified
from benchmarks.serving import serving
from benchmarks.steady import cpu_seconds

SECONDS, RUNS = 10, 3
SOURCE = '[sources.feed]\nkind = "kafka"\naddress = "{}"\ntopics = ["{}"]\n'


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the services are ended
    count = loads.ALERTS_PER_SECOND * SECONDS
    with services() as deployment, tempfile.TemporaryDirectory() as folder:
        address, topic = deployment.broker.settings.kafka.address, "survey"
        deployment.broker.log.end(topic)  # which makes it
        Path(folder, "tocsin.toml").write_text(SOURCE.format(address, topic))
        producer = Producer({"bootstrap.servers": address, "linger.ms": 0, "log_level": 3})
        with serving(Path(folder)) as (broker, server):
            for run in range(RUNS + 1):
                packets = list(loads.ztf_load(count, run + 1))
                wanted = classified(broker) + count
                before, start = cpu_seconds(server), time.monotonic()
                for sent, packet in enumerate(packets):
                    time.sleep(max(start + sent / loads.ALERTS_PER_SECOND - time.monotonic(), 0))
                    producer.produce(topic, packet)
                    producer.poll(0)
                producer.flush()
                deployment.wait_until(lambda wanted=wanted: classified(broker) >= wanted, 0.1)
                if run:  # in the first, the source joins its group
                    print(f"{(cpu_seconds(server) - before) / SECONDS:.0%} of a core", flush=True)


if __name__ == "__main__":
    main()
