"""Observers' follow-up results, and the packet in which one enters the pipeline."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from schemas.search import Mjd, Name

MAX_MEASUREMENTS = 10_000


class Measurement(BaseModel):
    """A detection, or with `limit_mag` alone a non-detection."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    mjd: Mjd
    band: str = Field(pattern=r"^[!-~]{1,8}$", examples=["r"])
    mag: float | None = Field(None, ge=-5, le=35, description="AB, as the object's survey has it.")
    mag_err: float | None = Field(None, gt=0, le=5)
    limit_mag: float | None = Field(None, ge=0, le=35, description="The 5σ depth.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.mag is None and self.limit_mag is None:
            raise ValueError("give mag with mag_err, or limit_mag for a non-detection")
        if (self.mag is None) != (self.mag_err is None):
            raise ValueError("mag and mag_err go together")
        return self


class Report(BaseModel):
    """The packet. It is kept and replayed like any survey's."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    tocsin_report: Literal[1] = 1
    id: Name = Field(pattern=r"^report-[\w-]+$")
    object_id: Name
    issued_mjd: Mjd
    author: Name
    photometry: list[Measurement] = Field(default=[], max_length=MAX_MEASUREMENTS)
    sign: Literal[0, 1] = 1
    """1 for difference photometry, 0 for total light."""
    details: dict[str, Any] = {}
    withdraws: Name | None = None
