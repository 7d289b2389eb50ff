"""Gaussian-process templates of an outburst, marginalised over the unseen time of explosion.

A class is a mixture of templates. A template is a mean g and r curve with a few modes of
variation, so its covariance has low rank and a curve is scored in linear time. The first mode is
brightness. Both are learnt by expectation-maximisation, on knots that are even in log(phase).
"""

import math

import numpy as np

from broker.classify.features.event import BAND, DAY, ERR, MAG, MOST_EPOCHS, WIDTH, epochs_in
from broker.ml.compiling import kernel, vector_kernel
from broker.ml.learner import Learner, Sample
from broker.ml.linear import solve_each
from broker.ml.probability import softmax
from schemas.arrays import FloatArray

DELAYS_DAYS = np.array([1.0, 2.5, 4.5, 7.0, 10.0, 14.0, 19.0, 28.0, 45.0, 80.0])
"""From explosion to first detection."""
KNOTS, WARP_DAYS, LAST_DAYS = 20, 6.0, 330.0
MODES = 5
TERMS = MODES + 1
FLOOR_MAG = 0.06
LIMIT_BLUR_MAG, MISSED_SHARE = 0.25, 0.03
ROUNDS, MOST_CURVES = 14, 700
NEGLIGIBLE = 0.02
_KNOT_STEP = np.log1p(LAST_DAYS / WARP_DAYS) / (KNOTS - 1)


class Templates(Learner, frozen=True):
    """A row of `x` is an event, as `features.event` lays it out."""

    curves: FloatArray
    """Shape (templates, bands, knots, `TERMS`): the modes, then the mean."""
    log_shares: FloatArray
    """Shape (templates, delays): the log-probability of each within its class."""
    owners: list[int]
    log_mix: FloatArray

    def logits(self, x: FloatArray) -> FloatArray:
        """Shape (rows, classes)."""
        events = x.reshape(len(x), 4, WIDTH)
        each = log_likelihoods(events, self.curves, self.log_shares)
        best = each.max(axis=2)
        by_template = best + np.log(np.exp(each - best[..., None]).cumsum(axis=2)[..., -1])
        starts = np.searchsorted(self.owners, np.arange(len(self.log_mix)))
        classes = np.logaddexp.reduceat(by_template, starts, axis=1)
        # Real curves stray from any template, and the more so the more points they have.
        points = (~np.isnan(events[:, DAY, :MOST_EPOCHS])).sum(axis=1, keepdims=True)
        leads = (classes - classes.max(axis=1, keepdims=True)) / np.sqrt(1 + points / 6)
        return np.asarray(self.log_mix - 4 * np.log1p(-leads / 4))


@kernel
def _place(day: float, delay: float) -> float:
    """Where a point falls among the knots; negative if before the explosion or absent."""
    phase = day + delay
    return min(np.log1p(phase / WARP_DAYS) / _KNOT_STEP, KNOTS - 1.001) if phase > 0 else -1.0


@vector_kernel
def _interpolate(event: FloatArray, i: int, curves: FloatArray, terms: FloatArray) -> None:
    """Every case's modes and mean at one point. Before the explosion, the mean is far too faint."""
    band, templates = int(event[BAND, i]), len(curves)
    for d in range(len(DELAYS_DAYS)):
        place = _place(event[DAY, i], DELAYS_DAYS[d])
        knot, share = np.uint64(max(place, 0)), place % 1
        for t in range(templates):
            case = np.uint64(t * len(DELAYS_DAYS) + d)
            for a in range(TERMS):
                low = curves[t, band, knot, a]
                terms[a, case] = low + share * (curves[t, band, knot + np.uint64(1), a] - low)
            if place < 0:
                terms[MODES, case] = np.inf


@vector_kernel
def _condition(event: FloatArray, curves: FloatArray, work: FloatArray) -> FloatArray:
    """An event's log-likelihood in each case: that is, for each template and then each delay.

    The cases are the last axis of `work`, so that vector units take them side by side. It is left
    with the modes' posterior mean in `work[MODES]`, and their precision's Cholesky factor above.
    """
    cases = work.shape[2]
    terms, misfit, scale = np.empty((TERMS, cases)), np.zeros(cases), np.ones(cases)
    work[:] = 0
    for a in range(MODES):
        work[a, a] = 1
    for i in range(epochs_in(event)):
        _interpolate(event, i, curves, terms)
        mag, weight = event[MAG, i], 1 / (event[ERR, i] ** 2 + FLOOR_MAG**2)
        for c in range(cases):
            terms[MODES, c] = mag - terms[MODES, c]
            misfit[c] += weight * terms[MODES, c] ** 2
        for a in range(TERMS):
            for b in range(min(a + 1, MODES)):
                for c in range(cases):
                    work[a, b, c] += weight * terms[a, c] * terms[b, c]
    explained = solve_each(work)
    for a in range(MODES):
        for c in range(cases):
            scale[c] *= work[a, a, c]
    for i in range(MOST_EPOCHS, WIDTH):
        if np.isnan(event[DAY, i]):
            continue
        _interpolate(event, i, curves, terms)
        for a in range(MODES):
            for c in range(cases):
                terms[MODES, c] += terms[a, c] * work[MODES, a, c]
        for c in range(cases):
            fainter = 1 / (1 + math.exp((event[MAG, i] - terms[MODES, c]) / LIMIT_BLUR_MAG))
            scale[c] *= MISSED_SHARE + (1 - MISSED_SHARE) * fainter
    for c in range(cases):
        scale[c] = math.log(scale[c]) + (explained[c] - misfit[c]) / 2
    return scale


@kernel
def log_likelihoods(events: FloatArray, curves: FloatArray, log_shares: FloatArray) -> FloatArray:
    """Shape (events, templates, delays)."""
    out, work = np.empty((len(events), log_shares.size)), np.empty((TERMS, MODES, log_shares.size))
    for k in range(len(events)):
        each = _condition(events[k], curves, work)
        for c in range(len(each)):
            out[k, c] = each[c] + log_shares.flat[c]
    return out.reshape((len(events), *log_shares.shape))


@kernel
def _moments(work: FloatArray, mean: FloatArray, second: FloatArray) -> None:
    """The first and second moments of the modes, with a constant 1, from `_condition`'s work."""
    inverse = np.zeros((TERMS, TERMS))
    for a in range(MODES):
        mean[a] = work[MODES, a]
        for b in range(a + 1):
            rest = 1.0 if a == b else 0.0
            for c in range(b, a):
                rest -= work[a, c] * inverse[c, b]
            inverse[a, b] = rest * work[a, a]
    for a in range(TERMS):
        for b in range(TERMS):
            second[a, b] = mean[a] * mean[b]
            for c in range(MODES):
                second[a, b] += inverse[c, a] * inverse[c, b]


@kernel
def _normal_equations(
    events: FloatArray, shares: FloatArray, curve: FloatArray, normal: FloatArray, right: FloatArray
) -> None:
    """The M step's sums for one template, given each event's share in it at each delay."""
    work, curves = np.empty((TERMS, MODES, len(DELAYS_DAYS))), curve.reshape((1, *curve.shape))
    mean, second = np.ones(TERMS), np.empty((TERMS, TERMS))
    for k in range(len(events)):
        event = events[k]
        _condition(event, curves, work)
        for d in range(len(DELAYS_DAYS)):
            if shares[k, d] < NEGLIGIBLE:
                continue
            _moments(work[:, :, d], mean, second)
            for i in range(epochs_in(event)):
                place, band = _place(event[DAY, i], DELAYS_DAYS[d]), int(event[BAND, i])
                knot, weight = int(place), shares[k, d] / (event[ERR, i] ** 2 + FLOOR_MAG**2)
                for p in range(knot, knot + 2):
                    pull = weight * (1 - abs(place - p))
                    for a in range(TERMS):
                        right[band, p, a] += pull * mean[a] * event[MAG, i]
                        for q in range(knot, knot + 2):
                            for b in range(TERMS):
                                share = 1 - abs(place - q)
                                normal[band, p, a, q, b] += pull * share * second[a, b]


def _guess(rise_days: float, fall_per_day: float, rng: np.random.Generator) -> FloatArray:
    """A first template: a rise as the square of time, a steady fall, and smooth modes."""
    days = np.maximum(WARP_DAYS * np.expm1(_KNOT_STEP * np.arange(KNOTS)), 1.0)
    fading = np.minimum(fall_per_day * np.maximum(days - rise_days, 0), 3.5)
    rising = np.minimum(days / rise_days, 1)
    curve = np.zeros((2, KNOTS, TERMS))
    curve[..., MODES] = 18.3 - 2.5 * np.log10(rising * (2 - rising)) * 1.5 + fading
    for mode in range(MODES):
        wave = np.cos(np.pi * mode * np.linspace(0, 1, KNOTS))
        curve[..., mode] = wave * (0.3 + 0.1 * rng.normal(size=(2, 1)) if mode else 0.8)
    return curve


def _refit(events: FloatArray, shares: FloatArray, curve: FloatArray) -> FloatArray:
    """The M step. Curvature, colour changes and any step from the last template are penalised."""
    normal, right = np.zeros((2, KNOTS, TERMS, KNOTS, TERMS)), np.zeros((2, KNOTS, TERMS))
    _normal_equations(events, shares, curve, normal, right)
    size = KNOTS * TERMS
    bend, slope = (np.diff(np.eye(KNOTS), order, axis=0) for order in (2, 1))
    knots = np.kron(np.eye(2), 150 * bend.T @ bend)
    knots += np.kron([[1, -1], [-1, 1]], 60 * slope.T @ slope)
    matrix = np.kron(knots, np.eye(TERMS)) + 3 * np.eye(2 * size)
    for band, part in enumerate((slice(size), slice(size, None))):
        matrix[part, part] += normal[band].reshape(size, size)
    return np.linalg.solve(matrix, (right + 3 * curve).ravel()).reshape(curve.shape)


def fit_templates(sample: Sample) -> Templates:
    """A fast and a slow template for each class, from its better-covered curves."""
    events = sample.x.reshape(len(sample.x), 4, WIDTH)
    epochs = (~np.isnan(events[:, DAY, :MOST_EPOCHS])).sum(axis=1)
    curves, log_shares = [], []
    for c in range(sample.classes):
        chance = sample.weight * (sample.y == c) * np.minimum(epochs, 20)
        size = min(MOST_CURVES, int(np.count_nonzero(chance)))
        chosen = events[
            sample.rng.choice(len(events), size, replace=False, p=chance / chance.sum())
        ]
        pair = np.array([_guess(15, 0.05, sample.rng), _guess(25, 0.012, sample.rng)])
        log_share = np.zeros((2, len(DELAYS_DAYS)))
        for _ in range(ROUNDS):
            each = log_likelihoods(chosen, pair, log_share)
            shares = softmax(each.reshape(size, -1) / 2).reshape(each.shape)
            pair = np.array([_refit(chosen, shares[:, t].copy(), pair[t]) for t in range(2)])
            log_share = np.log((shares.sum(axis=0) + 0.5) / (size + 0.5 * log_share.size))
        curves.append(pair)
        log_shares.append(log_share)
    owners = [c for c in range(sample.classes) for _ in range(2)]
    return Templates(np.concatenate(curves), np.concatenate(log_shares), owners, np.log(sample.mix))
