"""How bright an object will be under each class, given its own light curve."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np

from broker.followup.information import LOGISTIC_SCALE_PER_SIGMA
from broker.followup.network import TYPICAL_SCALE_MAG, Network, time_basis
from broker.followup.shapes import Shapes, describe, side_of
from schemas.arrays import FloatArray, IntArray, Ragged, Records
from schemas.tree import ClassTree

SHIPPED = Path(__file__).with_name("forecasts.json")
GONE_MAG = 15.0
"""How much fainter a source is taken to be once it has left its place."""
COLOUR_SCATTER_MAG = 0.4
"""The doubt in a band that is known only through another."""


class Wander(NamedTuple):
    """A stated model: a steady fade, and a damped random walk about the object's own mean."""

    scatter_mag: float
    memory_days: float
    fade_mag_per_day: float = 0.0
    g_minus_r: float = 0.3


WANDERS = {
    "artifact": Wander(0.5, 0.01, 100),
    "moving": Wander(0.5, 0.01, 100),
    "high_proper_motion": Wander(0.25, 0.1, g_minus_r=1.0),
    "transient": Wander(1.0, 60, 0.02, 0.1),
    "quasar": Wander(0.35, 60, g_minus_r=0.0),
    "blazar": Wander(0.6, 15, g_minus_r=0.4),
    "cv": Wander(1.2, 8, 0.15, -0.1),
    "nova": Wander(1.0, 30, 0.08, 0.4),
    "flare": Wander(0.5, 0.01, 50, -0.3),
    "yso": Wander(0.6, 3, g_minus_r=1.2),
    "periodic": Wander(0.6, 0.05, g_minus_r=0.3),
    "cepheid": Wander(0.6, 2, g_minus_r=0.7),
    "lpv": Wander(1.0, 60, g_minus_r=2.0),
    "rotator": Wander(0.4, 1, g_minus_r=0.8),
}
"""By class id, for the leaves that the network was not fitted on; the deepest that applies."""
ANY_WANDER = Wander(0.8, 20, 0.01)


class Forecaster(msgspec.Struct, frozen=True):
    """The fitted part of the forecasts."""

    classes: list[str]
    network: Network
    efficiency: float = 1.0
    """The share of a magnitude's entropy drop that the cascade was measured to realise."""

    @classmethod
    @cache
    def load(cls, path: Path = SHIPPED) -> Self:
        """Read what `save` wrote; by default, the shipped one."""
        return msgspec.json.decode(path.read_bytes(), type=cls)

    def save(self, path: Path) -> None:
        """Write it as JSON."""
        path.write_bytes(msgspec.json.encode(self) + b"\n")

    def forecast(
        self, curves: Ragged, tree: ClassTree, fades: FloatArray | None = None
    ) -> "Forecasts":
        """Prepare the forecasts of these curves of `POINT`s, for each of the tree's leaves."""
        shapes = describe(curves)
        paths = [tree.path(leaf)[::-1] for leaf in tree.leaves]
        fitted = [next((self.classes.index(c) for c in p if c in self.classes), -1) for p in paths]
        wanders = [next((WANDERS[c] for c in p if c in WANDERS), ANY_WANDER) for p in paths]
        coefficients = self.network.coefficients(shapes.features)
        return Forecasts(
            shapes, coefficients, np.array(fitted), np.array(wanders, np.float32), fades
        )


@dataclass(frozen=True, slots=True)
class Forecasts:
    """A batch of objects, ready to be asked about any time and band."""

    shapes: Shapes
    coefficients: FloatArray
    fitted: IntArray
    """For each leaf, its class in the network, or -1."""
    wanders: FloatArray
    fades: FloatArray | None = None
    """Magnitudes a day by which each object fades at least, whatever its class; 0 for no floor."""

    def at(
        self, objects: IntArray, mjd: FloatArray | float, band: Records | str
    ) -> tuple[FloatArray, FloatArray]:
        """The centre and scale of the logistic forecast of the true magnitude.

        Each has the shape (objects, leaves). The time and band are for all objects or for each.
        """
        shapes, bands = self.shapes, np.atleast_1d(band).astype("S8")
        side = np.broadcast_to(side_of(bands), objects.shape)
        days = np.maximum(mjd - shapes.last_mjd[objects], 0.05).astype(np.float32)
        level = shapes.level_mag[objects, side, None].astype(np.float32)
        mean = shapes.mean_mag[objects, side, None].astype(np.float32)
        unseen = ~shapes.band_seen[objects, side, None]

        scatter, memory, fade, colour = self.wanders.T
        kept = np.exp(-np.minimum(days[:, None] / memory, 20))
        mag = level + np.minimum(fade * days[:, None], GONE_MAG)
        mag += (1 - kept) * (mean - level) * (fade == 0)
        mag += unseen * (1 - 2 * side[:, None]).astype(np.float32) * colour
        variance = scatter**2 * (1 - kept**2) + 0.1**2 + unseen * np.float32(COLOUR_SCATTER_MAG**2)
        scale = LOGISTIC_SCALE_PER_SIGMA * np.sqrt(variance)

        learnt = np.einsum("ncqk,nk->qnc", self.coefficients[objects, :, side], time_basis(days))
        leaves = np.flatnonzero(self.fitted >= 0)
        change, log_scale = learnt[:, :, self.fitted[leaves]]
        mag[:, leaves] = level + change
        scale[:, leaves] = TYPICAL_SCALE_MAG * np.exp(np.clip(log_scale, -5, 5))

        if self.fades is not None:
            fades = self.fades[objects, None]
            np.maximum(
                mag, level + np.minimum(fades * days[:, None], GONE_MAG), out=mag, where=fades > 0
            )

        borrowed = ~np.isin(bands, (b"g", b"r"))[:, None]
        doubt = borrowed * np.float32(LOGISTIC_SCALE_PER_SIGMA * COLOUR_SCATTER_MAG)
        return mag, np.sqrt(scale**2 + doubt**2)
