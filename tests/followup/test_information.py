import numpy as np
import pytest

from broker.followup.information import (
    MISSED,
    grouped,
    noise_scale,
    photometry_bits,
    spectrum_bits,
)
from schemas.entropy import entropy_bits

GROUPS = np.array([0, 1, 1, 2, 3])
DRAWS = 200_000


def cases(size, seed=0):
    rng = np.random.default_rng(seed)
    leaves = rng.dirichlet(np.full(5, 0.7), size)
    mag = rng.uniform(17, 20.5, (size, 1)) + rng.normal(0, 0.35, (size, 5))
    mag[::3, 4] += 15  # a class under which the source is gone
    return leaves, mag, rng.uniform(0.05, 0.3, (size, 5)), rng.uniform(19.5, 21, size)


def mean_drop(leaves, likelihood):
    after = grouped(leaves * likelihood, GROUPS)
    after /= after.sum(axis=1, keepdims=True)
    return entropy_bits(grouped(leaves, GROUPS)) - entropy_bits(after).mean()


def sampled_photometry_bits(leaves, mag, scale, limit, rng):
    width = np.hypot(scale, noise_scale(mag, limit))
    truth = rng.choice(5, DRAWS, p=leaves)
    measured = rng.logistic(mag[truth], width[truth])[:, None]
    seen = (measured < limit) & (rng.random((DRAWS, 1)) > MISSED)
    density = 1 / (4 * width * np.cosh(np.clip((measured - mag) / width / 2, -200, 200)) ** 2)
    unseen = 1 - (1 - MISSED) * (1 + np.tanh((limit - mag) / width / 2)) / 2
    return mean_drop(leaves, np.where(seen, density, unseen))


@pytest.mark.parametrize("row", range(8))
def test_photometry_matches_monte_carlo(row):
    leaves, *rest = cases(8)
    expected = sampled_photometry_bits(
        leaves[row], *(part[row] for part in rest), np.random.default_rng(row)
    )
    assert photometry_bits(leaves, GROUPS, *rest)[row] == pytest.approx(expected, 0.03, 0.004)


def test_a_spectrum_matches_monte_carlo():
    rng = np.random.default_rng(1)
    leaves, typed = rng.dirichlet(np.ones(5)), np.array([0.9, 0.8, 0.3, 0.6, 0.0])
    truth = rng.choice(5, DRAWS, p=leaves)
    named = rng.random((DRAWS, 1)) < typed[truth, None]
    expected = mean_drop(leaves, np.where(named, np.eye(5)[truth], 1 - typed))
    assert spectrum_bits(leaves[None], GROUPS, typed[None])[0] == pytest.approx(expected, abs=0.005)


def test_the_drop_lies_between_zero_and_the_entropy():
    leaves, mag, scale, limit = cases(5000)
    mag[::2] = 18 + 3 * (mag[::2] - 18)
    typed = np.random.default_rng(2).random(leaves.shape)
    for bits in (
        photometry_bits(leaves, GROUPS, mag, scale, limit),
        spectrum_bits(leaves, GROUPS, typed),
    ):
        assert bits.min() >= 0 and bits.max() > 1
        assert (bits <= entropy_bits(grouped(leaves, GROUPS)) + 1e-9).all()


@pytest.mark.parametrize("certain", [[1, 0, 0, 0, 0], [0, 0.5, 0.5, 0, 0]])
def test_nothing_is_gained_about_a_certain_group(certain):
    _, mag, scale, limit = cases(50)
    leaves = np.tile(np.array(certain, float), (50, 1))
    assert not photometry_bits(leaves, GROUPS, mag, scale, limit).any()
    assert spectrum_bits(leaves, GROUPS, np.full((50, 5), 0.9)).max() < 1e-12


def test_a_useless_observation_gains_nothing():
    leaves, mag, scale, limit = cases(50)
    alike = np.repeat(mag[:, :1], 5, axis=1), np.repeat(scale[:, :1], 5, axis=1)
    assert photometry_bits(leaves, GROUPS, *alike, limit).max() < 1e-6
    assert photometry_bits(leaves, GROUPS, mag, scale, limit - 12).max() < 1e-6
    assert spectrum_bits(leaves, GROUPS, np.zeros((50, 5))).max() < 1e-12


def test_a_non_detection_is_an_outcome():
    half, scale = np.array([[0.5, 0.5]]), np.full((1, 2), 0.1)
    bits = photometry_bits(half, np.arange(2), np.array([[18.0, 24.0]]), scale, np.array([21.0]))
    missed = (1 + MISSED) / 2
    left = missed * entropy_bits(np.array([MISSED, 1]) / (1 + MISSED))
    assert bits[0] == pytest.approx(1 - left, abs=1e-3)
