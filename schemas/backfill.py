"""The packet in which older history from another broker enters the pipeline."""

from typing import Annotated, Literal

import msgspec


class OldPoint(msgspec.Struct, array_like=True):
    """A ZTF detection, or with `limit_mag` alone a non-detection."""

    mjd: float
    band: Literal["g", "r", "i"]
    mag: float | None
    mag_err: float | None
    limit_mag: float | None
    sign: Literal[-1, 0, 1]
    ref_mag: float | None


class History(msgspec.Struct):
    """The packet. It is kept and replayed like any survey's."""

    tocsin_backfill: Literal[1]
    object_id: Annotated[str, msgspec.Meta(pattern=r"^ZTF\d\d[a-z]{7}$")]
    service: Annotated[str, msgspec.Meta(pattern=r"^[a-z]{1,20}$")]
    issued_mjd: float
    points: list[OldPoint]
