"""The labelled CRTS light curves, as rows of the cascade's features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from broker.classify.data.cuts import detection_mjd
from broker.classify.data.datasets import Dataset, read_dataset
from broker.classify.features.inputs import Inputs
from schemas.arrays import FloatArray, IntArray
from schemas.evidence import Evidence

MOST_PERIODIC = 200
"""Of each class, so that the periodic stars do not swamp the transients."""


def of_classes(dataset: Dataset, classes: Sequence[str], most: int | None = None) -> Dataset:
    """The objects of these classes, or a random `most` of each."""
    labels, random = np.array(dataset.labels), np.random.default_rng(0)
    rows = [random.permutation(np.flatnonzero(labels == name))[:most] for name in classes]
    return dataset.take(np.concatenate(rows))


def features(evidence: Evidence, tables: tuple[str, ...]) -> FloatArray:
    """These of the cascade's tables, side by side."""
    return Inputs(evidence).matrix(tables, np.arange(len(evidence)))


def with_event(dataset: Dataset) -> Dataset:
    """Without the curves that end before their object's discovery."""
    assert dataset.discovery_mjd is not None
    last_mjd = detection_mjd(dataset.evidence.curves, len(dataset.evidence.curves.rows))
    return dataset.take(np.flatnonzero(last_mjd >= dataset.discovery_mjd))


def whole_curves(
    data: Path,
    transients: Sequence[str],
    periodic: Sequence[str],
    describe: Callable[[Evidence], FloatArray],
) -> tuple[FloatArray, IntArray]:
    """Features, and each row's place among the transient classes and then the periodic ones."""
    folder, classes = data / "lightcurves", [*transients, *periodic]
    parts = (
        with_event(of_classes(read_dataset(folder / "crts-transients"), transients)),
        of_classes(read_dataset(folder / "crts-periodic-south"), periodic, MOST_PERIODIC),
    )
    y = np.array([classes.index(label or "") for part in parts for label in part.labels])
    return np.vstack([describe(part.evidence) for part in parts]), y
