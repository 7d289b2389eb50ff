"""A batch of evidence as tables of features, each computed only for the objects that need it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property

import numpy as np

from broker.classify.features import event, onset, packet, period, shape, variability
from broker.classify.features.curves import R, count_in, select
from broker.classify.features.kernels import NIGHT_DAYS
from broker.classify.features.packet import HISTORY_DAYS
from broker.sky.cosmology import dimming_mag
from broker.sky.galactic import galactic
from broker.surveys.survey import Light
from schemas.arrays import BoolArray, FloatArray, IntArray, take
from schemas.evidence import Evidence
from schemas.tree import TREE

USUAL_EBV_MAG, MOST_EBV_MAG = 0.045, 1.0
USUAL_MODULUS_MAG = 36.5
LEVEL_STARTS = (2, 4, 8, 16, 40)
"""Detections at which each level of evidence begins, after the first. Each is calibrated apart."""


class Has(IntFlag):
    """What is known of an object. Data sets differ in these, so training evens them out."""

    NOTHING = 0
    DETECTIONS = 1
    PAIRS = 2
    G_OR_R = 4
    LIMITS = 8
    SIGN = 16
    CONTEXT = 32
    REDSHIFT = 64
    POSITION = 128
    SEVERAL_NIGHTS = 256
    LONG_HISTORY = 512
    MANY_POINTS = 1024


class Inputs:
    """What the experts read."""

    def __init__(self, evidence: Evidence, likelihoods: "Reader | None" = None) -> None:
        self.likelihoods = likelihoods
        self.evidence, self.records, self.context = evidence, evidence.records, evidence.context
        self.curves, self.survey, self.light, self.kept = select(evidence)
        curves, seen = self.curves, ~np.isnan(self.curves.mag)
        self.detections = count_in(seen, curves.offsets)
        self.level = np.searchsorted(LEVEL_STARTS, self.detections, "right")
        self.negatives = count_in(curves.sign < 0, curves.offsets)
        detected, stops = self.detections > 0, np.cumsum(self.detections)
        mjd = np.append(curves.mjd[seen], np.nan)
        self.last_mjd = np.where(detected, mjd[stops - 1], np.nan)
        self.span_days = self.last_mjd - mjd[stops - self.detections]
        self.brightest_mag = np.full(len(evidence), np.nan)
        starts = (stops - self.detections)[detected]
        self.brightest_mag[detected] = np.minimum.reduceat(curves.mag[seen], starts)
        known = self.context["redshift"]
        redshift = np.where(np.isnan(known), self.context["host_redshift"], known).astype(float)
        self.redshift = np.where((redshift >= 0.002) & (redshift < 3), redshift, np.nan)
        self.has = self._what_is_known(seen)
        self._tables: dict[str, tuple[FloatArray, BoolArray]] = {}

    def __len__(self) -> int:
        return len(self.records)

    def _what_is_known(self, seen: BoolArray) -> IntArray:
        curves, records = self.curves, self.records
        described = ~(np.isnan(records["sgscore1"]) & np.isnan(records["distnr"]))
        rising = seen & (curves.band <= R) & (curves.sign >= 0)
        known = {
            Has.DETECTIONS: self.detections > 0,
            Has.PAIRS: self.detections > 1,
            Has.G_OR_R: count_in(rising, curves.offsets) > 0,
            Has.LIMITS: np.diff(curves.offsets) > self.detections,
            Has.SIGN: count_in(curves.sign != 0, curves.offsets) > 0,
            Has.CONTEXT: described & (self.light == Light.DIFFERENCE),
            Has.REDSHIFT: ~np.isnan(self.redshift),
            Has.POSITION: np.isfinite(records["ra"] + records["dec"]),
            Has.SEVERAL_NIGHTS: self.span_days > NIGHT_DAYS,
            Has.LONG_HISTORY: self.span_days > HISTORY_DAYS,
            Has.MANY_POINTS: (self.detections >= 2 * period.FEWEST_NIGHTS) & (self.span_days > 60),
        }
        return np.asarray(sum(flag.value * holds for flag, holds in known.items()))

    def having(self, any_of: Has) -> BoolArray:
        """The objects that have at least one of these."""
        return self.has & any_of.value > 0

    @cached_property
    def total_mag(self) -> FloatArray:
        """Each point's magnitude with the reference flux put back, where that can be done."""
        return packet.total_mags(self.curves)

    def table(self, name: str, rows: IntArray) -> FloatArray:
        """One of `TABLES` for these objects, with NaN for what cannot be measured."""
        width = len(TABLES[name].names)
        if name not in self._tables:
            self._tables[name] = np.empty((len(self), width), np.float32), np.zeros(len(self), bool)
        values, done = self._tables[name]
        if len(new := rows[~done[rows]]):
            new = np.arange(len(self)) if TABLES[name].at_once else new
            fresh = np.full((len(new), width), np.nan, np.float32)
            TABLES[name].fill(self, new, fresh)
            fresh[np.isinf(fresh)] = np.nan
            values[new], done[new] = fresh, True
        return values[rows]

    def matrix(self, tables: tuple[str, ...], rows: IntArray) -> FloatArray:
        """Several tables side by side, with the columns that `column_names` gives."""
        parts = [self.table(name, rows) for name in tables]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


Reader = Callable[[Inputs, IntArray], FloatArray]
"""A model's network: for some objects, the log-likelihood of each class of the standard tree."""


@dataclass(frozen=True, slots=True)
class Table:
    """Features that are computed together."""

    names: tuple[str, ...]
    fill: Callable[[Inputs, IntArray, FloatArray], None]
    needs: dict[Has, tuple[str, ...]] = field(default_factory=dict)
    """The columns that a kind of evidence supplies."""
    at_once: bool = False
    """Nearly every object comes to need it, and one call for all costs less than several."""


def _varying(window_days: float) -> Table:
    def fill(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
        variability.variability(inputs.curves, rows, inputs.curves.mag, window_days, out)

    return Table(variability.NAMES, fill)


def _limits(window_days: float) -> Table:
    def fill(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
        variability.limits(inputs.curves, rows, window_days, out)

    return Table(variability.LIMIT_NAMES, fill, {Has.LIMITS: variability.LIMIT_NAMES})


def _total(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    variability.variability(inputs.curves, rows, inputs.total_mag, HISTORY_DAYS, out)


def _signed(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    around = inputs.records
    near = np.where(around["distpsnr1"] < 2, 1.0, np.nan)
    gaia = np.where(around["neargaia"] < 2, around["maggaia"], np.nan)
    archive = (near * around["sgmag1"], near * around["srmag1"], gaia, around["first_mjd"])
    columns = np.column_stack([*archive, around["ndethist"]])[rows]
    packet.signed(inputs.curves, rows, inputs.total_mag, columns, out)


def _surroundings(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    out[:] = packet.surroundings(take(inputs.records, rows), inputs.last_mjd[rows])


def _age(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    out[:, 0] = np.maximum(inputs.last_mjd[rows] - inputs.records["first_mjd"][rows], 0)


def _counterpart(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    out[:] = np.column_stack([inputs.records[name][rows] for name in _COUNTERPART])


def _star(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    """The source as a whole, from whichever of its curve and the archives can say."""

    def column(table: str, name: str) -> FloatArray:
        return inputs.table(table, rows)[:, TABLES[table].names.index(name)]

    colour = column("total", "g_r")
    for other in (column("signed", "reference_g_r"), column("around", "ps1_g_r")):
        colour = np.where(np.isnan(colour), other, colour)
    extremes = (np.abs(column("signed", f"{end}_over_reference")) for end in ("most", "least"))
    swing = np.fmax.reduce([column("total", "amplitude"), *extremes])
    paces = (column("total", name) / (swing + 0.05) for name in ("typical_rate", "night_scatter"))
    out[:] = np.column_stack([colour, column("recent", "g_r") - colour, swing, *paces])


def _sky(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    out[:, 0] = np.abs(galactic(inputs.records["ra"][rows], inputs.records["dec"][rows])[1])


def _event(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    ebv = np.nan_to_num(inputs.context["ebv_mag"][rows].astype(float), nan=USUAL_EBV_MAG)
    event.events(inputs.curves, rows, ebv.clip(0, MOST_EBV_MAG), out.reshape(len(rows), 4, -1))


def _rest_event(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    """In the rest frame, and moved to one distance."""
    redshift, moved = inputs.redshift[rows, None], out.reshape(len(rows), 4, -1)
    out[:] = inputs.table("event", rows)
    moved[:, event.DAY] /= 1 + redshift
    moved[:, event.MAG] += USUAL_MODULUS_MAG - dimming_mag(redshift)


def _shape(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    shape.shapes(inputs.table("event", rows).reshape(len(rows), 4, -1), out)


def _onset(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    onset.onsets(inputs.table("event", rows).reshape(len(rows), 4, -1), out)


def _missed(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    """How long before its first point here the survey first saw an outburst with no quiet start."""
    quiet_days = inputs.table("shape", rows)[:, len(shape.NAMES)]
    first_mjd = inputs.last_mjd[rows] - inputs.span_days[rows]
    missed = first_mjd - inputs.records["first_mjd"][rows]
    out[:, 0] = np.where((missed > 1) & (missed < event.DAYS_AFTER_PEAK), missed, 0)
    out[quiet_days >= 0, 0] = 0


def _distance(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    redshift, shapes = inputs.redshift[rows], inputs.table("shape", rows)
    modulus = dimming_mag(redshift)
    names = ("peak_mag", "g_peak_mag", "g_r_at_peak", "fall_mag", "event_days")
    r, g, colour, fall, days = (shapes[:, shape.NAMES.index(name)] for name in names)
    columns = (redshift, r - modulus, g - modulus, r - modulus - 2 * colour, r + fall - modulus)
    out[:] = np.column_stack([*columns, days / (1 + redshift)])


def _period(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    rebuilt = np.where(inputs.curves.sign == 0, inputs.curves.mag, inputs.total_mag)
    period.periods(inputs.curves, rows, rebuilt, out)


def _sampled(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    variability.sampled(inputs.curves, rows, out)


def _any_curve(inputs: Inputs, rows: IntArray, out: FloatArray) -> None:
    if inputs.likelihoods:
        out[:] = inputs.likelihoods(inputs, rows)


_DISTANCE = ("redshift", "abs_r", "abs_g", "abs_r_dereddened", "abs_r_at_end", "rest_days")
_COUNTERPART = ("sgscore1", "distpsnr1", "sgmag1")
_STAR = ("g_r", "change_g_r", "swing", "daily_pace", "nightly_pace")
_SIGNED = packet.SIGNED_NAMES
TABLES = {
    "history": _varying(np.inf),
    "limits": _limits(np.inf),
    "recent": _varying(HISTORY_DAYS),
    "recent_limits": _limits(HISTORY_DAYS),
    "total": Table(variability.NAMES, _total, {Has.SIGN: variability.NAMES}),
    "signed": Table(_SIGNED, _signed, {Has.SIGN: _SIGNED[:9], Has.CONTEXT: _SIGNED[7:]}),
    "around": Table(packet.CONTEXT_NAMES, _surroundings, {Has.CONTEXT: packet.CONTEXT_NAMES}),
    "counterpart": Table(_COUNTERPART, _counterpart),
    "star": Table(_STAR, _star, {Has.SIGN: _STAR[2:], Has.SIGN | Has.CONTEXT: _STAR[:2]}),
    "sky": Table(("galactic_latitude_deg",), _sky, {Has.POSITION: ("galactic_latitude_deg",)}),
    "event": Table(event.NAMES, _event),
    "rest_event": Table(event.NAMES, _rest_event),
    "shape": Table(shape.NAMES + shape.LIMIT_NAMES, _shape, {Has.LIMITS: shape.LIMIT_NAMES}),
    "onset": Table(onset.NAMES, _onset, {Has.LIMITS: onset.LIMIT_NAMES}),
    "age": Table(("days",), _age),
    "missed": Table(("days",), _missed),
    "distance": Table(_DISTANCE, _distance, {Has.REDSHIFT: _DISTANCE}),
    "period": Table(period.NAMES, _period),
    "sampled": Table(variability.SAMPLE_NAMES, _sampled),
    "points": Table(variability.LONG_SAMPLE_NAMES, _sampled),
    "any_curve": Table(TREE.ids, _any_curve, at_once=True),
}


def column_names(tables: tuple[str, ...]) -> list[str]:
    """The columns of `Inputs.matrix`, as `table.name`."""
    return [f"{table}.{name}" for table in tables for name in TABLES[table].names]
