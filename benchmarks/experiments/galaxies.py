"""Elliptical against spiral on CyMorph's own measurements (Barchi et al.)."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import cohen_kappa_score

from broker.context.morphology.model import perceptron_for
from schemas.arrays import FloatArray, IntArray

from .scoring import held_out, learner, percent, show

FIVE = ("CN", "sA3", "sS3", "sH", "sGa")
VARIANTS = ("C1", "C2", "A3", "S3", "H", "Ga", "OGa", "sOGa")
"""The same five, at other radii or without segmentation."""


def perceptron(x: FloatArray, y: IntArray, test: FloatArray) -> IntArray:
    """The classifier of `tocsin morphology`."""
    return np.asarray(perceptron_for(x, y == 1).probabilities(test).argmax(axis=1))


def run(data: Path, runs: int) -> dict[str, float]:
    """Ten folds for the classifiers; the clusterings see no label."""
    table = pl.read_parquet(data / "studies/cymorph/galaxies.parquet").drop_nulls("CN")
    five, every = table.select(FIVE).to_numpy(), table.select(*FIVE, *VARIANTS).to_numpy()
    y = (table["label"] == "E").to_numpy().astype(int)

    def named(clusters: IntArray) -> IntArray:
        return (clusters if (clusters == y).mean() > 0.5 else 1 - clusters)[None]

    results = {
        "svm": (held_out(learner("svm"), five, y, 10, runs), "97.3-97.5 (kappa 0.80)"),
        "tree": (held_out(learner("tree"), five, y, 10, runs), "97.5-97.8 (kappa 0.82)"),
        "k_means": (named(KMeans(2, n_init=10, random_state=0).fit_predict(five)), "89.8"),
        "agglomerative": (named(AgglomerativeClustering(2).fit_predict(five)), "88.6"),
        "tocsin_five": (held_out(perceptron, five, y, 10, runs), ""),
        "tocsin_thirteen": (held_out(perceptron, every, y, 10, runs), ""),
    }
    rows = [
        {
            "method": name,
            "accuracy": round(100 * float((found == y).mean()), 2),
            "kappa": round(cohen_kappa_score(np.resize(y, found.size), found.ravel()), 2),
            "published": published,
        }
        for name, (found, published) in results.items()
    ]
    show(f"{len(y)} galaxies, {percent(y)}% elliptical (the paper's are 7% elliptical)", rows)
    return {row["method"]: row["accuracy"] for row in rows}
