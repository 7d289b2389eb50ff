"""What a packet and a light curve say by themselves, and beside an archival source."""

import numpy as np

from broker.ml.loops import Loop
from schemas.alerts import NAMES_AS_NUMBERS, POINT, for_loops, is_detection
from schemas.arrays import BoolArray, FloatArray, IntArray, Ragged, Records, blank

SAME_SOURCE_ARCSEC = 1.5
STAR_SCORE = 0.5
BESIDE_ARCSEC = 5.0
EXTENDED_SHARP, RESOLVED_MAG = 0.2, 21.5
"""Over 99% of variable stars have a lower `sharpnr`. That of a fainter source is mostly noise."""
ONE_NIGHT_DAYS = 0.5
EXTINCTION = {b"u": 4.24, b"g": 3.30, b"r": 2.29, b"i": 1.70, b"z": 1.26, b"y": 1.09}
"""Magnitudes for each of SFD's E(B-V), after Schlafly & Finkbeiner 2011, ApJ 737, 103."""
V_EXTINCTION = 2.74
IA_PEAK_MAG = -19.3


def peaks(curves: Ragged) -> tuple[Records, BoolArray]:
    """Each curve's brightest positive detection, and whether all it has falls in one night."""
    brightest, brief = blank(POINT, len(curves)), np.ones(len(curves), bool)
    _PEAKS.compiled(for_loops(curves.rows), curves.offsets, brightest.view(NAMES_AS_NUMBERS), brief)
    return brightest, brief


def _peaks(points: Records, offsets: IntArray, brightest: Records, brief: BoolArray) -> None:
    for n in range(len(brief)):
        first, last, least = np.inf, -np.inf, np.inf
        for i in range(offsets[n], offsets[n + 1]):
            point = points[i]
            if is_detection(point):
                first, last = min(first, point["mjd"]), max(last, point["mjd"])
                if point["sign"] >= 0 and point["mag"] < least:
                    least, brightest[n] = point["mag"], point
        brief[n] = last - first < ONE_NIGHT_DAYS


_PEAKS = Loop(_peaks, is_detection)


def beside_galaxy(records: Records) -> BoolArray:
    """Where the nearest source in the packet is close, and may be a galaxy.

    The Pan-STARRS list lacks many large galaxies, which the reference image shows as extended.
    """
    listed = (records["distpsnr1"] < BESIDE_ARCSEC) & (records["sgscore1"] <= STAR_SCORE)
    extended = (records["sharpnr"] > EXTENDED_SHARP) & (records["magnr"] < RESOLVED_MAG)
    return np.asarray(listed | (extended & (records["distnr"] < BESIDE_ARCSEC)))


def read_packets(records: Records, context: Records) -> None:
    """Fill in the Pan-STARRS neighbours and the asteroid that a packet names."""
    for number in "123":
        score, distance = records[f"sgscore{number}"], records[f"distpsnr{number}"]
        for name, fits in (("star", score > STAR_SCORE), ("galaxy", score < STAR_SCORE)):
            nearest = context[f"{name}_separation_arcsec"]
            np.fmin(nearest, distance, out=nearest, where=fits)
    here = np.where(records["distpsnr1"] <= SAME_SOURCE_ARCSEC, 0, np.nan)
    context["archival_mag"] = records["srmag1"] + here
    context["archival_g_r"] = records["sgmag1"] - records["srmag1"] + here
    context["archival_r_i"] = records["srmag1"] - records["simag1"] + here
    context["asteroid_separation_arcsec"] = records["ssdistnr"]


def brightening_mag(peak: Records, archival_mag: FloatArray) -> FloatArray:
    """How far the total light stands above the source's usual, in the same band where known."""
    has_reference = (peak["ref_dist_arcsec"] <= SAME_SOURCE_ARCSEC) & np.isfinite(peak["ref_mag"])
    lead: FloatArray = np.where(has_reference, peak["ref_mag"], archival_mag) - peak["mag"]
    return np.where(peak["sign"] > 0, 2.5 * np.log10(1 + 10 ** (0.4 * lead.clip(-50, 50))), lead)


def dereddened_mag(peak: Records, ebv_mag: FloatArray) -> FloatArray:
    """Without the Galaxy's extinction, where that is known."""
    per_ebv = np.full(len(peak), V_EXTINCTION)
    for band, value in EXTINCTION.items():
        per_ebv[peak["band"] == band] = value
    corrected: FloatArray = peak["mag"] - per_ebv * np.nan_to_num(ebv_mag)
    return corrected
