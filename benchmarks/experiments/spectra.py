"""DBNN on the stellar spectra of MILES, which stands in for the paper's Indo-US library."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy import ndimage

from broker.classify.spectra.lines import resample
from broker.classify.spectra.reading import Spectrum
from broker.classify.spectra.stellar import LETTERS, StellarModel
from schemas.arrays import FloatArray, IntArray

from .scoring import percent, show, splits

_NOISE = np.random.default_rng(0)
CONDITIONS: dict[str, Callable[[FloatArray, FloatArray], Spectrum]] = {
    "as_observed": Spectrum,
    "blue_of_5200": lambda at, flux: Spectrum(at[at < 5200], flux[at < 5200]),
    "red_of_5000": lambda at, flux: Spectrum(at[at > 5000], flux[at > 5000]),
    "snr_10_per_pixel": lambda at, flux: Spectrum(at, flux * _NOISE.normal(1, 0.1, len(at))),
    "blurred_to_25_angstrom": lambda at, flux: Spectrum(at, ndimage.gaussian_filter1d(flux, 12)),
    "normalised": lambda at, flux: Spectrum(at, flux / ndimage.gaussian_filter1d(flux, 330)),
}


def read_miles(data: Path) -> tuple[list[Spectrum], IntArray]:
    """The spectra that have a letter class, and its place in `LETTERS`."""
    letters = pl.read_parquet(data / "studies/miles/stars.parquet")["letter"]
    with np.load(data / "studies/miles/spectra.npz") as file:
        wavelength, fluxes = file["wavelength"].astype(float), file["flux"].astype(float)
    spectra = [Spectrum(wavelength, flux) for flux in fluxes[letters.is_not_null().to_numpy()]]
    return spectra, np.array([LETTERS.index(letter) for letter in letters.drop_nulls()])


def run(data: Path, runs: int) -> dict[str, float]:
    """Five folds. The first run also degrades the held-out spectra."""
    spectra, y = read_miles(data)
    flux = np.array([resample(spectrum) for spectrum in spectra])
    answers: dict[str, list[tuple[str | None, str]]] = {name: [] for name in CONDITIONS}
    for seed in range(runs):
        for train, test in splits(y, 5, seed):
            model = StellarModel.fit(flux[train], y[train])
            for name in list(CONDITIONS)[: 1 if seed else None]:
                for i in test:
                    seen = CONDITIONS[name](spectra[i].wavelength_angstrom, spectra[i].flux)
                    answers[name].append((model.classify(seen).stellar_type, LETTERS[y[i]]))
    accuracy = {name: percent([a == b for a, b in pairs]) for name, pairs in answers.items()}
    rows = [
        {
            "spectra": name,
            "accuracy": accuracy[name],
            "abstained": percent([not a for a, _ in pairs]),
        }
        for name, pairs in answers.items()
    ]
    show(f"Letter class of {len(y)} stars (%); an abstention counts as an error", rows)
    return accuracy
