"""Δm-Δt histograms on whole CRTS curves: supernovae against CVs, blazars, RR Lyrae and Miras."""

from pathlib import Path

from .crts import features, whole_curves
from .scoring import completeness, held_out, learner, percent, show

TRANSIENTS, PERIODIC = ("supernova", "cv", "blazar"), ("rr_lyrae", "lpv")


def run(data: Path, runs: int) -> dict[str, float]:
    """Five folds. Each class has its histogram, and the bins are tuned inside each fold."""
    x, y = whole_curves(data, TRANSIENTS, PERIODIC, lambda seen: features(seen, ("sampled",)))
    called_other = held_out(learner("dmdt", balanced=True), x, y, 5, runs) > 0
    figures = {
        "supernova_recall": completeness(called_other, y > 0, 0),
        "other_recall": completeness(called_other, y > 0, 1),
    }
    rows = [
        {
            "class": name,
            "objects": int((y == number).sum()),
            "called_supernova": percent(~called_other[:, y == number]),
        }
        for number, name in enumerate((*TRANSIENTS, *PERIODIC))
    ]
    show("Percent; published recalls are 96.5 and 97.9, or 99.3 and 98.5 after tuning", rows)
    return figures
