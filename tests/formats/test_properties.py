import os
import subprocess
import sys
from pathlib import Path
from random import Random

from broker.formats.render import render_alerts
from tests.formats.fuzz import seeds
from tests.formats.reading import alert, digest, read


def run_capped(*arguments):
    """In a process of its own, since a cap on memory cannot be lifted again."""
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        timeout=600,
        check=True,
    ).stdout


def test_no_mutant_raises_or_harms_its_batch():
    accepted = int(run_capped("-m", "tests.formats.fuzz", "1", "800").split()[0])
    assert 100 < accepted < 700


def test_a_bomb_is_refused_within_the_memory_cap():
    script = """
import gzip, resource
from tests.formats.reading import reason
bomb = gzip.compress(bytes(2**24)) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
print(reason(bomb))
"""
    assert "larger than the limit of 128 MiB" in run_capped("-c", script)


def test_order_and_batch_mates_change_nothing():
    packets, random = seeds(), Random(0)
    for _ in range(10):
        batch = random.choices([*packets, b"?"], k=20)
        sound = [i for i, packet in enumerate(batch) if packet != b"?"]
        parsed = read(*batch)
        assert parsed.packet_index.tolist() == sound
        assert render_alerts(parsed.alerts) == [alert(batch[i]) for i in sound]
        assert parsed.alerts.sightings["digest"].tolist() == [digest(batch[i]) for i in sound]


def test_nothing_in_gives_nothing_out():
    parsed = read()
    assert (len(parsed.alerts), len(parsed.packet_index), parsed.rejections) == (0, 0, [])
