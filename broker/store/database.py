"""Connections to SQLite or PostgreSQL, and the transactions that everything else runs in."""

import fcntl
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from broker.store import migrations
from schemas.errors import InvalidInputError, TooLargeError, UnavailableError

T = TypeVar("T")
logger = logging.getLogger(__name__)

CHECKPOINT_BYTES = 1 << 26
SQLITE_PRAGMAS = (
    "page_size = 8192",  # of a new file
    "synchronous = FULL",
    "secure_delete = OFF",
    "cache_size = -16384",
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {CHECKPOINT_BYTES}",  # so a larger log is one that has filled since
)
LOST_RACE = ("23505", "40001", "40P01")
"""PostgreSQL's unique violation, serialisation failure and deadlock."""
READ_ONLY = "25006"
"""A write reached a standby, as it does on connections made before a failover."""
BEYOND_A_LIMIT = "54"
"""The class of such errors as a key too long for its index, which no waiting cures."""
OPERATORS_FAULTS = (READ_ONLY, "25P03", "25P04", "42501", "XX001", "XX002")
"""Also the timeouts of a transaction, a missing grant and damaged files: no alert causes them."""
LIBPQ_OPTIONS = {
    "client_encoding": "UTF8",
    "connect_timeout": 10,
    # Left alone, libpq waits for over two hours on a link that has silently died.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
ATTEMPTS = 50


class StaleReadError(UnavailableError):
    """What a transaction was computed from has changed since it was read."""

    def __init__(self) -> None:
        super().__init__("another worker changed the same rows; try again")


def retrying(attempt: Callable[[], T]) -> T:
    """Run a read, compute and write sequence until no other worker has overtaken it."""
    for _ in range(ATTEMPTS):
        try:
            return attempt()
        except StaleReadError:
            continue
    raise UnavailableError("other workers keep changing the same objects")


class Database:
    """An open database, migrated to the present schema."""

    def __init__(self, where: str | Path) -> None:
        """Open the database at a URL, or the SQLite file at a path."""
        self.url = (
            URL.create("sqlite", database=str(where)) if isinstance(where, Path) else _parse(where)
        )
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self._log = Path(f"{Path(str(self.url.database)).resolve()}-wal")
            self.engine = create_engine(self.url, connect_args={"timeout": 60}, max_overflow=-1)
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            self.engine = create_engine(self.url, pool_pre_ping=True, connect_args=LIBPQ_OPTIONS)
        with self.read() as connection:
            if not self.is_sqlite:
                _require_utf8(connection)
            if migrations.is_current(connection):
                return
        if self.is_sqlite:
            with self._turn(), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(lock_key("migrations"))))
            migrations.upgrade(connection)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees what is committed when it starts."""
        driver = self.engine.dialect.loaded_dbapi
        try:
            with self.engine.connect() as connection:
                yield connection
        except PoolTimeoutError as error:
            raise UnavailableError("every connection to the database is busy") from error
        except (DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            state, problem = getattr(cause, "sqlstate", None) or "", str(cause).partition("\n")[0]
            if state in LOST_RACE or "UNIQUE constraint" in str(cause):
                raise StaleReadError from error
            if state == READ_ONLY:
                self.engine.dispose()
            if state.startswith(BEYOND_A_LIMIT):
                raise TooLargeError(f"beyond a limit of the database: {problem}") from error
            if (
                state in OPERATORS_FAULTS
                or isinstance(cause, driver.OperationalError | driver.InterfaceError)
                or type(cause) is sqlite3.DatabaseError  # a damaged file
            ):
                raise UnavailableError(
                    f"cannot use the database {self.url.database}: {problem}"
                ) from error
            raise

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction, durable on exit. Compute before it: on SQLite it stops other writers.

        One that need not be `durable` is not waited for: it reaches the disk with the next that is.
        Raises `StaleReadError` if a row that it inserts is already there, or on a deadlock.
        """
        with self._turn(), self.read() as connection, connection.begin():
            if self.is_sqlite:
                driver: Any = connection.connection.driver_connection
                driver.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                driver.execute("BEGIN IMMEDIATE")
            elif not durable:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            yield connection
        if self.is_sqlite:
            try:
                self._checkpoint()
            except (OSError, UnavailableError) as error:  # the transaction stands all the same
                logger.warning("cannot empty the database's log: %s", error)

    def _checkpoint(self) -> None:
        """Copy a full write-ahead log into the file. SQLite's own way would stop every writer."""
        if self._log.stat().st_size <= CHECKPOINT_BYTES:
            return
        with self.read() as connection:
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint").one().busy:
                with self._turn():  # the log starts afresh only if nothing is left in it
                    connection.exec_driver_sql("PRAGMA wal_checkpoint").one()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Queue SQLite's writers on an OS lock; its own busy handler sleeps up to 100 ms."""
        if not self.is_sqlite:
            yield
            return
        with Path(f"{self.url.database}-turn").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def close(self) -> None:
        """Close every connection."""
        self.engine.dispose()


def lock_key(name: str) -> int:
    """The number of a PostgreSQL advisory lock."""
    return zlib.crc32(f"tocsin.{name}".encode())


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if "@" in (url.host or ""):
        message = "write an @ in database_url's password as %40, or give the password in PGPASSWORD"
        raise InvalidInputError(message, "database_url")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    message = "database_url must read postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH"
    raise InvalidInputError(message, "database_url")


def _require_utf8(connection: Connection) -> None:
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        message = f"the database is in {encoding}; make one with createdb -E UTF8 -T template0"
        raise InvalidInputError(message, "database_url")


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # we begin transactions ourselves
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
