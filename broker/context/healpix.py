"""Nested HEALPix cells of plain arrays, without astropy's import time or its cost per call."""

import math

import numba
import numpy as np

from schemas.arrays import FloatArray, IntArray

DEEPEST = 29
SKY_DEG2 = 129_600 / math.pi


def cell_count(depth: int) -> int:
    """The number of cells on the sky."""
    return 12 << 2 * depth


def depth_of(cells: int) -> int | None:
    """The depth at which the sky has this many cells, if there is one."""
    return next((depth for depth in range(DEEPEST + 1) if cell_count(depth) == cells), None)


def cell_of(lon: FloatArray, lat: FloatArray, depth: int) -> IntArray:
    """The cell of each position, in degrees. A missing position is given cell 0."""
    deepest: IntArray = _deepest_cells(np.array(lon, np.float64), np.array(lat, np.float64))
    return deepest >> 2 * (DEEPEST - depth)


@numba.njit(cache=True)
def _spread(bits: int) -> int:
    """Move bit k to place 2k."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@numba.njit(cache=True)
def _deepest_cells(lon: FloatArray, lat: FloatArray) -> IntArray:
    """The projection of Górski et al. 2005, ApJ 622, 759, section 4."""
    side = 1 << DEEPEST
    cells = np.zeros(len(lon), np.int64)
    for i in range(len(lon)):
        if not math.isfinite(lon[i] + lat[i]):
            continue
        height = math.sin(math.radians(lat[i]))
        turn = (lon[i] / 90) % 4 % 4
        if abs(height) <= 2 / 3:
            rising = int(side * (0.5 + turn - 0.75 * height))
            falling = int(side * (0.5 + turn + 0.75 * height))
            east, west = rising >> DEEPEST, falling >> DEEPEST
            face = east | 4 if east == west else east if east < west else west + 8
            x, y = falling & (side - 1), side - 1 - (rising & (side - 1))
        else:
            face = int(turn)
            span = side * math.sqrt(6) * math.sin(math.radians(90 - abs(lat[i])) / 2)
            x = min(int((turn - face) * span), side - 1)
            y = min(int((1 - turn + face) * span), side - 1)
            if height > 0:
                x, y = side - 1 - y, side - 1 - x
            else:
                face += 8
        cells[i] = face << 2 * DEEPEST | _spread(x) | _spread(y) << 1
    return cells
