"""Known minor planets at alerts' positions, from a file of orbits.

Once a day every orbit is placed on the sky by its ellipse, and indexed. An alert's neighbours in
that index are placed again at its exact time, and the few that come close are integrated with the
planets and seen from the survey's own site.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from broker.context import kepler
from broker.context.catalog import mapped
from broker.context.index import PLACE, Index, as_places
from broker.context.matching import NEAREST_ARCSEC, first_of_each
from schemas.arrays import BoolArray, FloatArray, IntArray, Records, blank
from schemas.sky import ARCSEC_PER_RADIAN, ra_dec, separation_arcsec, unit_vectors

TRUSTED_DAYS = 5 * 365.25
"""How far from its epoch an orbit is used."""
TT_MINUS_UTC_DAYS = 69.184 / 86_400
EARTH_RADIUS_AU = 4.2635e-5
SITES = {b"ztf": (-116.86, 33.18), b"rubin": (-70.75, -30.08)}
"""East longitude and geocentric latitude. Any other survey is put at the Earth's centre."""
CACHED_ORBIT_DAYS = 4_000_000

ON_SKY = np.dtype([*PLACE, ("orbit", "<u4")])
PREDICTION = np.dtype(
    [("orbit", "<i8")]
    + [(name, "<f8") for name in ("ra", "dec", "separation_arcsec", "error_arcsec")]
    + [("distance_au", "<f8"), ("mag", "<f8")]  # the magnitude leaves out the phase
)
"""Where an orbit puts its body; NaN if none is near."""


@dataclass(frozen=True)
class Day:
    """The sky of one MJD."""

    index: Index
    earth: FloatArray
    """Position, velocity and acceleration at noon."""


def _length(vectors: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("ni,ni->n", vectors, vectors)))


def _seen(states: FloatArray, observer: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The direction and distance of bodies, as they were when the light left them."""
    offset = states[:, :3] - observer
    distance = _length(offset)
    offset -= states[:, 3:] * (distance / kepler.LIGHT_AU_PER_DAY)[:, None]
    return offset / _length(offset)[:, None], distance


def _ellipse_error_arcsec(days: FloatArray, distance_au: FloatArray) -> FloatArray:
    """A generous bound on what the planets do to an ellipse, plus the parallax of any site."""
    drift = np.minimum(20 + 250 * (days / 365.25) ** 2, 2500)
    return np.asarray(NEAREST_ARCSEC + drift * np.maximum(2 / distance_au, 0.3) + 9 / distance_au)


def _site_offsets(surveys: Records, mjd: FloatArray) -> FloatArray:
    """From the Earth's centre to each survey's telescope."""
    offsets = np.zeros((len(mjd), 3))
    rotation = 280.4606 + 360.98561229 * (mjd - 51_544.5)
    for survey, (longitude, latitude) in SITES.items():
        if (there := surveys == survey).any():
            angles = rotation[there] + longitude
            offsets[there] = EARTH_RADIUS_AU * unit_vectors(angles, np.full(len(angles), latitude))
    return offsets


class Asteroids:
    """A stored file of orbits."""

    def __init__(self, folder: Path) -> None:
        self.orbits = mapped(folder / "orbits", kepler.ORBIT)
        self._epochs: FloatArray = np.array(self.orbits["epoch_mjd"])
        self.epoch_mjd = float(np.median(self._epochs))
        days = min(max(CACHED_ORBIT_DAYS // len(self.orbits), 2), 1000)
        self._day = lru_cache(days)(self._place_all)

    @cached_property
    def _planets(self) -> FloatArray:
        return kepler.planet_table(self._table_start, self.epoch_mjd + 2 * TRUSTED_DAYS + 2)

    @property
    def _table_start(self) -> float:
        return self.epoch_mjd - 2 * TRUSTED_DAYS - 2

    def covers(self, mjd: FloatArray) -> BoolArray:
        """Whether the orbits can be trusted at these times."""
        return np.abs(mjd - self.epoch_mjd) <= TRUSTED_DAYS

    def nearest(self, sightings: Records, asked: BoolArray) -> Records:
        """For each `SIGHTING` asked about, the `PREDICTION` of the closest body, if one is near."""
        result = blank(PREDICTION, len(sightings))
        mjd = sightings["mjd"] + TT_MINUS_UTC_DAYS
        days = np.where(asked & self.covers(mjd), np.floor(mjd), np.nan)
        for day in np.unique(days[np.isfinite(days)]).tolist():
            these = np.flatnonzero(days == day)
            sky = self._day(day)
            ra, dec = sightings["ra"][these], sightings["dec"][these]
            found, rows, _ = sky.index.search(as_places(ra, dec, 0))
            if not len(found):
                continue
            since = (mjd[these] - day - 0.5)[:, None]
            observer = sky.earth[0] + since * (sky.earth[1] + since / 2 * sky.earth[2])
            site = _site_offsets(sightings["survey"][these], sightings["mjd"][these])
            orbits = sky.index.rows["orbit"][rows].astype(np.int64)
            kept, close = self._predict(
                orbits, mjd[these][found], (observer + site)[found], unit_vectors(ra, dec)[found]
            )
            owner = found[kept]
            # Without a site, the parallax is part of the error.
            parallax = np.where(site[owner].any(axis=1), 0, 5 / close["distance_au"])
            close["error_arcsec"] = np.hypot(close["error_arcsec"], parallax)
            best = first_of_each(owner, close["separation_arcsec"])
            best = best[close["separation_arcsec"][best] <= NEAREST_ARCSEC]
            result[these[owner[best]]] = close[best]
        return result

    def _predict(
        self, orbits: IntArray, mjd: FloatArray, observer: FloatArray, alerts: FloatArray
    ) -> tuple[IntArray, Records]:
        """Which pairs of orbit and alert come close, and their predictions."""
        direction, distance = _seen(kepler.on_ellipse(self.orbits, orbits, mjd), observer)
        slack = _ellipse_error_arcsec(mjd - self._epochs[orbits], distance)
        kept = np.flatnonzero(_length(direction - alerts) * ARCSEC_PER_RADIAN <= slack)
        orbits, mjd, epochs = orbits[kept], mjd[kept], self._epochs[orbits[kept]]

        states = kepler.on_ellipse(self.orbits, orbits, epochs)
        kepler.integrate(states, epochs - self._table_start, mjd - self._table_start, self._planets)
        direction, distance = _seen(states, observer[kept])
        predictions = blank(PREDICTION, len(kept))
        predictions["orbit"] = orbits
        predictions["ra"], predictions["dec"] = ra_dec(direction)
        predictions["separation_arcsec"] = separation_arcsec(direction, alerts[kept])
        predictions["error_arcsec"] = 1 + 0.3 * np.abs(mjd - epochs) / 365.25
        predictions["distance_au"] = distance
        dimming = 5 * np.log10(distance * _length(states[:, :3]))
        predictions["mag"] = self.orbits["h_mag"][orbits] + dimming
        return kept, predictions

    def _place_all(self, day: float) -> Day:
        import erfa

        noon = day + 0.5
        earth = erfa.epv00(2_400_000.5, noon)[0]
        place, motion = earth["p"], earth["v"]
        pull = -(kepler.GAUSS**2) * place / np.linalg.norm(place) ** 3

        current = np.flatnonzero(np.abs(self._epochs - noon) <= TRUSTED_DAYS + 1)
        states = kepler.on_ellipse(self.orbits, current, np.full(len(current), noon))
        direction, distance = _seen(states, place)
        drift = states[:, 3:] - motion
        across = _length(np.cross(direction, drift))
        # The closest that the body can come in half a day, and then how far it can seem to move.
        closest = np.maximum(distance - 0.5 * _length(drift), 1e-4)
        sweep = (0.5 * across + 1e-4) / closest * ARCSEC_PER_RADIAN
        rows = np.empty(len(current), ON_SKY)
        rows["ra"], rows["dec"] = ra_dec(direction)
        slack = _ellipse_error_arcsec(np.abs(noon - self._epochs[current]) + 0.5, closest)
        rows["reach_arcsec"] = np.minimum(sweep + slack, 648_000)
        rows["orbit"] = current
        return Day(Index.of(rows), np.array([place, motion, pull]))
