"""Where a minor planet is: on its ellipse, or integrated under the planets' pull.

Positions are heliocentric and equatorial, in au; times are MJD in terrestrial time.
"""

import math

import numba
import numpy as np

from schemas.arrays import FloatArray, Records

ORBIT = np.dtype(
    [
        *((name, "<f8") for name in ("a", "e", "anomaly", "epoch_mjd", "h_mag")),
        ("axes", "<f8", (2, 3)),  # towards perihelion, and a quarter turn ahead of it
        ("name", "S40"),
    ]
)

GAUSS = 0.01720209895
LIGHT_AU_PER_DAY = 173.1446327
SUN_OVER_PLANET = (408_523.7, 328_900.6, 3_098_704.0, 1047.349, 3497.902, 22_902.98, 19_412.26)
"""The masses of Venus to Neptune, the Earth with its Moon."""
PLANET_STEP_DAYS = 2.0


def planet_table(first_mjd: float, last_mjd: float) -> FloatArray:
    """The planets' positions every `PLANET_STEP_DAYS`, shape (times, planets, 3)."""
    import erfa

    times = np.arange(first_mjd, last_mjd + 2 * PLANET_STEP_DAYS, PLANET_STEP_DAYS)
    return np.ascontiguousarray(erfa.plan94(2_400_000.5, times[:, None], np.arange(2, 9))["p"])


@numba.njit(cache=True)
def on_ellipse(orbits: Records, which: Records, mjd: FloatArray) -> FloatArray:
    """Position and velocity of `orbits[which]` under the Sun alone, shape (len(which), 6)."""
    states = np.empty((len(which), 6))
    for n in range(len(which)):
        orbit = orbits[which[n]]
        a, e = orbit["a"], orbit["e"]
        rate = GAUSS / (a * math.sqrt(a))
        mean = (orbit["anomaly"] + rate * (mjd[n] - orbit["epoch_mjd"])) % math.tau
        angle = mean + e * math.sin(mean) if e < 0.8 else math.pi
        sin = cos = 0.0
        for _ in range(50):
            sin, cos = math.sin(angle), math.cos(angle)
            step = (angle - e * sin - mean) / (1 - e * cos)
            angle -= step
            if abs(step) < 1e-6:
                sin, cos = sin - step * cos, cos + step * sin
                break
        b, speed = a * math.sqrt(1 - e * e), rate / (1 - e * cos)
        for k in range(3):
            p, q = orbit["axes"][0, k], orbit["axes"][1, k]
            states[n, k] = a * (cos - e) * p + b * sin * q
            states[n, k + 3] = speed * (b * cos * q - a * sin * p)
    return states


@numba.njit(cache=True)
def _slope(state: FloatArray, planets: FloatArray, days: float, out: FloatArray) -> None:
    """The time derivative of a state, `days` into the table of planets."""
    x, y, z = state[0], state[1], state[2]
    row = int(days / PLANET_STEP_DAYS)
    late = days / PLANET_STEP_DAYS - row
    squared = x * x + y * y + z * z
    pull = -1 / (squared * math.sqrt(squared))
    ax, ay, az = pull * x, pull * y, pull * z
    for planet in range(len(SUN_OVER_PLANET)):
        px = planets[row, planet, 0] * (1 - late) + planets[row + 1, planet, 0] * late
        py = planets[row, planet, 1] * (1 - late) + planets[row + 1, planet, 1] * late
        pz = planets[row, planet, 2] * (1 - late) + planets[row + 1, planet, 2] * late
        to_body = (px - x) ** 2 + (py - y) ** 2 + (pz - z) ** 2
        to_sun = px * px + py * py + pz * pz
        direct = 1 / (SUN_OVER_PLANET[planet] * to_body * math.sqrt(to_body))
        on_sun = 1 / (SUN_OVER_PLANET[planet] * to_sun * math.sqrt(to_sun))
        ax += direct * (px - x) - on_sun * px
        ay += direct * (py - y) - on_sun * py
        az += direct * (pz - z) - on_sun * pz
    out[0], out[1], out[2] = state[3], state[4], state[5]
    out[3], out[4], out[5] = GAUSS**2 * ax, GAUSS**2 * ay, GAUSS**2 * az


@numba.njit(cache=True)
def integrate(states: FloatArray, start: FloatArray, end: FloatArray, planets: FloatArray) -> None:
    """Carry states, in place, between times counted from the table's start, by Runge-Kutta."""
    trial, slope, total = np.empty(6), np.empty(6), np.empty(6)
    for n in range(len(states)):
        state, now = states[n], start[n]
        while abs(end[n] - now) > 1e-9:
            radius = math.sqrt(state[0] ** 2 + state[1] ** 2 + state[2] ** 2)
            longest = min(max(2 * radius**1.5, 0.01), 30.0)
            step = min(max(end[n] - now, -longest), longest)
            for k in range(6):
                slope[k] = total[k] = 0.0
            for part, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
                for k in range(6):
                    trial[k] = state[k] + part * step * slope[k]
                _slope(trial, planets, now + part * step, slope)
                for k in range(6):
                    total[k] += weight * slope[k]
            for k in range(6):
                state[k] += step / 6 * total[k]
            now += step
