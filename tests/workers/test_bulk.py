"""Long runs of packets, and the processes that they start."""

import json
import subprocess
import sys
from io import BytesIO
from itertools import chain
from pathlib import Path

import fastavro
import pytest

from broker.formats import limits
from broker.pipeline import classify, intake, rejects
from broker.pipeline.intake import take_in_batches
from broker.services.query import alerts
from broker.simulate.packets import Measurement, voevent_packet, ztf_packet
from broker.store import histories
from schemas.alerts import POINT, Packet
from schemas.errors import UnavailableError
from tests.harness import feed, snapshot
from workers.runtime.bulk import OWN_PROCESSES_FROM


def batch(*candids):
    return [Packet(ztf_packet(candid, f"ZTF26a{candid}"), "") for candid in candids]


@pytest.fixture
def in_twos(monkeypatch):
    for name in ("FIRST_BATCH_PACKETS", "BATCH_PACKETS"):
        monkeypatch.setattr(intake, name, 2)


def test_batches_shrink_when_packets_hold_many_alerts(embedded, in_twos):
    def container(*candids):
        readers = [fastavro.reader(BytesIO(packet.data)) for packet in batch(*candids)]
        fastavro.writer(file := BytesIO(), readers[0].writer_schema, chain(*readers))
        return Packet(file.getvalue(), "")

    packets = (container(first, first + 1) for first in range(1, 9, 2))
    assert [len(r.accepted) for r in take_in_batches(embedded, packets)] == [4, 2, 2]


def test_a_batch_that_is_read_ahead_knows_the_one_before(broker, in_twos):
    batches = [batch(1, 2), batch(2, 3), batch(3, 3), batch(1, 4)]
    receipts = [(r.accepted, r.duplicates) for r in take_in_batches(broker, chain(*batches))]
    assert receipts == [(["1", "2"], []), (["3"], ["2"]), ([], ["3", "3"]), (["4"], ["1"])]
    assert alerts.original(broker, "3") == batches[1][1].data


def test_no_batch_is_acknowledged_before_its_bytes_are_kept(embedded, monkeypatch, in_twos):
    def full(_):
        raise UnavailableError("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(embedded.packets, "append", full)
        next(take_in_batches(embedded, iter(batch(1, 2, 3))))
    assert [r.accepted for r in take_in_batches(embedded, iter(batch(1, 2)))] == [["1", "2"]]


def test_workers_import_nothing_from_the_users_folder(tmp_path):
    (tmp_path / "schemas.py").write_text("open('imported', 'w')")
    (folder := tmp_path / "night").mkdir()
    for n in range(OWN_PROCESSES_FROM + 1000):
        (folder / f"{n}.xml").write_bytes(voevent_packet(f"ivo://example.org/a#{n}", ra=n / 10 + 1))
    program = Path(sys.executable).with_name("tocsin")
    command = [program, "ingest", "night", "--home", "home", "--format", "json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["accepted"] == OWN_PROCESSES_FROM + 1000
    assert not (tmp_path / "imported").exists()


def test_long_curves_are_classified_a_few_at_a_time(broker, monkeypatch):
    history = [Measurement(60_990 + night) for night in range(9)]
    sizes, real = [], classify.load
    monkeypatch.setattr(histories, "PORTION_BYTES", 25 * POINT.itemsize)
    monkeypatch.setattr(classify, "load", lambda b, ids: sizes.append(len(ids)) or real(b, ids))
    feed(broker, *(ztf_packet(n, f"ZTF26a{n}", ra=n, history=history) for n in range(1, 6)))
    assert (max(sizes), len(snapshot(broker)[0])) == (2, 5)


def test_an_alert_that_would_overfill_its_curve_is_set_aside_alone(embedded, monkeypatch):
    monkeypatch.setattr(limits, "POINTS_PER_OBJECT", 50)
    history = [Measurement(60_900 + night) for night in range(49)]
    feed(embedded, ztf_packet(1, history=history))
    feed(embedded, ztf_packet(2, mjd=61_002), ztf_packet(3, "ZTF26other", ra=3))
    (rejected,) = rejects.latest(embedded, 9)
    assert (rejected.origin, "more than 50 points" in rejected.reason) == ("alert 2", True)
    assert [row["n_alerts"] for row in snapshot(embedded)[0].values()] == [1, 1]
