"""Stored light curves, compressed in less time than it takes to write the bytes that are saved."""

from collections.abc import Sequence

import blosc
import zstandard

from schemas.arrays import Ragged

LONG_BYTES = 10_000
"""From this size Blosc, which first gathers each field's bytes, packs as well in half the time."""

blosc.set_nthreads(1)


def compress(curves: Ragged) -> list[bytes]:
    """Each curve as a Zstandard frame or a Blosc chunk, or as nothing if it is empty."""
    short, width = zstandard.ZstdCompressor(-3).compress, curves.rows.itemsize

    def packed(data: memoryview) -> bytes:
        if len(data) < LONG_BYTES:
            return short(data) if data else b""
        return bytes(blosc.compress(data, width, 5, blosc.SHUFFLE, "lz4"))

    return [packed(data) for data in curves.views()]


def expand(blobs: Sequence[bytes], sizes: Sequence[int | None]) -> list[bytes]:
    """The inverse. A blob without a size is not compressed."""
    short = zstandard.ZstdDecompressor().decompress
    return [
        (short if blob.startswith(zstandard.FRAME_HEADER) else blosc.decompress)(blob)
        if size
        else blob
        for blob, size in zip(blobs, sizes, strict=True)
    ]
