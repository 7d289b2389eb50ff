"""An asteroid that once crossed a source's position is no part of that source's past."""

import numpy as np

from schemas.alerts import PointFlag, is_detection
from schemas.arrays import Ragged, Records

SAME_EXPOSURE_DAYS = 0.001


def discount_asteroids(leads: Records, curves: Ragged) -> None:
    """Take them out of the survey's count and date of first detection, where others remain."""
    points = curves.rows
    passing = points["flags"] & np.uint8(PointFlag.ASTEROID) > 0
    if not passing.any():
        return
    own = np.flatnonzero(~passing & is_detection(points))
    edges = np.searchsorted(own, curves.offsets)
    rows = np.flatnonzero(passing)
    owners = np.searchsorted(curves.offsets, rows, "right") - 1
    remain = edges[owners + 1] > edges[owners]
    rows, owners = rows[remain], owners[remain]
    np.subtract.at(leads["ndethist"], owners, 1)
    began = owners[np.abs(points["mjd"][rows] - leads["first_mjd"][owners]) < SAME_EXPOSURE_DAYS]
    leads["first_mjd"][began] = points["mjd"][own[edges[began]]]
