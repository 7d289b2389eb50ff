"""The optical objects that coincide with a trigger."""

from typing import Literal

from pydantic import BaseModel, Field

Basis = Literal["sky_map", "error_circle", "linked_map", "unreadable_map", "none", "retracted"]

DEFAULT_LEVEL = 0.95


class Candidate(BaseModel):
    """An object first seen soon after a trigger, within its localisation."""

    object_id: str
    ra: float
    dec: float
    class_id: str | None
    credible_level: float = Field(description="The probability within the contour through it.")
    days_after: float = Field(description="From the trigger to its first detection.")
    distance_mpc: float | None = Field(description="The sky map's distance in this direction.")
    distance_err_mpc: float | None


class Candidates(BaseModel):
    """A trigger's candidates, the best placed first."""

    trigger_id: str
    trigger_class: str | None
    mjd: float | None
    window_days: float
    localisation: Basis = Field(description="What the credible levels rest on.")
    message: str | None = Field(description="What stands in the way of a full answer.")
    skymap_url: str | None
    distance_mpc: float | None = Field(
        default=None, description="The sky map's, over the whole sky."
    )
    distance_err_mpc: float | None = None
    total: int = Field(default=0, description="How many there are; `data` holds up to `limit`.")
    data: list[Candidate] = []
