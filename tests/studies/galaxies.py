"""Simulated images in linear flux."""

import io

import numpy as np
from astropy.io import fits
from scipy import ndimage


def observed(light, seed=0, noise=0.004, seeing=1.5):
    blurred = ndimage.gaussian_filter(light, seeing)
    sky = np.random.default_rng(seed).normal(0, noise, light.shape)
    return 1000 * (blurred / blurred.max() + sky) + 300


def polar(size=161, axis_ratio=0.8):
    down, across = np.indices((size, size)) - size // 2
    return np.hypot(down / axis_ratio, across) + 0.3, np.arctan2(down / axis_ratio, across)


def elliptical(radius=14, axis_ratio=0.8, **conditions):
    r, _ = polar(axis_ratio=axis_ratio)
    return observed(np.exp(-7.67 * (r / radius) ** 0.25), **conditions)


def spiral(radius=18, axis_ratio=0.8, **conditions):
    r, angle = polar(axis_ratio=axis_ratio)
    arms = 1 + 0.45 * np.cos(2 * angle - 5 * np.log(r)) * np.tanh(r / radius * 2) ** 2
    disc = np.exp(-1.68 * r / radius) * arms
    return observed(disc + 3 * np.exp(-6 * r / radius * 2), **conditions)


def star(fwhm=3.0, **conditions):
    r, _ = polar(axis_ratio=1)
    return observed((1 + (r / fwhm) ** 2) ** -3.0, seeing=0, **conditions)


def as_fits(image, extension=False):
    units = [fits.PrimaryHDU(), fits.ImageHDU(image)] if extension else [fits.PrimaryHDU(image)]
    file = io.BytesIO()
    fits.HDUList(units).writeto(file)
    return file.getvalue()
