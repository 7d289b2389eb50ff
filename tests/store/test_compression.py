"""Light curves are compressed in the store and on the topics, and come back byte for byte."""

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
    assert expand(compress(curves.views()[0], POINT.itemsize)) == curves.rows.tobytes()
    message = wire.encode(curves, compact=True)
    assert wire.decode(message, Ragged).rows.tobytes() == curves.rows.tobytes()
    assert size < 1000 or len(message) < curves.rows.nbytes / 4


def test_a_long_curve_that_was_stored_as_a_zstandard_frame_is_read(broker):
    history = [Measurement(60_000 + day, "g", 18) for day in range(300)]
    feed(broker, ztf_packet(1, "ZTF26a", history=history))
    with broker.database.write() as connection:
        stored = histories.load(connection, ["ZTF26a"]).histories.points.rows.tobytes()
        connection.execute(update(tables.histories).values(points=zstandard.compress(stored)))
        again = histories.load(connection, ["ZTF26a"]).histories.points.rows
    assert (len(again), again.tobytes()) == (301, stored)
