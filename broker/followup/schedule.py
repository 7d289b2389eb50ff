"""Fitting observations into one night."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from broker.followup.assets import Asset
from broker.followup.night import MINUTES_PER_DAY, Night
from schemas.arrays import FloatArray

TOLERATED_LOSS_MAG = 0.25
"""How much more depth than at its best time a visit may lose; beyond it the priority is wrong."""


class Wish(NamedTuple):
    """An observation that is wanted within a window, which lies on the night's steps."""

    direction: FloatArray
    mag: float
    start_mjd: float
    end_mjd: float


class Booking(NamedTuple):
    """A wish's place in the night."""

    wish: int
    start_mjd: float
    end_mjd: float
    exposure_s: float
    loss_mag: float

    @property
    def minutes(self) -> int:
        """Its length."""
        return round((self.end_mjd - self.start_mjd) * MINUTES_PER_DAY)


def schedule(
    asset: Asset, night: Night, wishes: Sequence[Wish], budget_min: float
) -> list[Booking]:
    """Grant the wishes in their order, as far as the night and the budget go; return in time order.

    Each takes the free whole minutes in which it is quickest. Among those it prefers to adjoin
    another visit, which leaves no gap too short to use, and then the best sky.
    """
    noon = night.sky.mjd[0]
    busy = np.zeros(MINUTES_PER_DAY + 2, bool)
    bookings = []
    for index, wish in enumerate(wishes):
        if budget_min < asset.least_minutes:
            break
        first, last = (round((mjd - noon) * MINUTES_PER_DAY) for mjd in wish[2:])
        starts = np.arange(first, last)
        loss = np.interp(noon + starts / MINUTES_PER_DAY, night.mjd, night.loss_mag(wish.direction))
        tolerated = loss <= loss.min() + TOLERATED_LOSS_MAG
        # The sky that matters is the one halfway through the visit.
        rough = asset.minutes(asset.instrument.exposure_s(wish.mag + loss))
        loss = np.interp(starts + rough / 2, starts, loss)
        exposure_s = asset.instrument.exposure_s(wish.mag + loss)
        minutes = np.ceil(asset.minutes(exposure_s)).astype(int)
        ends = np.minimum(starts + minutes, last + 1)
        booked_before = np.concatenate([[0], np.cumsum(busy)])
        free = tolerated & (ends <= last) & (booked_before[ends] == booked_before[starts])
        places = np.flatnonzero(free & (minutes <= budget_min))
        if not len(places):
            continue
        apart = ~busy[starts - 1] & ~busy[ends]
        best = places[np.lexsort((loss[places], apart[places], minutes[places]))[0]]
        busy[starts[best] : ends[best]] = True
        budget_min -= minutes[best]
        start_mjd, end_mjd = noon + np.array([starts[best], ends[best]]) / MINUTES_PER_DAY
        bookings.append(Booking(index, start_mjd, end_mjd, exposure_s[best], loss[best]))
    return sorted(bookings, key=lambda booking: booking.start_mjd)
