"""Whether a row of features resembles the rows that a model was trained on."""

from typing import Self

import msgspec
import numpy as np

from schemas.arrays import BoolArray, FloatArray


class Familiar(msgspec.Struct, frozen=True):
    """The training set as one cloud, and how far from its centre a training row may lie."""

    mean: list[float]
    covariance: list[list[float]]
    limit: float

    @classmethod
    def fit(cls, features: FloatArray, keep: float = 0.99) -> Self:
        """Describe the training rows, so that the share `keep` of them is familiar."""
        complete = features[~np.isnan(features).any(axis=1)]
        covariance = np.cov(complete, rowvar=False)
        covariance += 0.01 * np.diag(np.diag(covariance))
        cloud = cls(complete.mean(axis=0).tolist(), covariance.tolist(), np.inf)
        limit = float(np.quantile(cloud.distance(complete), keep))
        return cls(cloud.mean, cloud.covariance, limit)

    def distance(self, features: FloatArray) -> FloatArray:
        """The Mahalanobis distance of each row, per feature that it has."""
        covariance = np.array(self.covariance)
        distances = np.full(len(features), np.inf)
        for row, offset in enumerate(features - self.mean):
            if (known := ~np.isnan(offset)).any():
                whitened = np.linalg.solve(covariance[np.ix_(known, known)], offset[known])
                distances[row] = np.sqrt(offset[known] @ whitened / known.sum())
        return distances

    def accepts(self, features: FloatArray) -> BoolArray:
        """Which rows are no stranger than the training rows."""
        return self.distance(features) <= self.limit
