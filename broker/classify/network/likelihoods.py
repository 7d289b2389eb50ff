"""The network's evidence for every class of the standard tree, as the nodes read it."""

import numpy as np

from broker.classify.features.curves import among
from broker.classify.features.inputs import Inputs
from broker.classify.network.model import CurveNetwork
from broker.classify.priors import ANY_SURVEY, PRIORS, Priors, class_shares
from broker.ml.compiling import kernel
from broker.ml.probability import log_softmax
from schemas.arrays import BoolArray, FloatArray, IntArray
from schemas.tree import TREE


class Likelihoods:
    """A branch's likelihood is the mean of its leaves', weighted by the survey's priors.

    So the product of the nodes' answers is the posterior that the leaves' likelihoods imply.
    """

    def __init__(self, network: CurveNetwork, priors: Priors) -> None:
        self.network = network
        under = TREE.membership[[TREE.leaves.index(leaf) for leaf in network.leaves]].T
        self._under = np.ascontiguousarray(under, bool)
        surveys = [ANY_SURVEY, *(name for name in PRIORS | priors if name != ANY_SURVEY)]
        self._surveys = [name.encode() for name in surveys]
        weights = (PRIORS.get(name, PRIORS[ANY_SURVEY]) | priors.get(name, {}) for name in surveys)
        shares = (class_shares(each, TREE) for each in weights)
        self._shares = np.array([[each[leaf] for leaf in network.leaves] for each in shares])

    def __call__(self, inputs: Inputs, rows: IntArray) -> FloatArray:
        """Log-likelihoods, shape (rows, `TREE.ids`); NaN for a class that it does not know."""
        which = np.zeros(len(rows), np.int64)
        for place, survey in enumerate(self._surveys):
            which[among(inputs.survey[rows], (survey,))] = place
        prior = self._shares[which]
        joint = prior * np.exp(log_softmax(self.network.log_likelihoods(inputs, rows)))
        return _branches(joint, prior, self._under)


@kernel
def _branches(joint: FloatArray, prior: FloatArray, under: BoolArray) -> FloatArray:
    """For each class, the log of its leaves' `joint` over their `prior`."""
    logs = np.empty((len(joint), len(under)))
    for i in range(len(joint)):
        for place in range(len(under)):
            total = weight = 0.0
            for leaf in range(under.shape[1]):
                if under[place, leaf]:
                    total, weight = total + joint[i, leaf], weight + prior[i, leaf]
            logs[i, place] = np.log(total / weight + 1e-300)
    return logs
