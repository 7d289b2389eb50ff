"""All that has arrived about each object, merged so that the order of arrival leaves no trace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from broker.surveys import SURVEYS
from schemas.alerts import NAMES_AS_NUMBERS, AlertBatch, Header, for_loops
from schemas.arrays import BoolArray, IntArray, Ragged, Records, join, take

SURVEY_FORMATS = tuple(name for name, survey in SURVEYS.items() if survey.packets)
"""Their alerts name their source, and are never cited. All others are notices."""

Notices = dict[int, Header]
"""An object's notices, and any survey alert that was withdrawn, by digest."""


@dataclass(frozen=True, slots=True)
class Histories:
    """Item `i` of each member belongs to object `i`. Withdrawn alerts are still in here."""

    records: Ragged
    points: Ragged
    notices: list[Notices]

    @classmethod
    def of(cls, alerts: AlertBatch) -> Self:
        """One history for each alert."""
        digests = alerts.records["digest"].tolist()
        return cls(
            Ragged(alerts.records, np.arange(len(alerts) + 1)),
            alerts.points.where(np.isfinite(alerts.points.rows["mjd"])),
            [
                {digest: header} if header.withdrawn or header.format not in SURVEY_FORMATS else {}
                for digest, header in zip(digests, alerts.headers, strict=True)
            ],
        )

    def __len__(self) -> int:
        return len(self.notices)

    def take(self, which: IntArray) -> Self:
        """These objects, in this order."""
        notices = [self.notices[i] for i in which.tolist()]
        return type(self)(self.records.take(which), self.points.take(which), notices)

    def as_alerts(self, headers: Mapping[int, Header], source_id: str) -> AlertBatch:
        """One object's alerts, each with the points that it gave.

        `headers` has its survey alerts' by digest; any other is put down to `source_id`.
        """
        records, points = self.records.rows, self.points.rows
        known = {**headers, **self.notices[0]}
        unknown = Header(source_id, source_id, SURVEY_FORMATS[0])
        owners = np.searchsorted(records["digest"], points["alert_digest"])  # `merge` sorts by it
        return AlertBatch(
            [known.get(digest, unknown) for digest in records["digest"].tolist()],
            records,
            Ragged.from_owners(points, owners, len(records)),
        )

    def known_at(self, mjd: float) -> Self:
        """The histories as they would stand with only the alerts issued by then."""
        records = self.records.where(self.records.rows["issued_mjd"] <= mjd)
        notices = [
            notices and {d: notices[d] for d in records[i]["digest"].tolist() if d in notices}
            for i, notices in enumerate(self.notices)
        ]
        return type(self)(records, self.points.where(self.points.rows["known_mjd"] <= mjd), notices)


def merge(parts: list[tuple[Histories, IntArray]], size: int) -> Histories:
    """Pour histories into `size` objects; each part comes with the object of each of its items."""
    notices: list[Notices] = [{} for _ in range(size)]
    for part, targets in parts:
        for target, found in zip(targets.tolist(), part.notices, strict=True):
            held = notices[target]
            for digest, header in found.items():
                if digest not in held or header.sender is None:  # a trusted route vouches for it
                    held[digest] = header

    records = join([part.records.rows for part, _ in parts])
    owners = np.concatenate([np.repeat(to, part.records.counts) for part, to in parts])
    order = np.lexsort((records["digest"], owners))
    order = order[_starts(owners[order], records["digest"][order])]
    counts = np.bincount(owners[order], minlength=size)

    points = join([part.points.rows for part, _ in parts])
    owners = np.concatenate([np.repeat(to, part.points.counts) for part, to in parts])
    # A notice can be withdrawn, and then another's copy of the same point must still be there.
    apart = np.zeros(len(points), np.int64)
    if noticed := [digest for found in notices for digest in found]:
        digests = points["alert_digest"]
        np.copyto(apart, digests, where=np.isin(digests, noticed))
    return Histories(
        Ragged.from_counts(take(records, order), counts),
        best_points(points, owners, size, apart),
        notices,
    )


def best_points(points: Records, owners: IntArray, size: int, apart: IntArray) -> Ragged:
    """One point for each object, survey, exposure and band, in order of time.

    An alert's own measurement beats history; then the latest issued alert wins; then the digest.
    Forced photometry stands beside the other points, as do points that differ in `apart`.
    """
    if not len(points):
        return Ragged.from_counts(points, np.zeros(size, int))
    from broker.objects.kernels import exposures, winners

    rows = for_loops(points)
    exposure = exposures(rows, owners.astype(np.int64, copy=False))
    order, kept = np.argsort(exposure, kind="stable"), np.empty(len(points), points.dtype)
    count = winners(rows, apart, exposure, order, kept.view(NAMES_AS_NUMBERS))
    return Ragged(kept[:count], np.searchsorted(owners[order[:count]], np.arange(size + 1)))


def _starts(*columns: Records) -> BoolArray:
    """Which rows differ from the row before in any column."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return starts
