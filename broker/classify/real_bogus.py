"""Whether detections are artifacts, by the survey's scores and flags for each of them."""

import numpy as np

from broker.classify.circumstances import Circumstances, Place
from broker.classify.features.curves import among
from broker.classify.features.inputs import Has
from broker.classify.stream_rates import RATES
from broker.context.crossmatch.brightness import STAR_SCORE, beside_galaxy
from broker.ml.compiling import kernel
from broker.surveys.fluxes import DETECTION_SIGMA
from schemas.alerts import PointFlag
from schemas.arrays import BoolArray, FloatArray

SCORE_FLOOR = 1e-4
LOG_RATIO_RANGE = (-3.5, 7.0)
"""Of one score. Some artifacts, such as a satellite's glint, look exactly like a star."""
FEWEST_SCORES = 3
"""A low score counts as one of so many, where the other detections have none."""
EXTENDED = (-0.8, 2.2)
"""Intercept and slope in extendedness: half the log ratio of an even spread to that of Rubin's
real AGN and stars, since the reliability already holds much of it."""
EXTENDED_UP_TO_SIGMA = 50
"""Extendedness is a significance, which a bright star reaches by any error of the PSF."""
DEFECTS = {
    PointFlag.INJECTED: (9.0, "injected as a test"),
    PointFlag.GLINT: (5.0, "in a trail of glints"),
    PointFlag.STREAK: (4.0, "on a streak"),
    PointFlag.COSMIC_RAY: (4.0, "on a cosmic ray"),
    PointFlag.FAILED_FIT: (2.0, "with a failed fit"),
    PointFlag.SATURATED: (1.5, "saturated"),
    PointFlag.DIPOLE: (1.0, "a dipole"),
}
"""Log ratios, by how seldom a real source has each. They are reasoned: nothing labels them."""
NOISE_PEAKS = (25.0, 25.0, 5.0, 20.0)
"""For each `Place`, the peaks of Gaussian noise to each other artifact, at the threshold itself.
They follow from Rubin's pixels and PSF, which give some 600 such peaks among a visit's 10,000
alerts. A peak looks like a star, so no score sees it."""
_DEFECT_RATIOS = np.array(
    [sum(ratio for flag, (ratio, _) in DEFECTS.items() if flags & flag) for flags in range(256)]
)


def log_odds(score: FloatArray) -> FloatArray:
    """NaN for a score of exactly 0, which tables, unlike packets, put where there is none."""
    clipped = np.where(score > 0, score, np.nan).astype(float).clip(SCORE_FLOOR, 1 - SCORE_FLOOR)
    return np.asarray(np.log(clipped / (1 - clipped)))


_PLANES = np.array(
    [
        [(*RATES.scores[name][place], 0)[:3] for name in ("rb", "drb", "both")]
        for place in ("isolated", "on_source")
    ]
)
"""By place and by the scores at hand: the intercept, and the slope in each score's log odds."""


def _scored(deep: FloatArray, forest: FloatArray, ztf: BoolArray, on: BoolArray) -> FloatArray:
    """Each detection's log ratio, by whichever scores it has; NaN if it has none."""
    return _fitted(log_odds(deep), log_odds(forest), ztf, on, _PLANES)


@kernel
def _fitted(
    deep: FloatArray, forest: FloatArray, ztf: BoolArray, on: BoolArray, planes: FloatArray
) -> FloatArray:
    ratios = np.empty(len(deep))
    for i in range(len(deep)):
        x, y, place = deep[i], forest[i], int(on[i])
        if np.isnan(x):
            ratio = planes[place, 0, 0] + planes[place, 0, 1] * y
        elif not ztf[i]:  # any other survey's is taken at its word, as a probability at even odds
            ratio = -x
        elif np.isnan(y):
            ratio = planes[place, 1, 0] + planes[place, 1, 1] * x
        else:
            ratio = planes[place, 2, 0] + planes[place, 2, 1] * x + planes[place, 2, 2] * y
        ratios[i] = np.minimum(np.maximum(ratio, LOG_RATIO_RANGE[0]), LOG_RATIO_RANGE[1])
    return ratios


def _lead_score(found: Circumstances) -> FloatArray:
    drb = found.records["drb"]
    return np.where(np.isnan(drb), found.records["reliability"], drb)


def by_scores(found: Circumstances) -> FloatArray:
    """The mean over the detections, whose scores share their causes and so do not add up."""
    inputs, records = found.inputs, found.records
    ztf = np.isfinite(records["drb"])
    # A real change in a star may subtract badly and score low. One in a galaxy scores as if alone.
    galaxy = beside_galaxy(records) & (records["sgscore1"] < STAR_SCORE)
    on = (found.place == Place.ON_SOURCE) & ~galaxy
    deep, in_packet = found.detected("reliability"), np.isfinite(records["ndethist"])
    each = _scored(
        np.where(found.spread(in_packet), np.maximum(deep, SCORE_FLOOR), deep),
        found.detected("rb"),
        among(found.detected("survey"), (b"ztf",)),
        found.spread(on),
    )
    scores = found.total(np.isfinite(each))
    lead = np.nan_to_num(_scored(_lead_score(found), records["rb"], ztf, on))
    total = np.where(scores > 0, found.total(each), lead)
    mean = total / np.maximum(scores, np.where(total > 0, found.counts.clip(1, FEWEST_SCORES), 1))
    repeats = np.log(np.maximum(inputs.detections, 1))
    # A star leaves a residual every night, but artifacts seldom return to empty sky for long.
    repeats += np.log(np.maximum(inputs.detections / 2, 1)) * (found.place < Place.ON_SOURCE)
    return np.asarray(mean - np.where(inputs.having(Has.SEVERAL_NIGHTS), repeats, 0))


def score_words(found: Circumstances) -> str:
    """For a batch of one."""
    record, phrases = found.records[0], []
    deep = "drb" if found.inputs.survey[0] == b"ztf" else "reliability"
    scores = {deep: found.detected("reliability"), "rb": found.detected("rb")}
    if not any((values > 0).any() for values in scores.values()):
        scores = {deep: _lead_score(found), "rb": np.array([record["rb"]])}
    elif (scores[deep] > 0).any():
        scores["rb"] = scores["rb"][~(scores[deep] > 0)]
    for name, values in scores.items():
        if len(known := values[values > 0]) == 1:
            phrases.append(f"a real/bogus score ({name}) of {known[0]:.2f}")
        elif len(known):
            phrases.append(f"a median {name} of {np.median(known):.2f} in {len(known)} detections")
    if found.inputs.having(Has.SEVERAL_NIGHTS)[0]:
        phrases.append("detected on several nights")
    return "; ".join(phrases)


def _sigma(found: Circumstances) -> FloatArray:
    return np.asarray(np.abs(found.latest("flux_njy")) / found.latest("flux_err_njy"))


def by_significance(found: Circumstances) -> FloatArray:
    """A lone alert at the threshold may be noise. ZTF's have no flux; its rates count them."""
    rarity = np.exp((DETECTION_SIGMA**2 - np.maximum(_sigma(found), DETECTION_SIGMA) ** 2) / 2)
    lone = (found.counts == 1) & (found.inputs.detections <= 1)
    lone &= np.isfinite(found.latest("reliability") + rarity)
    return np.where(lone, np.log1p(np.take(NOISE_PEAKS, found.place) * rarity), 0)


def significance_words(found: Circumstances) -> str:
    """For a batch of one."""
    return f"one detection of {_sigma(found)[0]:.1f}σ, which noise can reach"


def by_defects(found: Circumstances) -> FloatArray:
    """The mean over the detections, so that one flagged among many counts for little."""
    extendedness = found.detected("extendedness").astype(float)
    flux, error = found.detected("flux_njy"), found.detected("flux_err_njy")
    bright = np.abs(flux) > EXTENDED_UP_TO_SIGMA * error
    shape = np.where(bright, 0, EXTENDED[0] + EXTENDED[1] * extendedness)
    total = found.total(_DEFECT_RATIOS[found.detected("flags")]) + found.total(shape)
    return np.asarray(total / np.maximum(found.counts, 1))


def defect_words(found: Circumstances) -> str:
    """For a batch of one."""
    flags, extendedness = found.detected("flags"), found.detected("extendedness")
    phrases = [
        words if len(flags) == 1 else f"{count} of {len(flags)} detections {words}"
        for flag, (_, words) in DEFECTS.items()
        if (count := np.count_nonzero(flags & flag))
    ]
    if np.isfinite(extendedness).any():
        phrases.append(f"an extendedness of {np.nanmean(extendedness):.2f}")
    return "; ".join(phrases)
