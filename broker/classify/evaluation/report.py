"""The evaluation as one self-contained page."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from broker.classify.evaluation.scores import Interval, Score
from broker.classify.evaluation.tasks import Task

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0 } img { max-width: 100% }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
"""
FEWEST_IN_BIN = 5


def _literal(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _ranged(value: float, interval: Interval) -> str:
    return f"{value:.3f} ({interval[0]:.2f}–{interval[1]:.2f})"


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def _draw_confusion(axes: Axes, score: Score) -> None:
    counts, names = np.array(score.confusion), [_literal(each.name) for each in score.classes]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="decided", ylabel="true", title="Confusion")


def _draw_reliability(axes: Axes, score: Score) -> None:
    bins = np.array([each for each in score.reliability if each[2] >= FEWEST_IN_BIN])
    stated, right, counts = bins.reshape(-1, 3).T
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.errorbar(stated, right, np.sqrt(stated * (1 - stated) / counts), marker="o")
    axes.set(xlabel="probability of the top class", ylabel="share right", title="Reliability")
    axes.set_ylim(0, 1.03)


def _details(score: Score) -> str:
    figure = Figure((9.6, 3.6), layout="constrained")
    _draw_confusion(figure.add_subplot(1, 2, 1), score)
    _draw_reliability(figure.add_subplot(1, 2, 2), score)
    rows = (
        (
            each.name,
            each.objects,
            _ranged(each.completeness, each.completeness_interval),
            _ranged(each.contamination, each.contamination_interval),
            f"{each.f1:.3f}",
        )
        for each in score.classes
    )
    table = _table(("Class", "Objects", "Completeness", "Contamination", "F1"), rows)
    image = _image(figure, f"Confusion matrix and reliability curve of {score.task}")
    return f"<h2>{escape(score.task)}</h2>{table}{image}"


def _ageing(series: str, steps: Sequence[tuple[Task, Score]]) -> str:
    steps = sorted(steps, key=lambda step: step[0].days or np.inf)
    figure = Figure((9.6, 3.4), layout="constrained")
    skill, calibration = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    ages, scores = [str(task.days or "all") for task, _ in steps], [score for _, score in steps]
    skill.plot(ages, [score.macro_f1 for score in scores], marker="o")
    skill.fill_between(ages, *np.array([score.macro_f1_interval for score in scores]).T, alpha=0.2)
    skill.set(xlabel="days since discovery", ylabel="macro F1", ylim=(0, 1))
    calibration.plot((0, 1), (0, 1), ":", color="grey")
    for age, score in zip(ages, scores, strict=True):
        bins = np.array([each for each in score.reliability if each[2] >= FEWEST_IN_BIN])
        calibration.plot(*bins.reshape(-1, 3).T[:2], marker=".", label=age)
    calibration.set(xlabel="probability of the top class", ylabel="share right")
    calibration.legend(title="days", fontsize=8)
    image = _image(figure, f"Score and reliability against days since discovery for {series}")
    return f"<h2>{escape(series)}, against days since discovery</h2>{image}"


def render(
    method: str, tasks: Sequence[Task], scores: Sequence[Score], baseline: Mapping[str, Score]
) -> str:
    """HTML, with every figure inside it."""
    header = ("Task", "Objects", "Accuracy", "Macro F1", "Calibration error")
    rows = (
        (
            *(each.task, each.objects, f"{each.accuracy:.3f}"),
            _ranged(each.macro_f1, each.macro_f1_interval),
            f"{each.calibration_error:.3f}",
            *([f"{baseline[each.task].macro_f1:.3f}"] if baseline else []),
        )
        for each in scores
    )
    steps = list(zip(tasks, scores, strict=True))
    series = {t.series: [s for s in steps if s[0].series == t.series] for t in tasks if t.days}
    parts = [
        f"<h1>Tocsin: classification</h1><p>{escape(method)} Each object is given the class with "
        "the largest p / √(mean p). Brackets hold 95% bootstrap intervals.</p>",
        _table((*header, *(["Forest's F1"] if baseline else [])), rows),
        *(_ageing(name, members) for name, members in series.items()),
        *(_details(score) for task, score in steps if task.days in (None, 1, 7)),
    ]
    head = f'<meta charset="utf-8"><title>Tocsin: classification</title><style>{STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'
