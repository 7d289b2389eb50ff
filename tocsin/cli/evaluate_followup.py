"""`tocsin evaluate followup`."""

from pathlib import Path
from typing import Annotated

import typer

from broker.classify.data.datasets import read_dataset
from broker.classify.model import Model
from broker.followup.evaluation import calibrated, evaluate
from schemas.errors import InvalidInputError
from tocsin.cli.options import DEFAULT_HOME, Format, FormatOption, HomeOption, new_app
from tocsin.cli.output import emit, remark

app = new_app()


@app.command()
def followup(
    path: Annotated[Path, typer.Argument(metavar="DATASET", help="Typed light curves.")],
    folds: Annotated[
        int | None, typer.Option(min=2, max=20, help="Refit the models without each fold.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="By default, the one that ships.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the cuts and the random choices.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="With --folds, write forecasts fitted to all the data."),
    ] = None,
    form: FormatOption = Format.TABLE,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Replay real light curves, and compare the bits that each policy's choices gain."""
    if out and not (folds and out.parent.is_dir()):
        raise InvalidInputError("--out needs --folds, and a folder that exists", "out")
    cascade = Model.load(model)
    dataset = read_dataset(path, tree=cascade.tree)
    if folds is None and dataset.name in cascade.trained_on:
        remark(
            f"The model was trained on a data set called {dataset.name}. "
            "If these are the same objects, only --folds gives a fair score."
        )
    scores, efficiency = evaluate(dataset, cascade, folds, seed, remark)
    remark(f"The cascade realised {efficiency:.0%} of the entropy drop that the forecasts imply.")
    if form is Format.JSON:
        emit(scores, form)
    else:
        emit([{"policy": policy, **figures} for policy, figures in scores.items()], form)
    if out:
        calibrated(dataset, efficiency).save(out)
