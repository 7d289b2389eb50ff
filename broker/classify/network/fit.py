"""Fitting the network's weights, with JAX: `pip install tocsin[train]`."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
import optax

from broker.classify.network.examples import LEAVES, TARGET, Examples, as_masks
from broker.classify.network.model import STATE, class_logits, forecast, query, shapes, summary
from broker.ml.recurrent import Array, Layers, random_weights
from schemas.arrays import FloatArray, take

ROWS, LENGTH = 48, 48
"""With more steps at once, the gradients outgrow what the allocator reuses, and time doubles."""
PEAK_RATE, DECAY = 0.01, 0.05
FORECAST_WEIGHT = 0.25
HINDSIGHT = 0.5
"""The λ of `soft_labels`. At 1 they would be the labels themselves."""
DROPOUT = {"embed": 0.04, "judge": 0.1}
"""This keeps it from knowing a real object by its cadence."""
LOGISTIC_SCALE_PER_SIGMA = 0.58
REPORT_EVERY = 2000


def soft_labels(logits: Array, allowed: Array, goes_on: Array) -> Array:
    """At a curve's last step its label, and before that a blend of the later posteriors: TD(λ).

    A posterior is the expectation of the next one, so these have the labels' mean and less noise.
    """
    posterior, label = (
        jax.nn.softmax(each).reshape(LENGTH, ROWS, -1)
        for each in (logits, logits - 50.0 * (1 - allowed))
    )

    def back(later: tuple[Array, Array], step: tuple[Array, Array, Array]) -> Array:
        own = jnp.where(later[1][:, None], later[0], step[1])
        return (HINDSIGHT * own + (1 - HINDSIGHT) * step[0], step[2]), own

    start = label[0], jnp.zeros(ROWS)
    blended = jax.lax.scan(back, start, (posterior, label, goes_on), reverse=True)[1]
    return blended.reshape(logits.shape)


def _loss(weights: Mapping[str, Array], batch: Mapping[str, Array], log_mix: Array) -> Array:
    """The class at every step, and a later point given the class."""
    layers = Layers(weights, jnp, jnp.matmul, {name: batch[name] for name in DROPOUT})
    x = batch["x"].astype(jnp.float32)

    def advance(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        state = layers.step(state * inputs[1][:, None], inputs[0])
        return state, state

    gates = layers.gates(x).reshape(LENGTH, ROWS, -1)
    states = jax.lax.scan(advance, jnp.zeros((ROWS, STATE)), (gates, batch["goes_on"]))[1]
    summaries, allowed = summary(layers, states.reshape(-1, STATE), x), as_masks(batch["label"])
    logits = class_logits(layers, summaries) + log_mix[batch["source"]]
    wanted = soft_labels(jax.lax.stop_gradient(logits), allowed, batch["goes_on"])
    surprise = -(wanted * jax.nn.log_softmax(logits)).sum(-1)

    given = allowed / allowed.sum(-1, keepdims=True) @ weights["given"]
    asked = layers.linear("outlook", summaries) + query(layers, batch["days"], batch["wavelength"])
    change, scale = forecast(layers, asked, given)
    clear = batch["err_mag"] > 0
    width = jnp.hypot(scale, LOGISTIC_SCALE_PER_SIGMA * jnp.where(clear, batch["err_mag"], 0.3))
    beyond = (batch["change_mag"] - change) / width
    # A wild point must not pull without bound.
    miss = jax.nn.softplus(beyond) + clear * (jax.nn.softplus(-beyond) + jnp.log(width))
    miss = 20 * jnp.arcsinh(miss / 20) * (batch["days"] > 0)
    return (batch["weight"] * (surprise + FORECAST_WEIGHT * miss)).mean()


def fit_weights(
    examples: Examples, updates: int, progress: Callable[[str], None]
) -> dict[str, FloatArray]:
    """By Muon, at a rate that falls to zero."""
    rng = np.random.default_rng(0)
    weights = random_weights(shapes(len(LEAVES)), rng)
    rate = optax.warmup_cosine_decay_schedule(0, PEAK_RATE, updates // 50, updates)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1), optax.contrib.muon(rate, ns_steps=4, weight_decay=DECAY)
    )

    def update(weights: Array, state: Array, batch: Mapping[str, Array]) -> Array:
        loss, slopes = jax.value_and_grad(_loss)(weights, batch, jnp.asarray(examples.log_mix))
        changes, state = optimiser.update(slopes, state, weights)
        return optax.apply_updates(weights, changes), state, loss

    compiled, state, total = jax.jit(update), optimiser.init(weights), 0.0
    # Random numbers cost more than the arithmetic, so each update slices a pool of them.
    size, spare = ROWS * LENGTH, 30_000
    pools = {
        name: (rng.random((size + spare, STATE)) >= share) / np.float32(1 - share)
        for name, share in DROPOUT.items()
    }
    for number in range(1, updates + 1):
        steps, goes_on = examples.batch(ROWS, LENGTH, rng)
        targets = take(examples.targets, steps.ravel())
        batch = {name: np.ascontiguousarray(targets[name]) for name in TARGET.names or ()}
        batch |= {"x": examples.x.take(steps.ravel(), axis=0), "goes_on": goes_on}
        batch |= {name: pool[rng.integers(spare) :][:size] for name, pool in pools.items()}
        weights, state, loss = compiled(weights, state, batch)
        total += float(loss)
        if number % REPORT_EVERY == 0:
            progress(f"network: update {number:,} of {updates:,}, loss {total / REPORT_EVERY:.4f}")
            total = 0.0
    return {name: np.array(values) for name, values in weights.items()}
