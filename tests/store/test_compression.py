"""Light curves are compressed in the store and on the topics, and come back byte for byte."""

from contextlib import suppress

import numpy as np
import pytest
import zstandard
from sqlalchemy import update

from broker.simulate.packets import Measurement, ztf_packet
from broker.store import histories, tables
from schemas import wire
from schemas.alerts import POINT
from schemas.arrays import Ragged, blank
from schemas.compression import compress, expand
from tests.harness import feed


def points(size):
    rows = blank(POINT, size, survey=b"rubin")
    rows["mjd"], rows["mag"] = np.random.default_rng(size).normal(size=(2, size))
    return rows


@pytest.mark.parametrize("size", [0, 1, 90, 91, 30_000])
def test_a_curve_of_any_length_comes_back(size):
    curves = Ragged.from_counts(points(size), [size])
    blob = compress(curves.views()[0], POINT.itemsize)
    assert expand(blob, curves.rows.nbytes) == curves.rows.tobytes()
    message = wire.encode(curves, compact=True)
    assert wire.decode(message, Ragged).rows.tobytes() == curves.rows.tobytes()
    assert size < 1000 or len(message) < curves.rows.nbytes / 4


@pytest.mark.parametrize("size", [50, 500])
def test_damage_is_an_error_that_a_worker_sets_aside(size):
    rows, random = points(size), np.random.default_rng(0)
    blob = compress(Ragged.from_counts(rows, [size]).views()[0], POINT.itemsize)
    for damaged, size_bytes in (blob[:-9], rows.nbytes), (blob, 7), (b"x", rows.nbytes):
        with pytest.raises(ValueError, match="damaged"):
            expand(damaged, size_bytes)
    for _ in range(500):
        damaged = bytearray(blob)
        damaged[int(len(blob) ** random.random()) - 1] = random.integers(256)
        with suppress(ValueError):
            assert len(expand(bytes(damaged), rows.nbytes)) == rows.nbytes


def test_a_long_curve_that_was_stored_as_a_zstandard_frame_is_read(broker):
    history = [Measurement(60_000 + day, "g", 18) for day in range(300)]
    feed(broker, ztf_packet(1, "ZTF26a", history=history))
    with broker.database.write() as connection:
        stored = histories.load(connection, ["ZTF26a"]).histories.points.rows.tobytes()
        connection.execute(update(tables.histories).values(points=zstandard.compress(stored)))
        again = histories.load(connection, ["ZTF26a"]).histories.points.rows
    assert (len(again), again.tobytes()) == (301, stored)
