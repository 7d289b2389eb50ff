"""DBNN on CRTS transients as they were known a day after discovery (Philip et al.)."""

from pathlib import Path

import numpy as np

from broker.classify.data.cuts import cut_at
from broker.classify.data.datasets import read_dataset

from .crts import features, of_classes, with_event
from .scoring import completeness, contamination, held_out, learner, percent, show

PUBLISHED = {"cv": 63.9, "supernova": 74.3, "blazar": 55.6, "quasar": 76.9, "flare": 25.0}
"""Completeness on the paper's 200 unseen objects, of which 60% were right."""


def run(data: Path, runs: int) -> dict[str, float]:
    """Five folds, leaving out the curves that end before their discovery."""
    transients = read_dataset(data / "lightcurves/crts-transients")
    objects = with_event(of_classes(transients, list(PUBLISHED)))
    assert objects.discovery_mjd is not None
    evidence = cut_at(objects.evidence, objects.discovery_mjd + 1)
    rows = np.flatnonzero(evidence.curves.counts)
    x = features(evidence, ("history", "sky"))[rows]
    y = np.array([list(PUBLISHED).index(objects.labels[i] or "") for i in rows])
    found = held_out(learner("dbnn"), x, y, 5, runs)
    table = [
        {
            "class": name,
            "objects": int((y == number).sum()),
            "completeness": completeness(found, y, number),
            "contamination": contamination(found, y, number),
            "published_completeness": published,
        }
        for number, (name, published) in enumerate(PUBLISHED.items())
    ]
    show(
        f"Accuracy {percent(found == y)}% on {len(y)} objects; published, 60% on unseen ones", table
    )
    return {"accuracy": percent(found == y)}
