"""Tarballs by URL, one a night. Both the download and the reading resume where they stopped."""

import hashlib
import time
from collections.abc import Generator, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from pathlib import Path

import httpx

from broker.formats.files import walk
from broker.stream.sources.batch import next_batch
from broker.stream.sources.settings import ZtfArchive
from broker.stream.sources.source import Items, Source, State, Surroundings
from schemas.alerts import Packet, Rejection
from schemas.errors import UnavailableError

LOOK_EVERY_S = 3600.0
SETTLES_IN = timedelta(days=7)
"""Until then, a night that is missing may yet appear, and one that is there may be replaced."""
NETWORK_TIMEOUT_S = 30
ALL = "all"

Steps = Iterator[Items]


def open_source(settings: ZtfArchive, around: Surroundings) -> Source:
    """Start from the first night that is not read."""
    return _Nights(settings, around)


class _Nights:
    """The work is one generator, which yields a batch or nothing after each short step.

    A night's bookmark is the version of its tarball, and how many of its files are read.
    """

    def __init__(self, settings: ZtfArchive, around: Surroundings) -> None:
        self._settings, self._bookmarks = settings, around.bookmarks
        self._folder = around.home / "downloads" / around.name
        self._http = httpx.Client(
            timeout=NETWORK_TIMEOUT_S,
            follow_redirects=True,
            headers={"Accept-Encoding": "identity"},
        )
        self._steps: Generator[Items, None, None] | None = None
        self._look_at = 0.0
        self._progress: dict[str, str] = {}
        self._state = State(True, "looking for tarballs")

    def poll(self, timeout_s: float) -> Items:
        if self._steps is None and time.monotonic() < self._look_at:
            time.sleep(timeout_s)
            return []
        self._steps = self._steps or self._nights()
        try:
            return next(self._steps)
        except StopIteration:
            self._steps, self._look_at = None, time.monotonic() + LOOK_EVERY_S
            return []
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(f"cannot download {self._settings.url}: {error}") from error
        except OSError as error:
            raise UnavailableError(f"cannot write in {self._folder}: {error.strerror}") from error

    def _nights(self) -> Generator[Items, None, None]:
        today = datetime.now(UTC).date()
        first = self._settings.since or date.fromisoformat(
            self._bookmarks.setdefault("since", str(today - timedelta(days=1)))
        )
        last = min(self._settings.until or today, today)
        nights = [first + timedelta(days=n) for n in range((last - first).days + 1)]
        marks, found = self._bookmarks.load(), False
        for night in nights:
            known, _, count = marks.get(str(night), "").partition(" ")
            if count == ALL and today - night > SETTLES_IN:
                found = True
                continue
            url = self._settings.url.replace("{date}", f"{night:%Y%m%d}")
            version = self._version(url)
            found |= version is not None
            if version and (known, count) != (version, ALL):
                path = self._folder / f"{night}-{version}.tar.gz"
                if not path.exists():
                    yield from self._download(url, path)
                yield from self._read(url, path, night, int(count) if known == version else 0)
            yield []
        self._state = (
            State(True, f"has read every tarball from {first} to {last}")
            if found
            else State(False, f"no tarball from {first} to {last} is at {self._settings.url}")
        )

    def _version(self, url: str) -> str | None:
        reply = self._http.head(url)
        if reply.status_code == httpx.codes.NOT_FOUND:
            return None
        _expect_success(reply)
        traits = [reply.headers.get(name) for name in ("Content-Length", "Last-Modified")]
        return hashlib.blake2b(repr(traits).encode(), digest_size=6).hexdigest()

    def _download(self, url: str, path: Path) -> Steps:
        part = path.with_suffix(".part")
        self._folder.mkdir(parents=True, exist_ok=True)
        for other in set(self._folder.iterdir()) - {part}:
            other.unlink()
        with part.open("ab") as file:
            # Asking for the last byte again keeps the range valid when the file is whole.
            start = max(file.tell() - 1, 0)
            with self._http.stream("GET", url, headers={"Range": f"bytes={start}-"}) as reply:
                _expect_success(reply)
                file.truncate(start if reply.status_code == httpx.codes.PARTIAL_CONTENT else 0)
                for chunk in reply.iter_raw():
                    file.write(chunk)
                    self._state = State(True, f"downloading {url}: {file.tell() // 10**6} MB")
                    yield []
        part.rename(path)

    def _read(self, url: str, path: Path, night: date, count: int) -> Steps:
        self._state = State(True, f"reading {url}")
        version = path.name.removeprefix(f"{night}-").partition(".")[0]
        items = islice(walk([path]), count, None)
        while batch := next_batch(items):
            count += len(batch)
            self._progress = {str(night): f"{version} {count}"}
            # A night without alerts is an archive without files, which is all zeros.
            yield [_renamed(i, str(path), url) for i in batch if not _is_zeros(i)]
        self._bookmarks.save({str(night): f"{version} {ALL}"})
        path.unlink()

    def ack(self) -> None:
        if self._progress:
            self._bookmarks.save(self._progress)
            self._progress = {}

    def state(self) -> State:
        return self._state

    def close(self) -> None:
        if self._steps:
            self._steps.close()
        self._http.close()


def _expect_success(reply: httpx.Response) -> None:
    if not reply.is_success:
        raise UnavailableError(f"{reply.url} answered HTTP {reply.status_code}")


def _is_zeros(item: Packet | Rejection) -> bool:
    return isinstance(item, Packet) and not any(item.data)


def _renamed(item: Packet | Rejection, path: str, url: str) -> Packet | Rejection:
    if isinstance(item, Rejection):
        return Rejection(
            Packet(item.packet.data, item.packet.origin.replace(path, url)), item.reason
        )
    return Packet(item.data, item.origin.replace(path, url))
