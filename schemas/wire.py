"""Batches as bytes, for the internal topics and the outbox: MessagePack, with labelled arrays."""

from functools import partial
from typing import Any, TypeVar

import msgspec
import numpy as np

from schemas.alerts import POINT
from schemas.compression import compress, expand
from schemas.first_layouts import FIRST_LAYOUTS, FIRST_NAMES
from schemas.layouts import ARRAYS

T = TypeVar("T")

MOST_EXPANDED_BYTES = 1 << 28
_NAMES = {array.dtype: f"{name} {array.layout}" for name, array in ARRAYS.items()}
_PLAIN = ("<i8", "<f4", "<f8")


def _from_array(compact: bool, array: Any) -> tuple[object, ...]:
    name = array.dtype.str if array.dtype.str in _PLAIN else _NAMES[array.dtype]
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    if compact and array.dtype == POINT:
        return name, array.shape, compress(data, array.itemsize), len(data)
    return name, array.shape, data


def _to_array(_: type, value: Any) -> Any:
    described, shape, data, *expanded_bytes = value
    if expanded_bytes:
        data = expand(data, min(*expanded_bytes, MOST_EXPANDED_BYTES))
    if described in _PLAIN:
        return np.frombuffer(data, described).reshape(shape)
    name, _blank, layout = described.partition(" ")
    if not layout:
        layout = FIRST_LAYOUTS[name := FIRST_NAMES[name]]
    return ARRAYS[name].read(data, layout).reshape(shape)


def encode(batch: object, *, compact: bool = False) -> bytes:
    """A dataclass, struct or list, with any arrays in it, as bytes. `compact` compresses points."""
    return msgspec.msgpack.encode(batch, enc_hook=partial(_from_array, compact))


def decode(data: bytes, kind: type[T]) -> T:
    """The inverse of `encode`. The arrays are read-only."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_array)
