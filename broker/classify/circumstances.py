"""Where a source lies, how often it has been seen, and what the survey made of each detection."""

from enum import IntEnum
from functools import cached_property

import numpy as np

from broker.classify.features.curves import SAME_SOURCE_ARCSEC
from broker.classify.features.inputs import TABLES, Inputs
from broker.classify.features.kernels import NIGHT_DAYS
from broker.context.crossmatch.brightness import beside_galaxy
from broker.ml.compiling import kernel
from schemas.alerts import PointFlag, for_loops, is_detection
from schemas.arrays import BoolArray, FloatArray, IntArray, Records, fields, take

VISIT_DAYS = 0.005
"""Seven minutes, in which a main-belt asteroid moves further than a match's radius."""
STRAY_DETECTIONS, UNRELATED_DAYS = 2, 60.0
"""So many earlier detections at one spot may be chance; so long before, they mean nothing."""
BRIGHT_ENOUGH = 0.2
"""A source with this share of a detection's flux can cause it by varying or subtracting badly."""
_READ = (
    *("survey", "sign", "mag", "flux_njy", "flux_err_njy", "template_flux_njy", "flags"),
    *("ref_mag", "ref_dist_arcsec", "reliability", "rb", "extendedness"),
)
_ASTEROID = PointFlag.ASTEROID.value


class Visits(IntEnum):
    """How often the survey has detected something here."""

    FIRST = 0
    STRAY = 1
    """On one night only, but for `STRAY_DETECTIONS` at most."""
    REPEATED = 2


class Place(IntEnum):
    """What the reference image and the survey's catalogues hold at the position."""

    EMPTY = 0
    HOSTED = 1
    """Beside a galaxy, or on a source that is much fainter than the detection."""
    ON_SOURCE = 2
    UNKNOWN = 3


_is_detection = kernel(is_detection)


@kernel
def _detections(points: Records, offsets: IntArray) -> tuple[IntArray, IntArray]:
    """The rows of the detections that count, and where each object's begin among them."""
    rows, edges = np.empty(len(points) + 1, np.int64), np.zeros(len(offsets), np.int64)
    for n in range(len(offsets) - 1):
        size = edges[n]
        for left_out in (_ASTEROID, 0):
            for i in range(offsets[n], offsets[n + 1] if size == edges[n] else 0):
                rows[size] = i
                size += _is_detection(points[i]) & (points[i].flags & left_out == 0)
        edges[n + 1] = size
    return rows[: edges[-1]], edges


@kernel
def _totals(values: FloatArray, edges: IntArray) -> FloatArray:
    totals = np.empty(len(edges) - 1)
    for n in range(len(totals)):
        total = 0.0
        for value in values[edges[n] : edges[n + 1]]:
            total += 0.0 if np.isnan(value) else value
        totals[n] = total
    return totals


class Circumstances:
    """What several flags read of a batch, worked out once."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.records = inputs, inputs.records
        curves = inputs.evidence.curves
        self._rows, self._edges = _detections(for_loops(curves.rows), curves.offsets)
        self._detections = fields(take(curves.rows, self._rows), _READ)
        self.counts = np.diff(self._edges)
        """Each object's detections, spoiled ones included, but for an asteroid that only passed."""

    def detected(self, name: str) -> Records:
        """One field of every detection."""
        return self._detections[name]

    def spread(self, values: Records) -> Records:
        """For each detection, its object's value."""
        return values.repeat(self.counts)

    def total(self, values: FloatArray | BoolArray) -> FloatArray:
        """Each object's sum of a number for each detection, of which NaN adds nothing."""
        return _totals(values.astype(float, copy=False), self._edges)

    def latest(self, name: str) -> FloatArray:
        """A number of each object's last detection; NaN if it has none."""
        values = np.full(len(self.inputs), np.nan)
        seen = self.counts > 0
        values[seen] = self._detections[name][self._edges[1:][seen] - 1]
        return values

    @cached_property
    def signs(self) -> tuple[FloatArray, FloatArray]:
        """How many sound detections each object has, and how many of them are negative."""
        inputs, forced_only = self.inputs, self.counts == 0
        sound = inputs.kept[self._rows]
        negative = self.total(sound & (self.detected("sign") < 0))
        return (
            np.where(forced_only, inputs.detections, self.total(sound)),
            np.where(forced_only, inputs.negatives, negative),
        )

    @cached_property
    def from_stream(self) -> BoolArray:
        """Where the record is a survey's alert, which was checked against its past and orbits."""
        return np.asarray(
            np.isfinite(np.fmax(self.records["ndethist"], self.records["reliability"]))
        )

    @cached_property
    def visits(self) -> IntArray:
        """Each object's `Visits`. It says something only of those `from_stream`."""
        span = np.nan_to_num(self.inputs.span_days)
        earlier = np.nan_to_num(self.records["ndethist"]) - np.maximum(self.counts, 1)
        unrelated = self.records["mjd"] - self.records["first_mjd"] > UNRELATED_DAYS
        first = (span < VISIT_DAYS) & ((earlier <= 0) | unrelated)
        few = np.where(first, Visits.FIRST, Visits.STRAY)
        return np.where((span < NIGHT_DAYS) & (earlier <= STRAY_DETECTIONS), few, Visits.REPEATED)

    @cached_property
    def nearest_arcsec(self) -> FloatArray:
        """To a source in the reference image or in Pan-STARRS."""
        return np.asarray(np.fmin(self.records["distnr"], self.records["distpsnr1"]))

    @cached_property
    def under_mag(self) -> FloatArray:
        """The brighter of the reference image's and Pan-STARRS's sources at the position."""
        records = self.records
        reference = np.where(records["distnr"] < SAME_SOURCE_ARCSEC, records["magnr"], np.nan)
        ps1 = np.where(records["distpsnr1"] < SAME_SOURCE_ARCSEC, records["srmag1"], np.nan)
        return np.asarray(np.fmin(reference, ps1))

    @cached_property
    def place(self) -> IntArray:
        """Each object's `Place`."""
        records, here = self.records, self.nearest_arcsec < SAME_SOURCE_ARCSEC
        outshone = self.under_mag > self.latest("mag") - 2.5 * np.log10(BRIGHT_ENOUGH)
        template, flux = self.latest("template_flux_njy"), np.abs(self.latest("flux_njy"))
        return np.select(
            [
                (here & ~outshone) | (template > BRIGHT_ENOUGH * flux),
                here | beside_galaxy(records),
                np.isfinite(self.nearest_arcsec) | np.isfinite(template),
            ],
            [Place.ON_SOURCE, Place.HOSTED, Place.EMPTY],
            Place.UNKNOWN,
        )

    def looks(self, rows: IntArray) -> FloatArray:
        """Shape (3, rows): these curves' range, g−r and median magnitude."""
        names = TABLES["history"].names
        columns = [names.index(name) for name in ("amplitude", "g_r", "median_mag")]
        return self.inputs.table("history", rows)[:, columns].T
