"""Shannon entropy, the unit in which the broker states what it does not know."""

import numpy as np

from schemas.arrays import FloatArray


def entropy_bits(probabilities: FloatArray) -> FloatArray:
    """The entropy of each distribution along the last axis."""
    logs = np.log2(probabilities, out=np.zeros_like(probabilities), where=probabilities > 0)
    bits: FloatArray = 0.0 - (probabilities * logs).sum(axis=-1)
    return bits
