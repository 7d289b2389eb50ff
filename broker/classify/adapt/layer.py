"""The part of an adapted model that revises the cascade's answer for one survey."""

import msgspec
import numpy as np

from schemas.arrays import FloatArray
from schemas.evidence import Evidence
from schemas.tree import ClassTree


class Adaptation(msgspec.Struct, frozen=True):
    """What was learnt about one survey. Objects of other surveys pass through unchanged."""

    survey: str
    prior_ratio: list[float]
    """For each leaf, its share of this survey over its share of what the cascade expects."""

    def apply(self, evidence: Evidence, leaves: FloatArray, tree: ClassTree) -> FloatArray:
        """The probability of each leaf, given the cascade's."""
        ours = evidence.sightings["survey"] == self.survey.encode()
        revised = leaves * np.where(ours[:, None], self.prior_ratio, 1.0)
        return np.asarray(revised / revised.sum(axis=1, keepdims=True))
