"""Classifiers that add up a table for each pair of binned features: DBNN and Bayesian networks."""

from itertools import combinations

import numpy as np

from broker.classify.features.kernels import kernel
from broker.classify.learners.base import Learner, Sample
from broker.classify.learners.scaling import forward_selection, quantiles
from schemas.arrays import FloatArray, IntArray

BINS = 6
FEATURES = 8
MOST_ROWS = 4000


class Cells(Learner, frozen=True):
    """`tables[pair, bin, bin]` holds a log-factor for each class. The last bin means missing."""

    features: IntArray
    edges: FloatArray
    pairs: IntArray
    tables: FloatArray
    log_mix: FloatArray
    averaged: bool
    """Whether each feature is in a pair with every other, so that the sum counts it many times."""

    def logits(self, x: FloatArray) -> FloatArray:
        """Shape (rows, classes)."""
        bins = digitise(x[:, self.features], self.edges)
        return look_up(bins, self.pairs, self.tables, self.averaged) + self.log_mix


def digitise(x: FloatArray, edges: FloatArray) -> IntArray:
    """Each value's bin among its feature's inner edges, or one past the last if it is missing."""
    bins = (x[:, :, None] > edges).sum(axis=2)
    return np.ascontiguousarray(np.where(np.isnan(x), edges.shape[1] + 1, bins))


@kernel
def look_up(bins: IntArray, pairs: IntArray, tables: FloatArray, averaged: bool) -> FloatArray:
    """Each row's summed log-factors; if `averaged`, over the number of features that it has."""
    sums = np.zeros((len(bins), tables.shape[3]))
    for i in range(len(bins)):
        present = 0
        for value in bins[i]:
            present += value < tables.shape[1] - 1
        share = 1 / max(present, 1) if averaged else 1.0
        for p in range(len(pairs)):
            for c in range(tables.shape[3]):
                sums[i, c] += share * tables[p, bins[i, pairs[p, 0]], bins[i, pairs[p, 1]], c]
    return sums


def count(bins: IntArray, pairs: IntArray, y: IntArray, size: int, classes: int) -> FloatArray:
    """Rows in each cell, shape (pairs, size, size, classes)."""
    cells = ((bins[:, a] * size + bins[:, b]) * classes + y for a, b in pairs)
    counts = [np.bincount(cell, minlength=size * size * classes) for cell in cells]
    return np.array(counts, float).reshape(len(pairs), size, size, classes)


def _information(counts: FloatArray) -> float:
    """The mutual information of two binned features, given the class."""
    joint = counts[:-1, :-1] + 0.5
    apart = joint.sum(0, keepdims=True) * joint.sum(1, keepdims=True) / joint.sum((0, 1))
    return float((joint * np.log(joint / apart)).sum())


def fit_bayesian_network(sample: Sample, linked: bool = True) -> Cells:
    """The class and at most one other feature are each feature's parents (Chow and Liu's tree).

    A missing feature adds no factor, and its children fall back on the class alone.
    """
    features, drawn = forward_selection(sample, FEATURES), sample.drawn(MOST_ROWS)
    edges = quantiles(drawn.x[:, features], np.arange(1, BINS) / BINS)
    bins, size = digitise(drawn.x[:, features], edges), len(features)
    links = [(f, f) for f in range(1 if linked else size)]
    options = list(combinations(range(size), 2))
    joint = count(bins, np.array(options), drawn.y, BINS + 1, sample.classes)
    strength = dict(zip(options, map(_information, joint), strict=True))
    while len(links) < size:
        inside = {child for child, _ in links}
        a, b = max((o for o in options if len(inside & set(o)) == 1), key=strength.__getitem__)
        links.append((b, a) if a in inside else (a, b))
    pairs = np.array(links)
    counts = count(bins, pairs, drawn.y, BINS + 1, sample.classes)[:, :-1]
    pseudo = max(len(drawn.y) / sample.objects, 1.0)
    alone = counts.sum(axis=2, keepdims=True) + pseudo
    alone /= alone.sum(axis=1, keepdims=True)
    given = counts + 2 * BINS * pseudo * alone
    given /= given.sum(axis=1, keepdims=True)
    given[:, :, -1:] = alone
    given = np.where((pairs[:, 0] == pairs[:, 1])[:, None, None, None], alone, given)
    tables = np.pad(np.log(given), ((0, 0), (0, 1), (0, 0), (0, 0)))
    return Cells(features, edges, pairs, tables, np.log(drawn.mix), averaged=False)


def fit_naive_bayes(sample: Sample) -> Cells:
    """The network with no links between features."""
    return fit_bayesian_network(sample, linked=False)


def fit_dbnn(sample: Sample) -> Cells:
    """The difference-boosting network."""
    from broker.classify.dbnn import DBNNClassifier

    features, drawn = forward_selection(sample, FEATURES), sample.drawn(MOST_ROWS)
    pseudo = max(len(drawn.y) / sample.objects, 1.0)
    network = DBNNClassifier(bins=BINS, rounds=2, alpha=0.05, smoothing=pseudo)
    network.fit(drawn.x[:, features], drawn.y)
    tables, log_mix = network.log_factors(), np.log(drawn.mix)
    return Cells(features, network.edges_, network.pairs_, tables, log_mix, averaged=True)
