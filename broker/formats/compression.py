"""Decompression that stops at a limit."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from io import BytesIO

import cramjam
import zstandard

from broker.formats import limits
from schemas.errors import InvalidInputError

GZIP_MAGIC = b"\x1f\x8b"
_SNAPPY_CHECKSUM_BYTES = 4
_DAMAGE = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError),
    *(zstandard.ZstdError, cramjam.DecompressionError),
)


def _deflate(data: bytes, most: int) -> bytes:
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most)


def _snappy(data: bytes, most: int) -> bytes:
    body = data[:-_SNAPPY_CHECKSUM_BYTES]
    if cramjam.snappy.decompress_raw_len(body) >= most:
        raise limits.too_large("the expanded snappy data", limits.PACKET_BYTES)
    return bytes(cramjam.snappy.decompress_raw(body))


_CODECS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda data, most: gzip.GzipFile(fileobj=BytesIO(data)).read(most),
    "bzip2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    "xz": lambda data, most: lzma.LZMADecompressor(memlimit=limits.PACKET_BYTES).decompress(
        data, most
    ),
    "zstandard": lambda data, most: zstandard.ZstdDecompressor().stream_reader(data).read(most),
    "deflate": _deflate,
    "snappy": _snappy,
}


def expand(data: bytes, codec: str, spent: int = 0) -> bytes:
    """Decompress part of a packet, whose other parts have already expanded to `spent` bytes."""
    if codec not in _CODECS:
        raise InvalidInputError(f"the compression {codec[:40]!r} is not supported")
    room = limits.PACKET_BYTES - spent
    try:
        expanded = _CODECS[codec](data, room + 1)
    except _DAMAGE as error:
        raise InvalidInputError(f"damaged {codec} data: {error}") from error
    if len(expanded) > room:
        raise limits.too_large(f"the expanded {codec} data", limits.PACKET_BYTES)
    return expanded


def gunzip(data: bytes) -> bytes:
    """The content of gzipped bytes; any others as they are."""
    return expand(data, "gzip") if data.startswith(GZIP_MAGIC) else data
