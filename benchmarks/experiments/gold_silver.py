"""Six classifiers on the Gold and Silver supernovae of Riess et al. (2007)."""

from pathlib import Path

import numpy as np
import polars as pl

from .scoring import held_out, learner, percent, show

PUBLISHED = {
    "naive_bayes": 98.86,
    "tree": 98.86,
    "lda": 65.90,
    "knn": 96.59,
    "forest": 97.72,
    "svm": 65.90,
}


def run(data: Path, runs: int) -> dict[str, float]:
    """Gold against Silver, honestly and with the grade itself left among the inputs."""
    table = pl.read_parquet(data / "studies/sn-gold-silver/riess2007.parquet")
    x = table.select("z", "mu", "mu_err").to_numpy()
    y = (table["quality"].cast(pl.String).str.to_lowercase() == "gold").to_numpy().astype(int)
    honest, leaked = (
        {name: percent(held_out(learner(name), inputs, y, 10, runs) == y) for name in PUBLISHED}
        for inputs in (x, np.column_stack([x, y]))
    )
    rows = [
        {"method": name, "ours": honest[name], "with_the_label": leaked[name], "published": figure}
        for name, figure in PUBLISHED.items()
    ]
    show(f"Accuracy (%) on {len(y)} supernovae; always answering Gold scores {percent(y)}", rows)
    return honest
