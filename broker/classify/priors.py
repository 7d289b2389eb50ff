"""How common each class is among a survey's alerts, before any evidence.

These are round estimates, kept apart from the mix of the training sets. The supernova types
follow the Bright Transient Survey's mix, and CRTS's classes its list of discoveries.
"""

from collections.abc import Mapping

import numpy as np

from schemas.arrays import FloatArray
from schemas.tree import ROOT, ClassTree

Priors = dict[str, dict[str, float]]
"""For each survey, every class's weight among its siblings. `ANY_SURVEY` serves the rest."""
ANY_SURVEY = "*"

_ZTF = {
    "artifact": 2,
    "moving": 12,
    "transient": 15,
    "stochastic": 20,
    "periodic": 50.5,
    "other": 0.5,
    "asteroid": 98,
    "comet": 0.5,
    "high_proper_motion": 1.5,
    "supernova": 98.5,
    "tde": 1.5,
    "sn_ia": 72,
    "sn_ii": 17.5,
    "sn_iin": 3.7,
    "sn_ibc": 5.4,
    "slsn": 1.4,
    "agn": 73,
    "cv": 15,
    "nova": 0.7,
    "flare": 2.3,
    "yso": 9,
    "quasar": 88,
    "blazar": 12,
    "rr_lyrae": 27,
    "cepheid": 2,
    "delta_scuti": 2,
    "eclipsing": 38,
    "lpv": 25,
    "rotator": 6,
}
_CRTS = {
    **_ZTF,
    "artifact": 1,
    "moving": 8,
    "transient": 36,
    "stochastic": 50,
    "periodic": 4,
    "other": 1,
    "asteroid": 4,
    "comet": 1,
    "high_proper_motion": 95,
    "supernova": 99.5,
    "tde": 0.5,
    "sn_ia": 55,
    "sn_ii": 25,
    "sn_iin": 8,
    "sn_ibc": 9,
    "slsn": 3,
    "agn": 36,
    "cv": 50,
    "nova": 0.5,
    "flare": 12,
    "yso": 1.5,
    "quasar": 55,
    "blazar": 45,
    "rr_lyrae": 28,
    "cepheid": 5,
    "delta_scuti": 3,
    "eclipsing": 34,
    "lpv": 15,
    "rotator": 15,
}
_UNTRAINED = {
    **_ZTF,
    "artifact": 3,
    "moving": 5,
    "transient": 35,
    "stochastic": 35,
    "periodic": 20,
    "other": 2,
    "sn_ia": 45,
    "sn_ii": 33,
    "sn_iin": 7,
    "sn_ibc": 12,
    "slsn": 3,
    "agn": 45,
    "cv": 35,
    "nova": 2,
    "flare": 8,
    "yso": 10,
    "quasar": 60,
    "blazar": 40,
}
_RUBIN = {
    **_UNTRAINED,
    "artifact": 5,
    "moving": 15,
    "transient": 20,
    "stochastic": 28,
    "periodic": 30,
    "agn": 70,
    "cv": 10,
    "nova": 1,
    "flare": 9,
    "quasar": 90,
    "blazar": 10,
}
PRIORS: Priors = {"ztf": _ZTF, "crts": _CRTS, "rubin": _RUBIN, ANY_SURVEY: _UNTRAINED}


def child_shares(weights: Mapping[str, float], tree: ClassTree, node: str) -> FloatArray:
    """P(child | node)."""
    shares = np.array([weights[child] for child in tree.children[node]], float)
    return np.asarray(shares / shares.sum())


def class_shares(weights: Mapping[str, float], tree: ClassTree) -> dict[str, float]:
    """P(class), for every class and the root."""
    shares = {ROOT: 1.0}
    for node, children in tree.children.items():
        within = shares[node] * child_shares(weights, tree, node)
        shares.update(zip(children, within.tolist(), strict=True))
    return shares
