"""The examples from which one node learns, weighted so that it learns classes and not data sets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from broker.classify import anomaly
from broker.classify.data.cuts import detection_mjd
from broker.classify.data.datasets import Dataset
from broker.classify.data.folds import stable_number
from broker.classify.experts import SOURCES
from broker.classify.features.curves import Light
from broker.classify.features.inputs import Has, Inputs
from broker.classify.training.views import Viewer
from schemas.arrays import BoolArray, FloatArray, Records, join
from schemas.tree import ROOT, TREE, ClassTree

FEWEST_OBJECTS = 8
"""A class with fewer is not learnt, and keeps its prior."""
ROWS_PER_ROOT_OBJECT, MOST_VIEWS = 330, 40
"""A class of n objects gets about this many times sqrt(n) views, so rare ones are seen more."""
SIMULATED_WEIGHT = 0.25
CHUNK_POINTS = 400_000
EVENED = (Has.LIMITS, Has.SIGN, Has.CONTEXT, Has.REDSHIFT, Has.POSITION)
"""Columns that a data set may lack, whatever its classes."""

ROW = np.dtype(
    [
        ("object", "<i8"),  # `stable_number` of its id
        ("child", "<i8"),
        ("kin", "<i8"),  # the index in the tree's ids of its class one level below the child
        ("weight", "<f8"),
        ("altered", "?"),  # moved, thinned or noised, and so not used to calibrate
        ("has", "<i8"),
        ("level", "<i8"),
        ("brightest_mag", "<f8"),
    ]
)


@dataclass(frozen=True, slots=True)
class Lesson:
    """Views of labelled objects, as features."""

    light: Light
    node: str
    rows: Records
    matrices: dict[str, FloatArray]
    """For each source, a row for each of `rows`."""
    outline: FloatArray
    """At the root, what the anomaly score compares."""
    evened: tuple[Has, ...]

    def weights(self, chosen: BoolArray, shares: FloatArray, kin_shares: FloatArray) -> FloatArray:
        """For the chosen rows: each child gets its share, and every child the same columns.

        Raking makes each kind of evidence equally common in every child, so that its absence
        says nothing. Within a child, its own children approach their priors as their numbers allow.
        """
        rows = self.rows[chosen]
        weight, child, kin = rows["weight"].copy(), rows["child"], rows["kin"]
        objects = np.bincount(
            kin[np.unique(rows["object"], return_index=True)[1]], minlength=len(kin_shares)
        )
        wanted = kin_shares * (objects + 0.1) / (objects + 10)
        weight *= wanted[kin] / np.bincount(kin, weight)[kin]
        start = weight / np.bincount(child, weight)[child]
        for _ in range(4):
            for kind in self.evened:
                holds = rows["has"] & kind.value > 0
                totals = np.bincount(child, weight)
                rates = np.bincount(child, weight * holds) / np.maximum(totals, 1e-300)
                rate = rates[totals > 0].mean()
                mine = np.where(holds, rates[child], 1 - rates[child])
                weight *= np.where(holds, rate, 1 - rate) / mine
            weight /= np.bincount(child, weight)[child]
            weight = weight.clip(start / 8, start * 8)
        return np.asarray(weight * shares[child] / np.bincount(child, weight)[child])


def sources_at(tree: ClassTree, node: str, light: Light) -> list[str]:
    """The sources worth trying. At a node that the standard tree lacks, all are."""
    standard = node in TREE.children and set(tree.children[node]) <= set(TREE.ids)
    top = (TREE.path(node) or (ROOT,))[0] if standard else None
    return [
        name
        for name, source in SOURCES.items()
        if light in source.lights and (top is None or source.under is None or top in source.under)
    ]


def _pupils(
    datasets: Sequence[Dataset], tree: ClassTree, node: str
) -> Iterator[tuple[Dataset, list[str]]]:
    """Each set's objects below the node, with their classes down to one level below its children."""
    depth = len(tree.path(node))
    for dataset in datasets:
        if node in dataset.handling.barred_nodes:
            continue
        paths = [tree.path(label) if label else () for label in dataset.labels]
        below = np.array([len(path) > depth and (ROOT, *path)[depth] == node for path in paths])
        if not below.any():
            continue
        if dataset.discovery_mjd is not None:
            last_mjd = detection_mjd(dataset.evidence.curves, len(dataset.evidence.curves.rows))
            below &= ~(last_mjd < dataset.discovery_mjd - 1)
        if len(rows := np.flatnonzero(below)):
            yield dataset.take(rows), [paths[row][: depth + 2][-1] for row in rows]


def _capped(dataset: Dataset, kin: list[str]) -> tuple[Dataset, list[str]]:
    taken: Counter[str] = Counter()
    rows = []
    for row in np.argsort([stable_number(name, "cap") for name in dataset.ids]):
        taken[kin[row]] += 1
        if taken[kin[row]] <= dataset.handling.most_per_class:
            rows.append(row)
    return dataset.take(np.array(rows)), [kin[row] for row in rows]


def _views(
    dataset: Dataset, altered: BoolArray, node: str, light: Light, rng: np.random.Generator
) -> Inputs:
    viewer = Viewer(dataset, altered, rng)
    if light is Light.TOTAL:
        return Inputs(viewer.total_light(0.6 if node == "periodic" else 0.2))
    outbursts = np.array(
        [label in TREE.ids and "transient" in TREE.path(str(label)) for label in dataset.labels]
    )
    return Inputs(viewer.alerts(outbursts, 0.1 if node in ("transient", "supernova") else 0.5))


def prepare_lesson(
    datasets: Sequence[Dataset], tree: ClassTree, node: str, light: Light, effort: float = 1.0
) -> Lesson | None:
    """None unless at least two of the node's children have objects enough."""
    pupils = list(_pupils(datasets, tree, node))
    if len(pupils) > 1:
        pupils = [_capped(*pupil) for pupil in pupils]
    depth, children = len(tree.path(node)), tree.children[node]
    sizes = Counter(name for _, kin in pupils for name in kin)
    child_of = {name: children.index(tree.path(name)[depth]) for name in sizes}
    totals = (
        np.bincount(list(child_of.values()), list(sizes.values()), len(children))
        if sizes
        else np.zeros(1)
    )
    if (totals >= FEWEST_OBJECTS).sum() < 2:
        return None
    rng = np.random.default_rng(stable_number(node))
    sources = sources_at(tree, node, light)
    budget = effort * ROWS_PER_ROOT_OBJECT * _generosity(node, light)
    parts: list[tuple[Records, Mapping[str, FloatArray]]] = []
    for dataset, kin in pupils:
        views = np.array(
            [np.clip(round(budget / np.sqrt(sizes[name])), 2, MOST_VIEWS) for name in kin]
        )
        if not np.isnan(dataset.evidence.sightings["ndethist"]).all():
            views = np.maximum(views, round(10 * effort))
        views[dataset.evidence.curves.counts == 0] = 1
        owners = np.repeat(np.arange(len(dataset)), views)
        rows = np.zeros(len(owners), ROW)
        rows["object"] = np.array([stable_number(name) for name in dataset.ids])[owners]
        rows["child"] = np.array([child_of[name] for name in kin])[owners]
        rows["kin"] = np.array([tree.ids.index(name) for name in kin])[owners]
        weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
        rows["weight"] = (weights / views)[owners]
        rows["weight"] *= SIMULATED_WEIGHT if dataset.handling.simulated else 1
        rows["altered"] = (np.arange(len(owners)) - (np.cumsum(views) - views)[owners]) % 2 == 1
        chunks = int(dataset.evidence.curves.counts[owners].sum()) // CHUNK_POINTS + 1
        for chunk in np.array_split(np.arange(len(owners)), min(chunks, len(owners))):
            inputs = _views(dataset.take(owners[chunk]), rows["altered"][chunk], node, light, rng)
            parts.append(_features(inputs, rows[chunk], sources, node))
    matrices = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
    outline = matrices.pop("outline")
    # Sets differ in how much history they keep. Within one set its length is evidence, but a
    # lone night of total light never is: that is all a packet of any class carries.
    evened = (*EVENED, *((Has.LONG_HISTORY,) if len(pupils) > 1 and node != "transient" else ()))
    if light is Light.TOTAL:
        evened = (Has.POSITION, Has.SEVERAL_NIGHTS)
    return Lesson(light, node, join([rows for rows, _ in parts]), matrices, outline, evened)


def _generosity(node: str, light: Light) -> float:
    if light is Light.TOTAL:
        return 0.25 if node == "periodic" else 1.0
    return 1.3 if node == "supernova" else 0.4


def _features(
    inputs: Inputs, rows: Records, sources: list[str], node: str
) -> tuple[Records, dict[str, FloatArray]]:
    rows["has"], rows["level"], rows["brightest_mag"] = (
        inputs.has,
        inputs.level,
        inputs.brightest_mag,
    )
    useful = np.flatnonzero(inputs.having(Has.DETECTIONS | Has.CONTEXT) & (rows["weight"] > 0))
    matrices = {name: inputs.matrix(SOURCES[name].tables, useful) for name in sources}
    matrices["outline"] = anomaly.describe(inputs, useful if node == ROOT else useful[:0])
    return rows[useful], matrices
