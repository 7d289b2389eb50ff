"""Simulated spectra of things that are not normal stars."""

import numpy as np

WAVELENGTH = np.arange(3700.0, 7400.0, 2.0)


def blackbody(kelvin):
    flux = WAVELENGTH**-5 / np.expm1(1.4388e8 / (WAVELENGTH * kelvin))
    return flux / flux.mean()


def with_lines(continuum, lines, width):
    bumps = sum(a * np.exp(-0.5 * ((WAVELENGTH / at - 1) / width) ** 2) for at, a in lines.items())
    return continuum * (1 + bumps)


IA_LINES = {3780: -0.7, 4330: -0.35, 4800: -0.3, 4950: -0.3, 5300: -0.25, 5450: -0.25, 6130: -0.55}
BALMER = {3970: 0.5, 4102: 0.8, 4340: 1.0, 4861: 1.5, 6563: 3.0}
IMPOSTORS = {
    "supernova_ia": with_lines(blackbody(11_000), IA_LINES, 0.012),
    "supernova_ii": with_lines(blackbody(7000), {4760: -0.4, 6400: -0.4, 6563: 1.5}, 0.01),
    "young_supernova": blackbody(20_000),
    "dwarf_nova": with_lines(blackbody(12_000), BALMER, 0.002),
    "quasar": with_lines((WAVELENGTH / 5500) ** -1.5, {3870: 1.0, 4770: 0.4, 7000: 0.5}, 0.006),
    "blazar": (WAVELENGTH / 5500) ** -1.0,
    "sky": np.zeros(len(WAVELENGTH)),
}
