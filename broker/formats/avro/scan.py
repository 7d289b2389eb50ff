"""The inner loop: step through Avro records, copying out the wanted fields and passing the rest.

A survey alert has thousands of values, of which a tenth are wanted, and is mostly cutouts, which
are not. `scan` is plain Python that Numba can compile, so that reading one packet need not wait
for Numba to load. Compiled code checks no bounds, so every read here checks its own.
"""

import math
from typing import Any

import numpy as np

from broker.formats.limits import DEPTH, POINTS_PER_ALERT
from broker.ml.loops import Loop
from schemas.arrays import FloatArray, IntArray

# A step of a program is a row of (operation, argument, null tag, next step if null).
# The argument of a value is the column that takes it, or SKIP.
FLOAT, DOUBLE, LONG, FIXED, INITIAL, KEY, NAME, OPTION, UNION, JUMP, LIST, ITEM, NEXT = range(13)
PASS = 13
"""The steps up to the one that its argument names only pass numbers by, as most steps do."""
SKIP = NOT_NULLABLE = -1

DONE, DAMAGED, CROWDED, FULL = range(4)
PART = 0
"""The column of a point that says which of its alert's lists held it; 0 for the alert's own."""
END = 0
"""The key that holds the number of points up to and including an alert's."""
CUTOUT_BYTES = -1
"""The key that adds up an alert's values of at least `LEAST_CUTOUT_BYTES`, which are its images."""
LEAST_CUTOUT_BYTES = 256
NAME_BYTES = 64
"""The room for each text of an alert, of which its name is the first."""

_NOT_NEGATIVE = 2**62 - 1
"""Numba tests each index for a minus sign, unless it can see that there is none."""


def read_long(data: bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag integer and the offset after it, which is beyond `end` if there is none."""
    if not 0 <= at < end:
        return 0, end + 1
    byte = data[at] + 0
    negative = byte & 1
    magnitude = (byte & 0x7F) >> 1
    shift = 6
    while byte & 0x80:
        at += 1
        if not 0 <= at < end or (shift == 62 and data[at] > 1):
            return 0, end + 1
        byte = data[at] + 0
        magnitude |= (byte & 0x7F) << shift
        shift += 7
    return magnitude ^ -negative, at + 1


def _read_word(data: bytes, at: int) -> int:
    at &= _NOT_NEGATIVE
    return data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24


def scan(
    program: IntArray,
    data: bytes,
    at: int,
    end: int,
    first: int,
    count: int,
    alerts: FloatArray,
    keys: IntArray,
    names: IntArray,
    points: FloatArray,
    used: int,
) -> tuple[int, int]:
    """Read the `count` records of `data[at:end]` into rows from `first`, and points from `used`.

    An alert's first columns are those of a point, and are copied into the first of its points.
    Returns DONE, DAMAGED, CROWDED (too many items in an alert's lists) or FULL (no room for the
    points), and the number of points now used.
    """
    width = points.shape[1]
    left = [0] * (DEPTH + 2)
    for row in range(first, first + count):
        if used == len(points):
            return FULL, used
        alerts[row] = math.nan
        alerts[row, PART] = 0
        keys[row] = 0
        names[row] = 0
        own = used
        used += 1
        step = depth = items = 0
        point_depth = -1
        while 0 <= step < len(program) and at <= end:
            operation, argument = program[step, 0], program[step, 1]
            if operation == PASS:
                for each in range((step + 1) & _NOT_NEGATIVE, argument):
                    if not 0 <= at < end:
                        return DAMAGED, used
                    if program[each, 2] != NOT_NULLABLE:
                        tag = data[at]
                        at += 1
                        if tag == program[each, 2]:
                            continue
                        if tag & 0xFD:
                            return DAMAGED, used
                    if program[each, 0] == FIXED:
                        at += int(program[each, 1])
                    else:
                        at = read_long(data, at, end)[1]
                step = argument
                continue
            if program[step, 2] != NOT_NULLABLE:
                if not 0 <= at < end or data[at] & 0xFD:
                    return DAMAGED, used
                at += 1
                if data[at - 1] == program[step, 2]:
                    step = program[step, 3]
                    continue
            step += 1
            value = math.nan
            if operation == FIXED:
                at += int(argument)
                continue
            if operation == FLOAT:
                at += 4
                if at <= end:
                    value = float(np.uint32(_read_word(data, at - 4)).view(np.float32))
            elif operation == DOUBLE:
                at += 8
                if at <= end:
                    high = np.uint64(_read_word(data, at - 4)) << np.uint64(32)
                    value = float(
                        np.uint64(high | np.uint64(_read_word(data, at - 8))).view(np.float64)
                    )
            elif operation == LONG:
                number, at = read_long(data, at, end)
                value = float(number)
            elif operation in (INITIAL, NAME):
                number, at = read_long(data, at, end)
                if not 0 <= number <= end - at:
                    return DAMAGED, used
                if operation == NAME:
                    for i in range(min(number, NAME_BYTES)):
                        names[row, argument * NAME_BYTES + i] = data[at + i]
                elif number:
                    value = float(data[at])
                    if number >= LEAST_CUTOUT_BYTES:
                        keys[row, CUTOUT_BYTES] += number
                at += number
            elif operation == KEY:
                keys[row, argument], at = read_long(data, at, end)
            elif operation == UNION:
                number, at = read_long(data, at, end)
                if not 0 <= number < argument:
                    return DAMAGED, used
                step += number
            elif operation == JUMP:
                step = argument
            elif operation == ITEM:
                if used == len(points):
                    return FULL, used
                for i in range(width):
                    points[used, i] = math.nan
                points[used, PART] = argument
                point_depth = depth
                used += 1
            elif operation == LIST:
                # Enter the list at its NEXT, as if an item had just ended the last block.
                depth += 1
                left[depth] = 1
                step = argument
            elif operation == NEXT:
                left[depth] -= 1
                if left[depth] == 0:
                    number, at = read_long(data, at, end)
                    if number < 0:
                        number = -1 - number
                        _, at = read_long(data, at, end)
                        number += number < end
                    if number > end - at:
                        return DAMAGED, used
                    items += number
                    if items > POINTS_PER_ALERT:
                        return CROWDED, used
                    left[depth] = number
                if left[depth]:
                    step = argument
                else:
                    point_depth = -1 if depth == point_depth else point_depth
                    depth -= 1
            if math.isfinite(value) and argument != SKIP:
                if point_depth < 0:
                    alerts[row, argument] = value
                else:
                    points[used - 1, argument] = value
        if at > end:
            return DAMAGED, used
        for i in range(width):
            points[own, i] = alerts[row, i]
        keys[row, END] = used
    return (DONE if at == end else DAMAGED), used


_SCAN = Loop(scan, read_long, _read_word)


class Scanner:
    """`scan`, compiled once enough has been read to be worth loading Numba for."""

    def __init__(self, compile_after_bytes: float) -> None:
        self.patience_bytes = compile_after_bytes

    def __call__(
        self, program: IntArray, data: bytes, at: int, end: int, *rest: Any
    ) -> tuple[int, int]:
        self.patience_bytes -= end - at
        loop = scan if self.patience_bytes > 0 else _SCAN.compiled
        return loop(program, data, at, end, *rest)
