"""A small committee of multilayer perceptrons for a yes-or-no question, stored as plain numbers."""

import warnings
from typing import Self

import msgspec
import numpy as np

from schemas.arrays import BoolArray, FloatArray

KNOTS = 33
"""Quantiles kept for each feature."""
RAMP_WIDTH = 1.2
"""In standard deviations of a normal distribution with the same ranks."""


class Layer(msgspec.Struct, frozen=True):
    """One affine map."""

    weights: list[list[float]]
    bias: list[float]


def _rounded(values: FloatArray) -> FloatArray:
    return np.round(values.astype(float), 4)


def _encode(features: FloatArray, quantiles: list[list[float]], ramps: int) -> FloatArray:
    """The network's inputs, which depend on neither a feature's units nor its outliers.

    Each feature is given by its distance from the median, by a mark if it is missing, and by
    `ramps` inputs that each rise over one part of its range.
    """
    ranks = (np.arange(KNOTS) + 0.5) / KNOTS
    scores = 0.6 * np.log(ranks / (1 - ranks))
    centres = (np.arange(ramps) - (ramps - 1) / 2) * RAMP_WIDTH
    blocks = []
    for values, knots in zip(features.T, quantiles, strict=True):
        distinct, which = np.unique(knots, return_inverse=True)
        score = np.interp(values, distinct, np.bincount(which, scores) / np.bincount(which))
        spread = knots[-6] - knots[5] or knots[-1] - knots[0] or np.inf
        distance = np.arcsinh(2 * (values - knots[KNOTS // 2]) / spread)
        steps = 1.5 * np.clip(score[:, None] - centres, -RAMP_WIDTH / 2, RAMP_WIDTH / 2)
        blocks += [np.nan_to_num(np.column_stack([distance, steps])), np.isnan(values)[:, None]]
    return np.hstack(blocks)


class Perceptron(msgspec.Struct, frozen=True):
    """Networks that differ in their random start, and vote by their mean log odds."""

    quantiles: list[list[float]]
    ramps: int
    networks: list[list[Layer]]

    @classmethod
    def fit(
        cls,
        features: FloatArray,
        answers: BoolArray,
        *,
        hidden: tuple[int, ...],
        penalty: float,
        epochs: int,
        ramps: int = 0,
        members: int = 3,
    ) -> Self:
        """Learn from rows of features, in which NaN is a missing value."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        quantiles = np.nanquantile(features, np.linspace(0, 1, KNOTS), axis=0).T.tolist()
        inputs = _encode(features, quantiles, ramps).astype(np.float32)
        networks = []
        for seed in range(members):
            network = MLPClassifier(
                hidden,
                alpha=penalty,
                batch_size=min(128, len(inputs)),
                learning_rate_init=2e-3,
                max_iter=epochs,
                random_state=seed,
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network.fit(inputs, answers)
            # An input that never varied keeps its random weights, which would be noise later.
            network.coefs_[0][~inputs.any(axis=0)] = 0
            pairs = zip(network.coefs_, network.intercepts_, strict=True)
            networks.append([Layer(_rounded(w).tolist(), _rounded(b).tolist()) for w, b in pairs])
        return cls(quantiles, ramps, networks)

    def probability(self, features: FloatArray) -> FloatArray:
        """P(yes) for each row."""
        inputs = _encode(features, self.quantiles, self.ramps)
        log_odds = np.zeros(len(inputs))
        for *hidden, last in self.networks:
            active = inputs
            for layer in hidden:
                active = np.maximum(active @ np.array(layer.weights) + layer.bias, 0)
            log_odds += (active @ np.array(last.weights) + last.bias)[:, 0] / len(self.networks)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)
