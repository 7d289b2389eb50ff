"""Array types, and the ragged array that holds a batch of light curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Records = NDArray[Any]
"""A structured array; whoever takes or returns one names its dtype."""
Fields = Mapping[str, NDArray[Any]]
"""Some fields of `Records`, each in an array of its own."""
CACHED_BYTES = 400_000


def blank(dtype: np.dtype[np.void], size: int, **given: object) -> Records:
    """Records in which every float is missing (NaN) and every other field zero, unless given."""
    row = _opaque(_blank_row(dtype)).copy()
    for name, value in given.items():
        row.view(dtype)[name] = value
    return row.repeat(size).view(dtype)


@cache
def _blank_row(dtype: np.dtype[np.void]) -> Records:
    row = np.zeros(1, dtype)
    for name in dtype.names or ():
        if dtype[name].kind == "f":
            row[name] = np.nan
    return row


def _opaque(records: Records) -> Records:
    """NumPy copies structured rows field by field; as plain bytes they move ten times faster."""
    return records.view(_void(records.itemsize))


@cache
def _void(size_bytes: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size_bytes))


def take(records: Records, which: IntArray | BoolArray) -> Records:
    """`records[which]`, quickly."""
    rows = _opaque(records)
    chosen: Records = rows[which] if which.dtype == bool else rows.take(which)
    return chosen.view(records.dtype)


def join(parts: Sequence[Records]) -> Records:
    """`np.concatenate(parts)`, quickly."""
    return np.concatenate([_opaque(part) for part in parts]).view(parts[0].dtype)


def fields(records: Records, names: Sequence[str]) -> Fields:
    """Copies of these fields, made in one pass. To read one in place reads every row whole."""
    found = {name: np.empty(len(records), records.dtype[name]) for name in names}
    step = CACHED_BYTES // records.dtype.itemsize
    for start in range(0, len(records), step):
        some = records[start : start + step]
        for name, column in found.items():
            column[start : start + step] = some[name]
    return found


def runs(starts: IntArray, counts: IntArray) -> IntArray:
    """The indices of so many consecutive rows from each start, end to end."""
    shift = starts - (np.cumsum(counts) - counts)
    return np.asarray(np.repeat(shift, counts) + np.arange(counts.sum()))


@dataclass(frozen=True, slots=True)
class Ragged:
    """Groups of records in one array: group `i` is `rows[offsets[i]:offsets[i + 1]]`."""

    rows: Records
    offsets: IntArray

    @classmethod
    def from_counts(cls, rows: Records, counts: IntArray | Sequence[int]) -> Self:
        """Cut `rows` into consecutive groups of these sizes."""
        offsets = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=offsets[1:])
        return cls(rows, offsets)

    @classmethod
    def from_owners(cls, rows: Records, owners: IntArray, size: int) -> Self:
        """Put each row in the group that `owners` names, keeping their order within a group."""
        order = np.argsort(owners, kind="stable")
        return cls.from_counts(take(rows, order), np.bincount(owners, minlength=size))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The groups of every part, in order."""
        counts = np.concatenate([part.counts for part in parts])
        return cls.from_counts(join([part.rows for part in parts]), counts)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, group: int) -> Records:
        return self.rows[self.offsets[group] : self.offsets[group + 1]]

    @property
    def counts(self) -> IntArray:
        """The number of rows in each group."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> IntArray:
        """The group of each row."""
        return np.repeat(np.arange(len(self)), self.counts)

    def views(self) -> list[memoryview]:
        """Each group's bytes, where they lie."""
        data = np.ascontiguousarray(_opaque(self.rows)).view(np.uint8).data
        edges = (self.offsets * self.rows.dtype.itemsize).tolist()
        return [data[edges[i] : edges[i + 1]] for i in range(len(self))]

    def pack(self) -> list[bytes]:
        """Each group as bytes."""
        return [view.tobytes() for view in self.views()]

    def take(self, groups: IntArray) -> Self:
        """These groups, in this order."""
        counts = self.counts[groups]
        return self.from_counts(take(self.rows, runs(self.offsets[groups], counts)), counts)

    def where(self, keep: BoolArray) -> Self:
        """The same groups, with only the rows that `keep` marks."""
        if keep.all():
            return self
        kept_before = np.concatenate([[0], np.cumsum(keep)])
        return type(self)(take(self.rows, keep), kept_before[self.offsets])
