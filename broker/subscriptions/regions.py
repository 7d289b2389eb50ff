"""Regions of the sky, read from Multi-Order Coverage maps."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from schemas.arrays import BoolArray, IntArray
from schemas.errors import InvalidInputError


@dataclass(frozen=True)
class Region:
    """Runs of the deepest HEALPix cells."""

    edges: IntArray
    """The first cell of each run and the first after it, in turn and ascending."""

    def contains(self, cells: IntArray) -> BoolArray:
        """Which cells lie inside."""
        inside: BoolArray = self.edges.searchsorted(cells, "right") % 2 == 1
        return inside

    @property
    def size(self) -> float:
        """In square degrees."""
        from broker.context.healpix import DEEPEST, SKY_DEG2, cell_count

        return float((self.edges[1::2] - self.edges[::2]).sum() / cell_count(DEEPEST) * SKY_DEG2)


def read_region(data: bytes) -> Region:
    """A MOC in any of its three forms: FITS, JSON or ASCII."""
    from mocpy import MOC

    try:
        if data.startswith(b"SIMPLE"):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "region.fits")
                path.write_bytes(data)
                coverage = MOC.load(path)
        else:
            text = data.decode("utf-8-sig").strip()
            coverage = MOC.from_string(text, "json" if text.startswith("{") else "ascii")
    except (OSError, ValueError) as error:
        reason = str(error)[:200]
        raise InvalidInputError(f"this is no MOC in FITS, JSON or ASCII: {reason}") from None
    edges = np.asarray(coverage.to_depth29_ranges, np.int64).ravel()
    if not len(edges):
        raise InvalidInputError("the MOC covers no sky")
    return Region(edges)
