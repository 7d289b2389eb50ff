"""The artifact perceptron on the detections of the Dark Energy Survey's autoScan."""

from pathlib import Path

import msgspec

from broker.classify.artifacts import read_detections, train_artifact_model

from .scoring import show


def run(data: Path, runs: int) -> dict[str, float]:
    """Train and test on the table's own split."""
    table = read_detections(data / "studies/realbogus-des/detections.parquet")
    figures = msgspec.structs.asdict(train_artifact_model(table).score)
    show("Published: over 95% of artifacts rejected, on Palomar-Quest", [figures])
    return figures
