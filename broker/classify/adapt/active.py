"""Active learning: which objects' spectra would teach the model most for the telescope time."""

from collections.abc import Mapping

import numpy as np

from broker.classify.adapt.features import Grid
from broker.classify.adapt.fluxes import known_bands
from broker.classify.adapt.layer import leaves_under
from broker.classify.perceptron import Encoding
from schemas.arrays import FloatArray, IntArray
from schemas.evidence import Evidence
from schemas.tree import ClassTree

NIGHT = 40
"""More spectra than a programme takes in a night."""
SHORTLIST = 40
"""Candidates kept for each place in a batch."""
LIKENESS = 0.15
"""Objects whose squared distance is this share of the typical one teach much the same lesson."""


def expected_error(leaves: FloatArray, tree: ClassTree, values: Mapping[str, float]) -> FloatArray:
    """The squared error that a label would reveal, over classes weighted by how much they matter.

    It is the expected squared length of the gradient that the label gives to the model's logits.
    A class with classes below it stands for each of its leaves.
    """
    weights = (leaves_under(tree, list(values)).T * [*values.values()]).max(axis=1)
    return np.asarray((leaves * (1 - leaves)) @ weights)


def diverse_batch(
    worth: FloatArray, features: FloatArray, size: int
) -> tuple[IntArray, FloatArray]:
    """Pick objects one by one, each marking down those like it.

    `worth` is an object's lesson for each unit of cost. Returns the picks, best first, and the
    share of its worth that each kept.
    """
    candidates = np.argsort(-worth, kind="stable")[: min(SHORTLIST * size, (worth > 0).sum())]
    if not len(candidates):
        return candidates, np.empty(0)
    places = Encoding.fit(features)(features)
    reach = LIKENESS * 2 * max(places.var(axis=0).sum(), 1e-9)
    places, kept = places[candidates], np.ones(len(candidates))
    picks, shares = [], []
    for _ in range(min(size, len(candidates))):
        picks.append(pick := int((worth[candidates] * kept).argmax()))
        shares.append(kept[pick])
        kept *= 1 - 0.99 * np.exp(-((places - places[pick]) ** 2).sum(axis=1) / reach)
        kept[pick] = 0
    return candidates[picks], np.array(shares)


def next_spectra(
    leaves: FloatArray,
    tree: ClassTree,
    values: Mapping[str, float],
    features: FloatArray,
    cost: FloatArray,
    size: int,
) -> tuple[IntArray, FloatArray]:
    """The objects to take spectra of, best first, and the lesson that each holds after the others.

    Parameters
    ----------
    values
        How much each class matters.
    features
        Rows by which objects are alike.
    cost
        The telescope time of each spectrum; infinite for an object that is not to be observed.
    """
    lesson = expected_error(leaves, tree, values)
    picks, kept = diverse_batch(lesson / cost, features, size)
    return picks, lesson[picks] * kept


def lesson_scores(
    evidence: Evidence,
    leaves: FloatArray,
    tree: ClassTree,
    values: Mapping[str, float],
    cost: FloatArray | None = None,
) -> FloatArray:
    """For a follow-up programme: each object's lesson if it is in the next batch, or else 0."""
    scores = np.zeros(len(evidence))
    cost = np.ones(len(evidence)) if cost is None else cost
    worth = np.nan_to_num(expected_error(leaves, tree, values) / cost)
    rows = np.argsort(-worth, kind="stable")[: SHORTLIST * NIGHT]
    if bands := known_bands(shortlist := evidence.take(rows)):
        features = Grid.spanning(bands, {}).describe(shortlist).features
        picks, lessons = next_spectra(leaves[rows], tree, values, features, cost[rows], NIGHT)
        scores[rows[picks]] = lessons
    return scores
