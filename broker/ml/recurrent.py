"""A gated recurrent network. Its one forward pass runs on NumPy to predict and on JAX to learn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from broker.ml.product import product
from schemas.arrays import FloatArray, IntArray

Array = Any
"""NumPy's or JAX's."""
AT_ONCE = 192
"""This many sequences' states stay in the cache."""


def repeatable_product(x: FloatArray, weights: FloatArray) -> FloatArray:
    """`x @ weights`, with each row's result the same in any batch."""
    rows = np.ascontiguousarray(x.reshape(-1, x.shape[-1]), np.float32)
    return product(rows, np.ascontiguousarray(weights, np.float32)).reshape(
        *x.shape[:-1], weights.shape[1]
    )


@dataclass(frozen=True, slots=True)
class Layers:
    """Named weights, and the arithmetic of the library that holds them."""

    weights: Mapping[str, Array]
    """`name` has the shape (inputs, outputs), and `name.bias` (outputs,)."""
    xp: ModuleType = np
    product: Callable[[Array, Array], Array] = repeatable_product
    dropout: Mapping[str, Array] = field(default_factory=dict)
    """In training, a factor for each output of some rectified layers."""

    def linear(self, name: str, x: Array) -> Array:
        """One dense layer."""
        out = self.product(x, self.weights[name])
        out += self.weights[f"{name}.bias"]
        return out

    def rectified(self, name: str, x: Array) -> Array:
        """One dense layer, and a rectifier."""
        out = self.xp.maximum(self.linear(name, x), 0)
        return out * self.dropout[name] if name in self.dropout else out

    def gates(self, x: Array) -> Array:
        """All of a step that does not depend on the state."""
        return self.linear("gates", self.rectified("embed", x))

    def step(self, state: Array, gates: Array) -> Array:
        """The next state. A sigmoid is written as a tanh, which NumPy has vectorised."""
        size, tanh = state.shape[-1], self.xp.tanh
        own = self.product(state, self.weights["recur"])
        opened = 0.5 + 0.5 * tanh(gates[:, : 2 * size] + own[:, : 2 * size])
        fresh = tanh(gates[:, 2 * size :] + opened[:, size:] * own[:, 2 * size :])
        return fresh + opened[:, :size] * (state - fresh)

    def final_states(self, x: FloatArray, offsets: IntArray) -> FloatArray:
        """The state at the end of each sequence `x[offsets[i]:offsets[i + 1]]`."""
        lengths = np.diff(offsets)
        order = np.argsort(-lengths, kind="stable")
        states = np.zeros((len(lengths), len(self.weights["recur"])), np.float32)
        for start in range(0, len(order), AT_ONCE):
            group = order[start : start + AT_ONCE]
            state, firsts, own = states[group], offsets[group], lengths[group]
            for place in range(own[0]):
                running = np.count_nonzero(own > place)
                state[:running] = self.step(
                    state[:running], self.gates(x[firsts[:running] + place])
                )
            states[group] = state
        return states


def random_weights(
    shapes: Mapping[str, tuple[int, int]], rng: np.random.Generator
) -> dict[str, FloatArray]:
    """Untrained layers. The state's units begin with memories from one step to some tens."""
    weights: dict[str, FloatArray] = {}
    for name, shape in shapes.items():
        weights[name] = rng.normal(0, 0.7 * shape[0] ** -0.5, shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[1], np.float32)
    size = shapes["recur"][0]
    weights["gates.bias"][:size] = np.linspace(-0.5, 1.7, size)
    return weights
