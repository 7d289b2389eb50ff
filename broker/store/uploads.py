"""What observers send. No publisher holds a copy, so it is kept apart from any retention."""

import hashlib

from sqlalchemy import Column, LargeBinary, Table, select

from broker.store import bulk
from broker.store.database import Database
from broker.store.tables import Key, metadata
from schemas.errors import NotFoundError

uploads = Table(
    "uploads",
    metadata,
    Column("key", Key, primary_key=True),  # a report's id, or a file's hash
    Column("data", LargeBinary, nullable=False),
)


def keep(database: Database, data: bytes, key: str | None = None) -> str:
    """Store bytes for good and return their key, which by default is their hash."""
    key = key or hashlib.sha256(data).hexdigest()
    with database.write() as connection:
        bulk.insert(connection, uploads, {"key": [key], "data": [data]}, "ignore")
    return key


def read(database: Database, key: str) -> bytes:
    """What was stored."""
    with database.read() as connection:
        data: bytes | None = connection.scalar(select(uploads.c.data).where(uploads.c.key == key))
    if data is None:
        raise NotFoundError("this home does not hold the uploaded file")
    return data
