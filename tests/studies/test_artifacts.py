import json

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from broker.classify.artifacts import read_detections, train_artifact_model
from schemas.errors import InvalidInputError
from tocsin.cli.artifacts import app, train_artifacts
from tocsin.cli.options import Format


def simulated(size=300, label="label", words=("bogus", "real")):
    random = np.random.default_rng(0)
    real = np.arange(size) % 2
    return {
        "id": [f"{i:04}" for i in range(size)],
        "ra": real * 10.0,
        "filter": ["g"] * size,
        "fwhm": np.where(real, random.normal(3, 0.2, size), random.choice([1.0, 6.0], size)),
        "snr": random.lognormal(2, 1, size),
        label: [words[i] for i in real],
    }


def test_it_rejects_95_percent_of_des_artifacts_and_keeps_the_real(data):
    table = read_detections(data / "studies/realbogus-des/detections.parquet")
    model = train_artifact_model(table)
    assert (len(model.features), model.score.held_out) == (38, 4000)
    assert model.score.artifacts_rejected >= 0.95
    assert model.score.real_kept >= 0.955


def test_a_trained_model_scores_new_detections(tmp_path):
    columns = simulated(label="Is Bogus", words=("1", "0"))
    lines = [";".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]]
    (tmp_path / "old.csv").write_text("\n".join(lines))
    (tmp_path / "new.csv").write_text("ID,SNR,FWHM\n007,9,3.1\nray,9,1.0\nblank,,\n")
    train_artifacts(tmp_path / "old.csv", "mine", tmp_path, None, Format.JSON)
    options = ["--survey", "mine", "--home", str(tmp_path), "--format", "json"]
    rows = json.loads(CliRunner().invoke(app, [str(tmp_path / "new.csv"), *options]).stdout)
    assert [row["id"] for row in rows] == ["007", "ray", "blank"]
    assert rows[0]["p_real"] > 0.9 > 0.1 > rows[1]["p_real"]
    assert rows[2]["p_real"] is None


def test_ids_positions_and_words_are_not_features():
    assert train_artifact_model(pa.table(simulated())).features == ["fwhm", "snr"]


def test_labels_of_0_and_1_must_say_which_is_real():
    with pytest.raises(InvalidInputError, match="is_real"):
        train_artifact_model(pa.table(simulated(words=("0", "1"))))


def test_a_word_among_numbers_is_refused_not_dropped():
    columns = simulated()
    columns["snr"] = ["high", *map(str, columns["snr"][1:])]
    with pytest.raises(InvalidInputError, match="row 1, column snr"):
        train_artifact_model(pa.table(columns))


def test_too_few_of_a_class_is_refused():
    with pytest.raises(InvalidInputError, match="0 bogus detections"):
        train_artifact_model(pa.table(simulated(words=("real", "real"))))
