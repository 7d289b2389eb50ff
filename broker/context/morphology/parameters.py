"""The five parameters of CyMorph (Barchi et al.), and the shape of the light profile."""

import numpy as np
from scipy import ndimage

from broker.context.morphology.stamp import PETROSIAN_PX, Stamp, growth_radius
from schemas.arrays import BoolArray, FloatArray

ENTROPY_BINS = 130
SMOOTHING_CUTOFF = 0.08
"""Cycles per pixel at which the Butterworth filter passes half."""
LENGTH_TOLERANCE = 0.02
ANGLE_TOLERANCE_RAD = 0.03
RING_EDGES = PETROSIAN_PX * np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.95, 1.3])


def _rank_disagreement(first: FloatArray, second: FloatArray) -> float:
    """One minus Spearman's correlation."""
    return 1 - float(np.corrcoef(first.argsort().argsort(), second.argsort().argsort())[0, 1])


def concentration(pixels: FloatArray, radii: FloatArray, outer_radius: float) -> float:
    """log10 of the ratio of the radii that hold 75% and 35% of the light within `outer_radius`."""
    inside = radii <= outer_radius
    inner, outer = growth_radius(pixels[inside], radii[inside], [0.35, 0.75])
    return float(np.log10(max(outer, 0.5) / max(inner, 0.5)))


def asymmetry(pixels: FloatArray, segment: BoolArray) -> float:
    """How little the galaxy resembles itself turned by 180 degrees."""
    both = segment & segment[::-1, ::-1]
    return _rank_disagreement(pixels[both], pixels[::-1, ::-1][both])


def smoothness(pixels: FloatArray, segment: BoolArray) -> float:
    """How little the galaxy resembles a blurred copy of itself: 0 is perfectly smooth."""
    rows, columns = pixels.shape
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    passed = np.fft.rfft2(pixels) / (1 + (frequency / SMOOTHING_CUTOFF) ** 4)
    return _rank_disagreement(pixels[segment], np.fft.irfft2(passed, (rows, columns))[segment])


def entropy(pixels: FloatArray, segment: BoolArray) -> float:
    """The evenness of the histogram of pixel values, from 0 to 1."""
    counts, _ = np.histogram(pixels[segment], ENTROPY_BINS)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum() / np.log(ENTROPY_BINS))


def gradient_pattern(pixels: FloatArray, segment: BoolArray) -> float:
    """The second gradient moment, from 0 to 2: the share of gradients that no opposite cancels."""
    down, across = np.gradient(pixels)
    vectors = np.asarray(across + 1j * down)[segment]
    rows, columns = np.nonzero(segment) - (np.array(pixels.shape)[:, None] - 1) / 2
    rings = np.hypot(rows, columns).astype(int)
    tolerance = LENGTH_TOLERANCE * np.abs(vectors).max()
    left = []
    for ring in np.unique(rings):
        members = vectors[(rings == ring) & (np.abs(vectors) > tolerance)]
        lengths, angles = np.abs(members), np.angle(members)
        alike = np.abs(lengths[:, None] - lengths) <= tolerance
        opposite = np.abs(np.abs(angles[:, None] - angles) - np.pi) <= ANGLE_TOLERANCE_RAD
        left.append(members[~(alike & opposite).any(axis=1)])
    unpaired = np.concatenate(left)
    if not len(unpaired):
        return 0.0
    return float(len(unpaired) / len(vectors) * (2 - abs(unpaired.sum()) / np.abs(unpaired).sum()))


def five_parameters(stamp: Stamp) -> dict[str, float]:
    """Concentration, asymmetry, smoothness, entropy and gradient pattern."""
    return {
        "concentration": concentration(stamp.pixels, stamp.radii, 2 * PETROSIAN_PX),
        **{
            parameter.__name__: parameter(stamp.pixels, stamp.segment)
            for parameter in (asymmetry, smoothness, entropy, gradient_pattern)
        },
    }


def profile_shape(stamp: Stamp) -> FloatArray:
    """What the five leave out: flattening, and ring by ring the light, its arms and its clumps."""
    radii, pixels = stamp.radii, stamp.pixels
    minor, major = stamp.offsets
    turn = np.exp(2j * np.arctan2(minor / stamp.axis_ratio, major))
    fine = np.rint(2 * radii).astype(int)
    profile = np.bincount(fine.ravel(), pixels.ravel()) / np.maximum(np.bincount(fine.ravel()), 1)
    residual = pixels - profile[fine]
    clumps = ndimage.gaussian_filter(residual, 1) - ndimage.gaussian_filter(residual, 3)
    paired = (clumps + clumps[::-1, ::-1]) / 2
    rings = np.digitize(radii, RING_EDGES).ravel()

    def by_ring(values: FloatArray) -> FloatArray:
        sums = np.bincount(rings, values.ravel()) / np.maximum(np.bincount(rings), 1)
        return sums[1 : len(RING_EDGES)]

    light = np.maximum(by_ring(pixels), 0.005)
    waves = [by_ring(residual * wave) / light for wave in (turn.real, turn.imag, (turn**2).real)]
    return np.concatenate(
        [
            [stamp.axis_ratio],
            np.diff(np.log(light)),
            waves[0][1:],
            np.abs(waves[1][1:]),
            waves[2][1:],
            np.log(np.sqrt(by_ring(paired**2)) / light + 1e-3)[1:],
            np.log(np.sqrt(by_ring((clumps - paired) ** 2)) / light + 1e-3)[1:],
        ]
    )
