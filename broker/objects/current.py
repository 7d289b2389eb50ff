"""What a dossier amounts to: the alerts that stand, the one that leads, and the light curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from broker.objects.citations import standing
from broker.objects.dossier import Dossiers, best_points
from schemas.alerts import Header, Kind
from schemas.arrays import BoolArray, IntArray, Ragged, Records, take


@dataclass(frozen=True, slots=True)
class Current:
    """Item `i` of each member belongs to object `i`."""

    leads: Records
    """The `SIGHTING` that gives the object its kind, position and packet context."""
    curves: Ragged
    notices: list[list[Header]]
    """Those that stand, oldest first."""
    n_alerts: IntArray
    """How many alerts stand, not counting observers' reports; none once it is retracted."""

    def reported(self, key: str) -> list[Any]:
        """For each object, this detail from the latest standing notice that has it, or None."""
        return [
            next((h.details[key] for h in notices[::-1] if h.details and key in h.details), None)
            if notices
            else None
            for notices in self.notices
        ]


def current(dossiers: Dossiers) -> Current:
    """Resolve dossiers, each of which must hold an alert."""
    sightings, curves = dossiers.sightings, dossiers.points
    stands = np.ones(len(sightings.rows), bool)
    notices: list[list[Header]] = [[] for _ in range(len(dossiers))]
    digests = sightings.rows["digest"].tolist()
    issued = np.nan_to_num(sightings.rows["issued_mjd"]).tolist()
    offsets = sightings.offsets.tolist()
    for i, found in enumerate(dossiers.notices):
        if found:
            rows = {digests[row]: row for row in range(offsets[i], offsets[i + 1])}
            kept = standing(found, {digest: issued[rows[digest]] for digest in found})
            notices[i] = [found[digest] for digest in kept]
            for digest in found.keys() - kept:
                stands[rows[digest]] = False

    if any(dossiers.notices):
        curves = curves.where(
            ~np.isin(curves.rows["alert_digest"], sightings.rows["digest"][~stands])
        )
        curves = best_points(
            curves.rows, curves.owners, len(curves), np.zeros(len(curves.rows), int)
        )
    counted = stands & (sightings.rows["kind"] != Kind.REPORT)
    # Copies of a survey's alert differ in their digests, but not in their time and place.
    noticed = {digest for found in dossiers.notices for digest in found}
    places = zip(sightings.rows["mjd"].tolist(), sightings.rows["ra"].tolist(), strict=True)
    alerts = zip(sightings.owners.tolist(), digests, places, counted.tolist(), strict=True)
    distinct = {(i, d if d in noticed else place) for i, d, place, counts in alerts if counts}
    n_alerts = np.bincount(np.array([i for i, _ in distinct], int), minlength=len(dossiers))
    return Current(_leads(sightings, counted), curves, notices, n_alerts)


def _leads(sightings: Ragged, stands: BoolArray) -> Records:
    """For a trigger the best localisation; otherwise the latest alert with the most to say."""
    rows = sightings.rows
    trigger = rows["kind"] == Kind.TRIGGER
    preference = (
        sightings.owners,
        stands,
        rows["kind"] != Kind.REPORT,
        trigger,
        np.isfinite(rows["ra"]),
        np.where(trigger, -np.nan_to_num(rows["error_radius_deg"], nan=360), 0),
        rows["survey"] == b"ztf",
        rows["survey"] == b"rubin",
        np.nan_to_num(rows["issued_mjd"]),
        rows["digest"],
    )
    return take(rows, np.lexsort(preference[::-1])[sightings.offsets[1:] - 1])
