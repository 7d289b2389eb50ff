"""The questions that a model is scored on, each a set of objects, classes and evidence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from broker.classify.data.cuts import (
    around_peak,
    cut_at,
    cut_at_age,
    detected,
    detection_mjd,
    keep_points,
    withhold,
)
from broker.classify.data.datasets import Dataset
from broker.classify.features.curves import count_in
from schemas.arrays import BoolArray, FloatArray, IntArray
from schemas.evidence import Evidence
from schemas.tree import ROOT, TREE, ClassTree

AGES_DAYS = (1, 3, 7, 14, 30, 60)
FEWEST_DETECTIONS = 6
SUPERNOVA_TYPES = TREE.children["supernova"]
STREAM_CLASSES = ("transient", "agn", "cv", "yso", "periodic")
CRTS_CLASSES = ("supernova", "cv", "blazar", "quasar", "flare")
REST = "rest"
"""The class of everything that a task's other classes leave out."""


@dataclass(frozen=True, slots=True)
class Task:
    """Objects to be sorted into some of the tree's classes."""

    name: str
    classes: tuple[str, ...]
    ids: list[str]
    truth: IntArray
    evidence: Callable[[], Evidence] = field(repr=False)
    series: str = ""
    """Tasks of one series differ only in `days`, the time since discovery; None is all of it."""
    days: float | None = None

    def probabilities(self, tree: ClassTree, leaves: FloatArray) -> FloatArray:
        """Of the task's classes, from those of the tree's leaves."""
        every = tree.roll_up(leaves)
        named = every[:, [tree.ids.index(name) for name in self.classes if name != REST]]
        rest = np.maximum(1 - named.sum(axis=1, keepdims=True), 0)
        return np.hstack([named, rest]) if REST in self.classes else named


def _pose(
    dataset: Dataset,
    tree: ClassTree,
    classes: Sequence[str],
    keep: BoolArray | bool = True,
    also: Mapping[str, str] | None = None,
) -> tuple[Dataset, IntArray]:
    """The objects of these classes, and their places among them. `also` adds labels or types."""
    truth = np.full(len(dataset), -1)
    for row, (label, spelt) in enumerate(
        zip(dataset.labels, dataset.types or dataset.labels, strict=True)
    ):
        path = (*tree.path(label), REST) if label else ()
        path += tuple(also[name] for name in (label, spelt) if also and name and name in also)
        truth[row] = next((classes.index(name) for name in path if name in classes), -1)
    rows = np.flatnonzero((truth >= 0) & keep)
    return dataset.take(rows), truth[rows]


def _since_discovery(dataset: Dataset, evidence: Evidence, days: float) -> Evidence:
    if dataset.discovery_mjd is None:
        return cut_at_age(evidence, days)
    first = detection_mjd(evidence.curves)
    return cut_at(
        evidence, np.where(np.isnan(dataset.discovery_mjd), first, dataset.discovery_mjd) + days
    )


def _ageing(
    name: str, classes: Sequence[str], dataset: Dataset, truth: IntArray, evidence: Evidence
) -> Iterator[Task]:
    pose = partial(Task, classes=tuple(classes), ids=dataset.ids, truth=truth, series=name)
    yield pose(f"{name}, whole curves", evidence=lambda: evidence)
    for days in AGES_DAYS:
        cut = partial(_since_discovery, dataset, evidence, days)
        yield pose(f"{name}, to day {days}", evidence=cut, days=days)


def _supernova_types(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    curves = around_peak(dataset.evidence).curves
    enough = count_in(detected(curves), curves.offsets) >= FEWEST_DETECTIONS
    dataset, truth = _pose(dataset, tree, SUPERNOVA_TYPES, enough)
    evidence = withhold(around_peak(dataset.evidence), dust=True)
    yield from _ageing(
        "supernova types", SUPERNOVA_TYPES, dataset, truth, withhold(evidence, redshift=True)
    )
    for field_name, words in (
        ("redshift", "spectroscopic redshift"),
        ("host_redshift", "host redshifts"),
    ):
        known = ~np.isnan(evidence.context[field_name])
        if known.any():
            rows = np.flatnonzero(known | (field_name == "host_redshift"))
            told = evidence.take(rows)
            if field_name == "host_redshift":
                told.context["redshift"] = np.nan
            ids, name = [dataset.ids[row] for row in rows], f"supernova types, with {words}"
            yield Task(name, SUPERNOVA_TYPES, ids, truth[rows], partial(withhold, told))


def _first_detections(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    classes = ("supernova", REST)
    dataset, truth = _pose(dataset, tree, classes, also={"Varstar": REST})
    evidence = withhold(dataset.evidence, redshift=True, dust=True)
    for number in (1, 2, 3):
        name = f"{dataset.name}: supernova or not, at detection {number}"
        cut = partial(cut_at, evidence, detection_mjd(evidence.curves, number))
        yield Task(name, classes, dataset.ids, truth, cut)


def _stream(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    posed, truth = _pose(dataset, tree, STREAM_CLASSES, also={"nova": "cv"})
    blind = partial(withhold, posed.evidence, redshift=True)
    yield Task("ztf-stream", STREAM_CLASSES, posed.ids, truth, blind)
    for kind in ("limits", "context", "g"):
        name = f"ztf-stream, without {'the g band' if kind == 'g' else kind}"
        yield Task(name, STREAM_CLASSES, posed.ids, truth, partial(blind, **{kind: True}))
    yield from _first_detections(dataset, tree)


def _crts(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    curves, found = dataset.evidence.curves, dataset.discovery_mjd
    if found is None:
        yield from _every_class(dataset, tree)
        return
    days = curves.rows["mjd"] - found[curves.owners]
    # A discovery's date is rounded, so its own night may begin a little before it.
    lasting = (count_in(days >= -0.5, curves.offsets) > 0) & (
        count_in(days <= 1, curves.offsets) > 0
    )
    posed, truth = _pose(dataset, tree, CRTS_CLASSES, lasting)
    yield from _ageing("CRTS", CRTS_CLASSES, posed, truth, posed.evidence)
    night = keep_points(dataset.evidence, np.abs(days) <= 0.5)
    posed, truth = _pose(dataset, tree, CRTS_CLASSES, night.curves.counts > 0)
    rows = np.flatnonzero(np.isin(dataset.ids, posed.ids))
    yield Task(
        "CRTS, the discovery night alone", CRTS_CLASSES, posed.ids, truth, partial(night.take, rows)
    )


def _classes_in(dataset: Dataset, tree: ClassTree, node: str = ROOT) -> list[str]:
    """The deepest classes below a node that nearly all of their labelled objects reach."""
    paths = [(ROOT, *tree.path(label)) for label in dataset.labels if label]
    inside = [path for path in paths if node in path]
    if node not in tree.children or sum(path[-1] == node for path in inside) > 0.1 * len(inside):
        return [node] if inside else []
    return [name for child in tree.children[node] for name in _classes_in(dataset, tree, child)]


def _every_class(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    if len(classes := _classes_in(dataset, tree)) > 1:
        posed, truth = _pose(dataset, tree, classes)
        yield from _ageing(dataset.name, classes, posed, truth, posed.evidence)


def _whole_curves(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    yield from (task for task in _every_class(dataset, tree) if task.days is None)


def _none(dataset: Dataset, tree: ClassTree) -> Iterator[Task]:
    yield from ()


REFERENCE_TASKS = {
    "ztf-transients": _supernova_types,
    "ztf-stream": _stream,
    "ztf-fink-tns": _first_detections,
    "crts-transients": _crts,
    "crts-periodic-south": _whole_curves,
    # Context without curves, and simulated alerts, teach the model but do not test it.
    "ztf-lasair-context": _none,
    "ztf-dr-periodic": _none,
    "ztf-agn-forced": _none,
    "ztf-blazar-alerts": _none,
}


def tasks_for(dataset: Dataset, tree: ClassTree) -> list[Task]:
    """A reference set's published tasks; for any other, all its classes at each age."""
    standard = tree.ids == TREE.ids
    pose = REFERENCE_TASKS.get(dataset.name, _every_class) if standard else _every_class
    return [task for task in pose(dataset, tree) if len(task.ids)]
