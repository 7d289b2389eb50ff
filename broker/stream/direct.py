"""Writing large batches past the page cache, which takes a fifth of the CPU."""

import mmap
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

BLOCK_BYTES = 1 << 21
ALIGNMENT = 4096
LEAST_BYTES = 1 << 17
_OWN = threading.local()


def write(file: BinaryIO, parts: Iterable[bytes], size_bytes: int) -> None:
    """`file.writelines(parts)`, with the same bytes and errors. It still needs an fsync."""
    direct = None
    if sys.platform == "linux" and size_bytes >= LEAST_BYTES:
        with suppress(OSError):  # not every file system allows it
            direct = os.open(file.name, os.O_WRONLY | os.O_DIRECT)
    if direct is None:
        file.writelines(parts)
        return
    try:
        at = file.tell()
        for block in _blocks(parts, -at % ALIGNMENT):
            done = 0
            if whole := block[: len(block) - len(block) % ALIGNMENT]:
                with suppress(OSError):  # the ordinary write below then succeeds, or says why not
                    done = os.pwrite(direct, whole, at)
            if done < len(block):
                file.seek(at + done)
                file.write(block[done:])
                file.flush()
            at += len(block)
        file.seek(at)
    finally:
        os.close(direct)


def _blocks(parts: Iterable[bytes], first_bytes: int) -> Iterator[memoryview]:
    """The same bytes as a first piece, whole blocks and a rest, each in one page-aligned buffer."""
    buffer, used, size = _buffer(), 0, first_bytes
    for data in parts:
        part, start = memoryview(data), 0
        while (stop := start + size - used) <= len(part):
            buffer[used:size] = part[start:stop]
            yield buffer[:size]
            start, used, size = stop, 0, BLOCK_BYTES
        buffer[used : used + len(part) - start] = part[start:]
        used += len(part) - start
    yield buffer[:used]


def _buffer() -> memoryview:
    """This thread's. A new one would have to be cleared, which takes longer than filling it."""
    if not hasattr(_OWN, "memory"):
        _OWN.memory = mmap.mmap(-1, BLOCK_BYTES, mmap.MAP_PRIVATE)
        if sys.platform == "linux":
            with suppress(OSError):
                _OWN.memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(_OWN.memory)
