"""What Tocsin needs to know of a survey."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from schemas.alerts import Header
from schemas.arrays import FloatArray, IntArray, Records

Columns = Mapping[str, FloatArray]


class Light(IntEnum):
    """What a survey's magnitudes measure. Each kind has a cascade of its own."""

    DIFFERENCE = 0
    TOTAL = 1


@dataclass(frozen=True, eq=False)
class Layout:
    """The fields that a survey's reader wants, in any version of its schema.

    A field that a version lacks is missing. Text read as a number gives its first byte,
    a boolean gives 0 or -1, and an enumeration its symbol's place.
    """

    measurement: str
    """The record that holds the alert's own measurement."""
    lists: Sequence[str]
    """The lists of further points. A point's `part` is its list's place here, counted from 1."""
    point_fields: Sequence[str]
    """Numbers read from the measurement and from each item of the lists."""
    alert_fields: Sequence[str]
    """Numbers read once, from the measurement or by a dotted path from the top."""
    key_fields: Sequence[str]
    """Integers read exactly, named like `alert_fields`. A missing one is 0."""
    name_field: str | None = None
    """One text field at the top."""
    text_fields: Sequence[str] = ()
    """More text, read once and named like `alert_fields`."""
    former_names: Mapping[str, str] = field(default_factory=dict)
    """Today's name of each field that some version calls otherwise."""
    digested: tuple[Sequence[str], Sequence[str]] | None = None
    """The fields of each point, and the alert's further ones, that its digest covers; all if None.
    Digests are stored, so these stay as they are when more fields come to be read. Those of a
    point are the first of `point_fields`."""

    @cached_property
    def columns(self) -> list[str]:
        """The columns of an alert, of which a point has the first few."""
        return ["part", *self.point_fields, *self.alert_fields]

    @cached_property
    def point(self) -> np.dtype[np.void]:
        """The columns of a point, by name."""
        return np.dtype([(name, float) for name in ("part", *self.point_fields)])

    @cached_property
    def digested_columns(self) -> tuple[list[int], int]:
        """The places in `columns` of what a digest covers, in an alert, and how many in a point."""
        of_point, of_alert = self.digested or (self.point_fields, self.alert_fields)
        places = [self.columns.index(name) for name in ("part", *of_point, *of_alert)]
        return places, 1 + len(of_point)


@dataclass(frozen=True, slots=True)
class Fields:
    """What a batch of packets holds in the fields of a `Layout`."""

    alerts: Columns
    points: Records
    """Numbers by field. An alert's points are together, its own measurement first."""
    keys: IntArray
    names: list[str | None]
    """None for one that is too long to be a name."""
    texts: Mapping[str, Records] = field(default_factory=dict)
    """As bytes, cut to the length of a name; empty where missing."""


@dataclass(frozen=True, eq=False)
class AvroAlerts:
    """How to know a survey's packets, and which field is what."""

    namespaces: tuple[str, ...]
    """How its schemas' names begin. Brokers' copies have no namespace, and go by `marks` alone."""
    marks: Mapping[str, str]
    """The Avro type of some fields, by dotted path, that together no other schema has."""
    layout: Layout
    fill: Callable[[Fields, Records, Records], list[Header]]
    """Fills in blank `ALERT_RECORD`s and `POINT`s, and gives the headers. An alert that cannot be
    identified gets an empty id."""
    placeholders: tuple[float, ...] = ()
    """Numbers that stand for a missing value."""


@dataclass(frozen=True, eq=False)
class Survey:
    """One survey. A new one is a file with such a record, and a line of `SURVEYS`."""

    name: str
    """In lower case, and at most eight letters."""
    light: Light
    bands: Mapping[str, str] = field(default_factory=dict)
    """The band that each spelling in its own tables means, by the spelling in lower case."""
    priors: Mapping[str, float] | None = None
    """Each class's weight among its siblings in its alerts, before any evidence."""
    site: tuple[float, float] | None = None
    """East longitude and latitude, in degrees."""
    packets: AvroAlerts | None = None
    """Such alerts name their source, and are never cited or withdrawn."""
    alias: str | None = None
    """What other tools call it, if not its name in capitals."""
    north_up: bool = False
    """Its cutouts begin in the north, and have east to the left."""
    lists_neighbours: bool = False
    """Its packets give the nearest Pan-STARRS and Gaia sources."""
    backfilled: bool = False
    """Public brokers serve the history that its packets leave out."""


def codes(column: FloatArray) -> IntArray:
    """A column of small whole numbers or initials as indices into 256 entries; 0 if missing."""
    return np.where((column > 0) & (column < 256), column, 0).astype(np.uint8)
