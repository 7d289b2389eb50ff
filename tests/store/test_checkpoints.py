"""SQLite's write-ahead log is copied into the file as it fills."""

from contextlib import closing
from pathlib import Path

import pytest

from broker.store import database


@pytest.fixture(params=["store", "link"])
def store(tmp_path, request):
    (tmp_path / "link").symlink_to(tmp_path / "store")
    with closing(database.Database(tmp_path / request.param)) as opened:
        with opened.write() as connection:
            connection.exec_driver_sql("CREATE TABLE filler (data BLOB)")
        yield opened


def fill(store, quarters):
    """Write so many quarters of a log, and give its size after each."""
    sizes = []
    for _ in range(quarters):
        with store.write(durable=False) as connection:
            size = database.CHECKPOINT_BYTES // 4
            connection.exec_driver_sql("INSERT INTO filler VALUES (zeroblob(?))", (size,))
        sizes.append(
            Path(store.url.database).with_name("store-wal").stat().st_size
            / database.CHECKPOINT_BYTES
        )
    return sizes


def test_the_log_starts_afresh_once_it_is_full(store):
    assert max(fill(store, 9)) < 1.3


def test_a_long_read_delays_that_and_holds_up_no_writer(store):
    with store.read() as reader:
        reader.exec_driver_sql("BEGIN")
        assert reader.exec_driver_sql("SELECT count(*) FROM filler").scalar() == 0
        assert fill(store, 6)[-1] > 1.5
    assert fill(store, 2)[-1] <= 1
    with store.read() as reader:
        assert reader.exec_driver_sql("SELECT count(*) FROM filler").scalar() == 8
