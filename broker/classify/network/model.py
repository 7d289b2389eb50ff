"""The trained network: the likelihood of a curve under each class, and what comes next."""

from dataclasses import dataclass

import msgspec
import numpy as np

from broker.classify.features.inputs import Inputs
from broker.classify.network.fluxes import read_fluxes
from broker.classify.network.steps import WIDTH, encode
from broker.ml.recurrent import Array, Layers
from schemas.arrays import BoolArray, FloatArray, IntArray

STATE, FORECAST, QUERY = 128, 64, 12
FORECAST_DAYS = (0.5, 70.0)
"""A step holds its whole night, so nothing sooner is ever forecast in training."""
FORECASTS_AT_ONCE = 1024
"""The layers of so many stay in the cache."""
_BUMPS = np.log([3600, 4800, 6300, 7700, 9500])


def shapes(leaves: int) -> dict[str, tuple[int, int]]:
    """Of the layers."""
    return {
        "embed": (WIDTH, STATE),
        "gates": (STATE, 3 * STATE),
        "recur": (STATE, 3 * STATE),
        "judge": (STATE + WIDTH, STATE),
        "refine": (STATE, STATE),
        "classes": (STATE, leaves),
        "outlook": (STATE, FORECAST),
        "query": (QUERY, FORECAST),
        "given": (leaves, FORECAST),
        "mix": (FORECAST, FORECAST),
        "forecast": (FORECAST, 2),
    }


def summary(layers: Layers, state: Array, x: Array) -> Array:
    """What both the classes and the forecasts are read from, after the step `x`."""
    return layers.rectified("judge", layers.xp.concatenate([state, x], axis=-1))


def class_logits(layers: Layers, summaries: Array) -> Array:
    """The log-likelihood of each leaf, to within a constant."""
    return layers.linear("classes", summaries + layers.rectified("refine", summaries))


def query(layers: Layers, days: Array, wavelength: Array) -> Array:
    """A time ahead and a wavelength, as `forecast` takes them."""
    xp = layers.xp
    days, colour = xp.clip(days, *FORECAST_DAYS), xp.log(wavelength)
    terms = [xp.log(days) / 2, days / 20, (colour - 8.7) * 4]
    terms += [2 * xp.exp(-days / scale) for scale in (0.2, 1.5, 5, 15)]
    terms += [2 * xp.exp(-(((colour - centre) / 0.15) ** 2)) for centre in _BUMPS.tolist()]
    return layers.linear("query", xp.stack(terms, axis=-1))


def forecast(layers: Layers, asked: Array, given: Array) -> tuple[Array, Array]:
    """The centre, as a change from the latest level, and the scale of a logistic in magnitudes.

    `asked` is an outlook plus a `query`, and `given` stands for a class.
    """
    xp = layers.xp
    out = layers.linear("forecast", layers.rectified("mix", xp.maximum(asked + given, 0)))
    return out[..., 0], 0.01 + 0.2 * xp.exp(xp.clip(out[..., 1], -6, 3))


@dataclass(frozen=True, slots=True)
class Reading:
    """What the network made of some curves."""

    summaries: FloatArray
    end_mjd: FloatArray
    level_mag: FloatArray
    """NaN for a curve with no optical detection, of which it says nothing."""


class CurveNetwork(msgspec.Struct, frozen=True):
    """Weights, the classes that they tell apart, and the objects that they learnt from."""

    leaves: list[str]
    weights: dict[str, FloatArray]
    seen: IntArray
    """The `stable_number` of each real object's id, sorted. No such object may score it."""
    trained_on: dict[str, int]
    """How many objects of each data set it saw."""

    def read(self, inputs: Inputs, rows: IntArray) -> Reading:
        """Pass over these objects' curves."""
        fluxes, facts = read_fluxes(inputs)
        steps, layers = encode(fluxes.take(rows), facts.take(rows)), Layers(self.weights)
        last = np.where(np.diff(steps.offsets) > 0, steps.offsets[1:] - 1, -1)
        x = steps.x[last] if len(steps.x) else np.zeros((len(rows), WIDTH), np.float32)
        end_mjd, level = (
            np.append(each, np.nan)[last] for each in (steps.end_mjd, steps.level_mag)
        )
        return Reading(
            summary(layers, layers.final_states(steps.x, steps.offsets), x), end_mjd, level
        )

    def log_likelihoods(self, inputs: Inputs, rows: IntArray) -> FloatArray:
        """Shape (rows, `leaves`), each row to within a constant."""
        reading = self.read(inputs, rows)
        logits = class_logits(Layers(self.weights), reading.summaries)
        return np.where(np.isnan(reading.level_mag)[:, None], 0.0, logits.astype(float))


@dataclass(frozen=True, slots=True)
class CurveForecasts:
    """A batch of objects, ready to be asked about any time and wavelength."""

    layers: Layers
    reading: Reading
    covered: BoolArray
    """The objects that it speaks of: those detected in difference light."""
    places: IntArray
    """Of each of the tree's leaves among the network's, or -1."""

    @property
    def leaves(self) -> BoolArray:
        """The tree's leaves that it speaks of."""
        return self.places >= 0

    def under(
        self, objects: IntArray, leaves: IntArray, mjd: FloatArray, wavelength: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The centre and scale of a logistic forecast of each row's true difference magnitude."""
        layers, reading = self.layers, self.reading
        distinct, which = np.unique(objects, return_inverse=True)
        outlook = layers.linear("outlook", reading.summaries[distinct])
        days = (mjd - reading.end_mjd[objects]).astype(np.float32)
        change, scale = np.empty((2, len(objects)), np.float32)
        for start in range(0, len(objects), FORECASTS_AT_ONCE):
            rows = slice(start, start + FORECASTS_AT_ONCE)
            # Neighbouring rows mostly differ in their leaf alone.
            questions = np.array([which[rows], days[rows], wavelength[rows]], np.float32)
            new = np.diff(questions, prepend=-1).any(axis=0)
            asked = outlook[which[rows][new]] + query(layers, *questions[1:, new])
            given = layers.weights["given"][self.places[leaves[rows]]]
            change[rows], scale[rows] = forecast(layers, asked[new.cumsum() - 1], given)
        return reading.level_mag[objects] + change, scale
