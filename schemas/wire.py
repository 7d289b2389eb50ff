"""Batches as bytes, for the internal topics and the outbox: MessagePack, with raw arrays."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from schemas.alerts import POINT, SIGHTING
from schemas.context import CONTEXT
from schemas.objects import SUMMARY

T = TypeVar("T")

DTYPES = {
    "sighting": SIGHTING,
    "point": POINT,
    "context": CONTEXT,
    "summary": SUMMARY,
    **{code: np.dtype(code) for code in ("<i8", "<f4", "<f8")},
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def _from_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    return NAMES[array.dtype], array.shape, array.tobytes()


def _to_array(_: type, value: Any) -> Any:
    name, shape, data = value
    return np.frombuffer(data, DTYPES[name]).reshape(shape)


def encode(batch: object) -> bytes:
    """A dataclass, struct or list, with any arrays in it, as bytes."""
    return msgspec.msgpack.encode(batch, enc_hook=_from_array)


def decode(data: bytes, kind: type[T]) -> T:
    """The inverse of `encode`. The arrays are read-only."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_array)
