"""Equivalent widths and continuum fluxes. What the spectrum does not cover is NaN."""

import numpy as np
from scipy import ndimage

from broker.classify.spectra.reading import Spectrum
from schemas.arrays import FloatArray

STEP_ANGSTROM = 2.0
GRID = np.arange(3600, 7400, STEP_ANGSTROM)
BLUR_ANGSTROM = 3.0
"""Every spectrum is blurred by this sigma, so that the spectrograph's own matters little."""
MAX_GAP_ANGSTROM = 40.0

LINES = {
    # The centre and the half width of the line, then the centres of the two side bands.
    "H10": (3798, 12, 3783, 3815),
    "H9": (3835, 15, 3812, 3862),
    "H8": (3889, 14, 3862, 3912),
    "Ca K": (3934, 12, 3912, 3952),
    "Ca H": (3969, 16, 3912, 4015),
    "He I 4026": (4026, 7, 4010, 4040),
    "Fe I 4046": (4046, 6, 4020, 4088),
    "Sr II 4078": (4073, 12, 4020, 4090),
    "H delta": (4102, 20, 4050, 4150),
    "H delta core": (4102, 7, 4088, 4116),
    "CN 4180": (4180, 32, 4090, 4250),
    "Ca I 4227": (4227, 7, 4212, 4246),
    "Fe I 4272": (4268, 12, 4244, 4318),
    "G band": (4303, 13, 4278, 4364),
    "H gamma": (4340, 20, 4280, 4420),
    "H gamma core": (4340, 7, 4320, 4360),
    "Fe I 4384": (4392, 18, 4364, 4440),
    "He I 4471": (4471, 7, 4448, 4504),
    "Fe I 4531": (4536, 20, 4506, 4570),
    "C2 4670": (4672, 38, 4618, 4750),
    "H beta": (4861, 16, 4828, 4898),
    "TiO 4955": (4985, 30, 4945, 5060),
    "MgH": (5110, 45, 4945, 5330),
    "Mg b": (5176, 16, 5150, 5220),
    "Fe I 5270": (5268, 12, 5240, 5305),
    "Fe I 5329": (5330, 16, 5305, 5358),
    "Fe I 5406": (5404, 13, 5382, 5422),
    "TiO 5450": (5480, 32, 5425, 5645),
    "Na D": (5893, 15, 5835, 5935),
    "TiO 6160": (6220, 55, 6105, 6400),
    "H alpha": (6563, 15, 6520, 6605),
    "TiO 7055": (7110, 45, 7030, 7380),
}
SIDE_ANGSTROM = 8
CONTINUUM = (3700, 4500, 6300, 7300)
"""The centres of the windows whose flux is given relative to the window at `REFERENCE`."""
REFERENCE = 5500
WINDOW_ANGSTROM = 100


def resample(spectrum: Spectrum) -> FloatArray:
    """The flux on `GRID`, with NaN in gaps. Instruments write a gap as zeros or leave it out."""
    seen = spectrum.flux != 0
    wavelength, flux = spectrum.wavelength_angstrom[seen], spectrum.flux[seen]
    if len(flux) < 2:
        return np.full(len(GRID), np.nan)
    steps = np.diff(wavelength)
    integral = np.concatenate([[0], np.cumsum(steps * (flux[1:] + flux[:-1]) / 2)])
    edges = np.append(GRID, GRID[-1] + STEP_ANGSTROM) - STEP_ANGSTROM / 2
    mean = np.diff(np.interp(edges, wavelength, integral, np.nan, np.nan)) / STEP_ANGSTROM
    gaps = steps[np.clip(np.searchsorted(wavelength, GRID) - 1, 0, len(steps) - 1)]
    mean[gaps > MAX_GAP_ANGSTROM] = np.nan
    return np.asarray(ndimage.gaussian_filter1d(mean, BLUR_ANGSTROM / STEP_ANGSTROM))


def _band(flux: FloatArray, centre: float, half_width: float) -> FloatArray:
    mean = flux[..., np.abs(GRID - centre) <= half_width].mean(axis=-1)
    return np.where(mean > 0, mean, np.nan)


def equivalent_widths(flux: FloatArray) -> FloatArray:
    """In angstroms, for each of `LINES`, positive in absorption. `flux` is on `GRID`."""
    widths = []
    for centre, half_width, blue, red in LINES.values():
        share = (centre - blue) / (red - blue)
        continuum = (1 - share) * _band(flux, blue, SIDE_ANGSTROM)
        continuum = continuum + share * _band(flux, red, SIDE_ANGSTROM)
        widths.append(2 * half_width * (1 - _band(flux, centre, half_width) / continuum))
    return np.stack(widths, axis=-1)


def continuum_fluxes(flux: FloatArray) -> FloatArray:
    """log10 of the flux in each `CONTINUUM` window over that at `REFERENCE`."""
    windows = np.stack([_band(flux, centre, WINDOW_ANGSTROM) for centre in CONTINUUM], axis=-1)
    return np.log10(windows / _band(flux, REFERENCE, WINDOW_ANGSTROM)[..., None])


def spectral_features(flux: FloatArray) -> FloatArray:
    """The equivalent widths, then the continuum fluxes."""
    return np.concatenate([equivalent_widths(flux), continuum_fluxes(flux)], axis=-1)
