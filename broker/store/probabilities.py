"""A posterior as one stored value: a big-endian float for each class of its model's tree.

Such floats, being positive, compare as their bytes do, so either database can filter on any class
of any tree without a column for it.
"""

import json
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from sqlalchemy import ColumnElement, Connection, LargeBinary, and_, false, func, or_, select

from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import models, objects
from schemas.arrays import FloatArray, IntArray
from schemas.tree import ClassTree

FLOAT = np.dtype(">f4")
PLAUSIBLE = 0.05
_BITS = 63
_MODELS = Prepared(lambda _: select(models))

Trees = dict[str, ClassTree]
"""The tree of each model version that has written to the store."""


def register(connection: Connection, version: str, tree: ClassTree) -> None:
    """Record a model's tree, without which its posteriors could not be read."""
    if version not in trees(connection):
        row = {"version": [version], "tree": [json.dumps(tree.nested)]}
        bulk.insert(connection, models, row, "ignore")


def trees(connection: Connection) -> Trees:
    """Every registered tree."""
    return {version: _tree(text) for version, text in _MODELS.rows(connection)}


@cache
def _tree(text: str) -> ClassTree:
    return ClassTree(json.loads(text))


def pack(probabilities: FloatArray) -> list[bytes | None]:
    """Each row as a stored value; a row of NaN as NULL."""
    data, width = probabilities.astype(FLOAT).tobytes(), probabilities.shape[1] * FLOAT.itemsize
    return [
        None if missing else data[i * width : (i + 1) * width]
        for i, missing in enumerate(np.isnan(probabilities[:, 0]).tolist())
    ]


def plausible(probabilities: FloatArray) -> IntArray:
    """For each row, a bit for every class that reaches `PLAUSIBLE`; a large tree shares bits."""
    bits = 1 << np.arange(probabilities.shape[1]) % _BITS
    reaches = probabilities.astype(FLOAT) >= np.float32(PLAUSIBLE)
    masks: IntArray = np.bitwise_or.reduce(reaches * bits, axis=1)
    return masks


def unpack(
    values: Sequence[bytes | None], versions: Sequence[str], known: Trees, ids: Sequence[str]
) -> FloatArray:
    """Shape (values, ids): NaN for a NULL, and for a class that the value's tree lacks."""
    found = np.full((len(values), len(ids)), np.nan)
    for version in set(versions) & known.keys():
        stored = known[version].ids
        rows = [i for i, value in enumerate(values) if value and versions[i] == version]
        matrix = np.frombuffer(b"".join([values[i] or b"" for i in rows]), FLOAT)
        theirs, ours = _shared(stored, tuple(ids))
        found[np.array(rows, int)[:, None], ours] = matrix.reshape(-1, len(stored))[:, theirs]
    return found


@lru_cache(maxsize=64)
def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> IntArray:
    """The places in each of the classes that both have."""
    places = [(first.index(name), second.index(name)) for name in second if name in first]
    return np.array(places, int).reshape(-1, 2).T


def by_class(value: bytes | None, tree: ClassTree) -> dict[str, float]:
    """One posterior, with no more digits than were stored."""
    if value is None:
        return {}
    numbers = np.frombuffer(value, FLOAT).tolist()
    return {name: float(f"{number:.8g}") for name, number in zip(tree.ids, numbers, strict=True)}


def at_least(known: Trees, class_id: str, probability: float) -> ColumnElement[bool]:
    """The objects with at least this probability of a class."""
    threshold = np.array(probability + 0.0, FLOAT).tobytes()
    places: dict[int, list[str]] = {}
    for version, tree in known.items():
        if class_id in tree.ids:
            places.setdefault(tree.ids.index(class_id), []).append(version)

    def stored(place: int) -> ColumnElement[bytes]:
        start = place * FLOAT.itemsize + 1
        return func.substr(objects.c.probabilities, start, FLOAT.itemsize, type_=LargeBinary)

    exact = or_(
        false(),
        *(
            and_(objects.c.model_version.in_(versions), stored(place) >= threshold)
            for place, versions in places.items()
        ),
    )
    if probability < PLAUSIBLE:
        return exact
    mask = sum({1 << place % _BITS for place in places})
    return and_(objects.c.plausible.bitwise_and(mask) != 0, exact)
