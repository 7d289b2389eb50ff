"""Elliptical against spiral from the pixels of Galaxy Zoo 2 stamps."""

from pathlib import Path

import numpy as np

from broker.context.morphology.model import MorphologyModel, training_rows

from .galaxies import perceptron
from .scoring import percent, show, splits


def run(data: Path, runs: int) -> dict[str, float]:
    """One run of five folds, each stamp classified as `tocsin morphology` would."""
    with np.load(data / "studies/galaxyzoo-stamps/stamps.npz") as file:
        images, y = file["image"].astype(float), (file["label"] == "E").astype(int)
    features, owners = training_rows(images)
    stamps, full_size = np.unique(owners, return_index=True)
    found, from_five = np.full(len(y), -1), np.full(len(y), -1)
    for train, test in splits(y, 5, 0):
        taught, held = np.isin(owners, train), np.isin(stamps, test)
        model = MorphologyModel.fit(features[taught], y[owners][taught] == 1)
        kinds = [model.classify(image).type for image in images[test]]
        found[test] = [-1 if kind is None else kind == "elliptical" for kind in kinds]
        five = features[:, :5]
        from_five[stamps[held]] = perceptron(five[taught], y[owners][taught], five[full_size[held]])
    figures = {
        "accuracy": percent(found == y),
        "abstained": percent(found < 0),
        "accuracy_when_answering": percent((found == y)[found >= 0]),
        "accuracy_five_parameters_alone": percent(from_five == y),
    }
    show(f"Percent of {len(y)} stamps; an abstention counts as an error", [figures])
    return figures
