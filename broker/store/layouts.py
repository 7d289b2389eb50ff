"""Arrays in rows. A row names its arrays' layouts by key, so that none is ever rewritten."""

import zlib
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, select

from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import layouts
from schemas.arrays import Ragged
from schemas.first_layouts import FIRST_LAYOUTS
from schemas.layouts import ARRAYS, parse

KEYS = {name: zlib.crc32(array.layout.encode()) for name, array in ARRAYS.items()}
"""Of the present layouts. The key 0 means an array's first layout."""
_KNOWN = Prepared(lambda _: select(layouts.c.key))


def register(connection: Connection) -> None:
    """Record the present layouts, in any transaction that writes arrays."""
    if not {key for (key,) in _KNOWN.rows(connection)}.issuperset(KEYS.values()):
        rows: bulk.Columns = {
            "key": [*KEYS.values()],
            "layout": [a.layout for a in ARRAYS.values()],
        }
        bulk.insert(connection, layouts, rows, "ignore")


def unpack(
    connection: Connection, name: str, blobs: Sequence[bytes], keys: Sequence[int]
) -> Ragged:
    """The inverse of `Ragged.pack`, for one of `ARRAYS`, whatever layout each blob is in."""
    array = ARRAYS[name]

    def read(some: Sequence[bytes], layout: str) -> Ragged:
        width = parse(layout)[0].itemsize
        rows = array.read(bytearray().join(some), layout)
        return Ragged.from_counts(rows, [len(blob) // width for blob in some])

    if set(keys) <= {KEYS[name]}:
        return read(blobs, array.layout)
    known = {0: FIRST_LAYOUTS[name], **dict(connection.execute(select(layouts)).all())}
    groups = {key: np.flatnonzero(np.equal(keys, key)) for key in set(keys)}
    parts = [read([blobs[i] for i in rows.tolist()], known[key]) for key, rows in groups.items()]
    return Ragged.concatenate(parts).take(np.argsort(np.concatenate([*groups.values()])))
