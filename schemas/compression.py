"""Compressing light curves, in less time than it takes to write the bytes that are saved."""

import threading

import blosc
import zstandard

LONG_BYTES = 10_000
"""From this size Blosc, which first gathers each field's bytes, packs as well in half the time."""

blosc.set_nthreads(1)
blosc.set_releasegil(True)


class _Zstandard(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(-3).compress
        self.expand = zstandard.ZstdDecompressor().decompress


_SHORT = _Zstandard()


def compress(rows: memoryview, row_bytes: int) -> bytes:
    """As a Zstandard frame or a Blosc chunk."""
    if len(rows) < LONG_BYTES:
        return _SHORT.compress(rows)
    return bytes(blosc.compress(rows, row_bytes, 5, blosc.SHUFFLE, "lz4"))


def expand(blob: bytes) -> bytes:
    """The inverse."""
    short = blob.startswith(zstandard.FRAME_HEADER)
    return _SHORT.expand(blob) if short else bytes(blosc.decompress(blob))
