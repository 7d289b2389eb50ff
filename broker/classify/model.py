"""A trained model: what it predicts, how it explains itself, and its file."""

import gzip
import hashlib
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from broker.classify.adapted.layer import Adaptation
from broker.classify.adapted.shift import reweighted
from broker.classify.anomaly import FEWEST_DETECTIONS
from broker.classify.cascade import Cascade, Traversal
from broker.classify.experts import SOURCES
from broker.classify.explain import Explanation, explain
from broker.classify.features.inputs import Inputs, column_names
from broker.classify.network.likelihoods import Likelihoods
from broker.classify.network.model import CurveForecasts, CurveNetwork
from broker.classify.priors import PRIORS, Priors
from broker.ml.probability import row_sums
from broker.ml.recurrent import Layers
from broker.ml.threads import in_threads
from broker.surveys.survey import Light
from schemas.alerts import ALERT_RECORD, POINT
from schemas.arrays import FloatArray, Ragged, blank
from schemas.context import silent
from schemas.errors import InvalidInputError, NotFoundError
from schemas.evidence import Evidence, Posteriors
from schemas.tree import ClassTree

SHIPPED = Path(__file__).with_name("default.model")
BATCH = 1000
CHOSEN = {
    "artifact": 1.5,
    "moving": 1.5,
    "transient": 50.0,
    "stochastic": 28.0,
    "periodic": 18.0,
    "other": 1.0,
}
"""The top classes among objects that someone chose to classify. Half are transients."""


@dataclass(frozen=True)
class Model:
    """A class tree, its priors for each survey, and a cascade for each kind of light."""

    classes: dict[str, Any]
    """The tree, as `ClassTree` takes it."""
    priors: Priors
    cascades: list[Cascade]
    trained_on: dict[str, int] = field(default_factory=dict)
    """The number of labelled objects in each data set."""
    adaptation: Adaptation | None = None
    network: CurveNetwork | None = None
    """The expert that reads any light curve, which the nodes share."""

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """Read a model file, or the one that ships with Tocsin."""
        path = path or SHIPPED
        if not path.is_file():
            raise NotFoundError(f"there is no model file {path}", "model")
        try:
            content = gzip.decompress(path.read_bytes())
            model = msgspec.msgpack.decode(content, type=cls, dec_hook=_decode_array)
        except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
            raise InvalidInputError(f"{path} is not a Tocsin model: {error}", "model") from error
        for cascade in model.cascades:
            for expert in (expert for node in cascade.nodes.values() for expert in node.experts):
                tables = SOURCES[expert.source].tables if expert.source in SOURCES else ()
                if not set(expert.columns) <= set(column_names(tables)):
                    message = f"{path} reads features that this Tocsin lacks; train it again"
                    raise InvalidInputError(message, "model")
        vars(model)["version"] = _version(content)
        return model

    def save(self, path: Path) -> None:
        """Write the model, as compressed MessagePack. A reader never sees half a file."""
        partial = path.with_name(f".{path.name}.partial")
        partial.write_bytes(gzip.compress(self._content(), 6, mtime=0))
        partial.replace(path)

    def _content(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=_encode_array)

    @cached_property
    def version(self) -> str:
        """A digest of the model's content."""
        return _version(self._content())

    @cached_property
    def tree(self) -> ClassTree:
        """The classes that it tells apart."""
        return ClassTree(self.classes)

    @property
    def surveys(self) -> set[str]:
        """Those that it was trained on or adapted to."""
        adapted = self.adaptation.chain() if self.adaptation else ()
        return {*adapted, *(name for cascade in self.cascades for name in cascade.surveys)}

    @cached_property
    def _traversal(self) -> Traversal:
        # A survey that was added after the model was trained brings its own priors.
        added = {name: odds for name, odds in PRIORS.items() if odds.keys() >= set(self.tree.ids)}
        return Traversal(self.tree, added | self.priors, self.cascades)

    @cached_property
    def _likelihoods(self) -> Likelihoods | None:
        return Likelihoods(self.network, self.priors) if self.network else None

    def for_chosen_objects(self) -> Self:
        """The same model, with the prior for objects that someone picked out of the stream."""
        priors = {name: odds | CHOSEN for name, odds in (PRIORS | self.priors).items()}
        known = {name: odds for name, odds in priors.items() if odds.keys() >= set(self.tree.ids)}
        chosen = replace(self, priors=known)
        vars(chosen)["version"] = self.version
        return chosen

    def predict(self, evidence: Evidence) -> Posteriors:
        """Each object's posterior, which depends on its own evidence alone."""
        if len(evidence) <= BATCH:
            return self._predict(evidence)
        batches = np.array_split(np.arange(len(evidence)), -(-len(evidence) // BATCH))
        parts = in_threads(lambda rows: self._predict(evidence.take(rows)), batches)
        leaves = np.concatenate([part.leaves for part in parts])
        return Posteriors(leaves, np.concatenate([part.anomaly for part in parts]))

    def _predict(self, evidence: Evidence) -> Posteriors:
        inputs = Inputs(evidence, self._likelihoods)
        weights, which = self._traversal.start(inputs)
        for _ in self._traversal.descend(inputs, weights, which):
            pass
        leaves: FloatArray = weights / row_sums(weights)[:, None]
        if self.adaptation:
            # An adaptation learns from light curves alone, so the catalogues are added after it.
            stated = np.exp(self._traversal.catalogue_log_ratios(inputs))
            adapted = self.adaptation.apply(evidence, reweighted(leaves, 1 / stated), self.tree)
            leaves = reweighted(adapted, stated)
        anomaly = np.full(len(evidence), np.nan)
        for cascade in self.cascades:
            judged = (inputs.light == cascade.light) & (inputs.detections >= FEWEST_DETECTIONS)
            judged &= np.isin(inputs.survey, [name.encode() for name in cascade.surveys])
            if cascade.typical and judged.any():
                anomaly[judged] = cascade.typical.anomaly(inputs, np.flatnonzero(judged))
        return Posteriors(leaves, anomaly)

    def forecast(self, evidence: Evidence) -> CurveForecasts | None:
        """How bright each object will be under each leaf. None if the model has no network."""
        if self.network is None:
            return None
        inputs, known = Inputs(evidence), self.network.leaves
        reading = self.network.read(inputs, np.arange(len(evidence)))
        covered = (inputs.light == Light.DIFFERENCE) & ~np.isnan(reading.level_mag)
        places = np.array([known.index(leaf) if leaf in known else -1 for leaf in self.tree.leaves])
        return CurveForecasts(Layers(self.network.weights), reading, covered, places)

    def warm_up(self) -> None:
        """Compile or load every kernel that an expert runs, so that no alert waits for one."""
        curves = Ragged.from_counts(blank(POINT, 0), [0])
        inputs, rows = (
            Inputs(Evidence(blank(ALERT_RECORD, 1), curves, silent(1)), self._likelihoods),
            np.zeros(1, np.int64),
        )
        for cascade in self.cascades:
            if cascade.typical:
                cascade.typical.anomaly(inputs, rows)
            for node in cascade.nodes.values():
                for expert in node.experts:
                    matrix = inputs.matrix(SOURCES[expert.source].tables, rows)
                    expert.log_ratios(matrix, len(node.objects))

    def explain(self, evidence: Evidence) -> list[Explanation]:
        """Why one object has its posterior, node by node from the root."""
        leaves = self.predict(evidence).leaves[0]
        adapted = self.adaptation is not None
        return explain(self._traversal, Inputs(evidence, self._likelihoods), leaves, adapted)


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _encode_array(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, value.tobytes()


def _decode_array(_: type, value: Any) -> object:
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()
