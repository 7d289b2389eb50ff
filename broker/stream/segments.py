"""The embedded packet archive: append-only files, each written by one process.

A hot file holds packets end to end, and its references read `FILE:OFFSET:LENGTH`. A cold one holds
Zstandard frames of many packets, and its references add `:START:SIZE` within a frame.
"""

import os
import re
import secrets
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

from broker.stream import direct
from broker.stream.checksums import GONE, sealed, verified
from schemas.errors import NotFoundError, UnavailableError
from schemas.times import to_mjd

SEGMENT_BYTES = 1 << 30
OPEN_S = 3600
"""A file takes no more packets this long after it was made."""
COLD = ".zst"
FRAME_BITS = 22
"""A frame holds about 4 MB: a dozen of one source's Rubin packets, which repeat its history."""
_NAME = re.compile(rf"\d{{8}}-\w+(\{COLD})?")


class Segment(NamedTuple):
    """One file of the archive."""

    name: str
    size_bytes: int
    day_end_mjd: float
    """The end of the day on which its packets came."""
    written_mjd: float
    """When the last of them came."""

    @property
    def is_cold(self) -> bool:
        """Whether it is compressed."""
        return self.name.endswith(COLD)


class Segments:
    """A `PacketArchive` in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mutex = threading.Lock()
        self._file: BinaryIO | None = None
        self._name, self._size, self._made_at = "", 0, 0.0
        self._last_frame: tuple[tuple[str, int], bytes] = ("", 0), b""

    def append(self, packets: Sequence[bytes]) -> list[str]:
        references, size = list[str](), sum(map(len, packets))

        def sealing(at: int) -> Iterator[bytes]:
            """Each packet as its checksum is taken, which leaves it in the cache."""
            for packet in packets:
                references.append(sealed(f"{self._name}:{at}:{len(packet)}", packet))
                at += len(packet)
                yield packet

        with self._mutex:
            try:
                file = self._current()
                direct.write(file, sealing(self._size), size)
                _flush(file)
            except OSError as error:
                self._abandon()
                raise self._failure(error) from error
            self._size += size
        return references

    def _failure(self, error: OSError) -> UnavailableError:
        return UnavailableError(f"cannot keep packets in {self.folder}: {error.strerror}")

    def _abandon(self) -> None:
        """Give up a segment that could not be written, and the room that the attempt took."""
        self.close()
        with suppress(OSError):
            if self._size:
                os.truncate(self.folder / self._name, self._size)
            else:
                (self.folder / self._name).unlink()

    def _current(self) -> BinaryIO:
        """The open segment. None spans two days, so that a retention can drop whole files."""
        today = f"{datetime.now(UTC):%Y%m%d}"
        if (
            self._file is None
            or self._size > SEGMENT_BYTES
            or self._name[:8] != today
            or abs(time.time() - self._made_at) > OPEN_S
            or not os.fstat(self._file.fileno()).st_nlink
        ):
            self.close()
            self._name, self._size, self._made_at = _new_name(today), 0, time.time()
            self._file = self._create(self._name)
        return self._file

    def _create(self, name: str) -> BinaryIO:
        self.folder.mkdir(exist_ok=True)
        file = (self.folder / name).open("xb")
        directory = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
        return file

    def compress(self, packets: Iterable[bytes], like: Segment) -> list[str]:
        """Keep packets durably in a new cold file of another's age, and return their references."""
        name, references = _new_name(like.name[:8]) + COLD, list[str]()
        options = zstandard.ZstdCompressionParameters.from_level(3, window_log=FRAME_BITS + 1)
        compressor = zstandard.ZstdCompressor(compression_params=options)
        try:
            with self._create(name) as file:
                for run in _runs(packets):
                    frame = compressor.compress(plain := b"".join(run))
                    if zstandard.decompress(frame) != plain:
                        raise OSError(0, "compression did not give the same bytes back")
                    place = f"{name}:{file.tell()}:{len(frame)}"
                    starts = zip(run, accumulate(map(len, run), initial=0), strict=False)
                    references += [sealed(f"{place}:{at}:{len(p)}", p) for p, at in starts]
                    file.write(frame)
                _flush(file)
            written_s = time.time() - (to_mjd(datetime.now(UTC)) - like.written_mjd) * 86_400
            os.utime(self.folder / name, (written_s, written_s))
        except OSError as error:
            self.remove(name)
            raise self._failure(error) from error
        if not references:
            self.remove(name)
        return references

    def segments(self) -> list[Segment]:
        """Every file, the oldest first."""
        found = []
        for path in sorted(self.folder.glob("*")):
            if _NAME.fullmatch(path.name):
                with suppress(FileNotFoundError, ValueError):
                    day = datetime.strptime(path.name[:8], "%Y%m%d").replace(tzinfo=UTC)
                    end, stat = to_mjd(day + timedelta(days=1)), path.stat()
                    # A copy, as in a restored home, is newer than its packets.
                    written = min(to_mjd(datetime.fromtimestamp(stat.st_mtime, UTC)), end)
                    found.append(Segment(path.name, stat.st_size, end, max(written, end - 1)))
        return found

    def remove(self, name: str) -> None:
        """Delete a file."""
        (self.folder / name).unlink(missing_ok=True)
        self._last_frame = ("", 0), b""

    def read(self, reference: str) -> bytes:
        return verified(reference, self._fetch)

    def _fetch(self, place: str) -> bytes:
        name, *numbers = place.split(":")
        offset, length, *within = map(int, numbers)
        if not within:
            return self._bytes_at(name, offset, length)
        key, frame = self._last_frame
        if key != (name, offset):
            try:
                frame = zstandard.decompress(self._bytes_at(name, offset, length))
            except zstandard.ZstdError:
                raise NotFoundError("the original packet is damaged; send it again") from None
            self._last_frame = (name, offset), frame
        return frame[within[0] : within[0] + within[1]]

    def _bytes_at(self, name: str, offset: int, length: int) -> bytes:
        try:
            with (self.folder / name).open("rb") as file:
                file.seek(offset)
                return file.read(length)
        except FileNotFoundError:
            raise NotFoundError(GONE) from None

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # only bytes that were never acknowledged can fail here
                file.close()


def _new_name(day: str) -> str:
    return f"{day}-{secrets.token_hex(5)}"


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "linux":  # few are read again, so leave the cache to the store
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _runs(packets: Iterable[bytes]) -> Iterator[list[bytes]]:
    run, size = list[bytes](), 0
    for packet in packets:
        run.append(packet)
        if (size := size + len(packet)) >> FRAME_BITS:
            yield run
            run, size = [], 0
    if run:
        yield run
