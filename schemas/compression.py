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


def expand(blob: bytes, size_bytes: int) -> bytes:
    """The inverse. Raises `ValueError` unless the blob is sound, and holds so many bytes."""
    try:
        if blob.startswith(zstandard.FRAME_HEADER):
            if zstandard.frame_content_size(blob) == size_bytes:
                return _SHORT.expand(blob)
        elif blosc.cbuffer_validate(blob) and blosc.get_cbuffer_sizes(blob)[0] == size_bytes:
            return bytes(blosc.decompress(blob))
    except (zstandard.ZstdError, blosc.blosc_extension.error) as error:
        raise ValueError(f"a compressed light curve is damaged: {error}") from error
    raise ValueError("a compressed light curve is damaged")
