"""A home's models as users see them."""

from datetime import datetime

from pydantic import BaseModel, Field


class ModelRecord(BaseModel):
    """One model that a home holds."""

    version: str
    current: bool
    added_at: datetime | None = Field(description="Null for the model that ships with Tocsin.")
    adapted: dict[str, str] = Field(description="The method for each survey it was adapted to.")
    labels_seen: int = Field(description="How many labelled objects it was adapted on.")


class Promotion(BaseModel):
    """A change of the current model, and the scores that allowed it."""

    version: str
    previous: str
    unseen_labels: int = 0
    loss_bits: float | None = Field(
        default=None, description="Mean -log2 p(label); lower is better."
    )
    previous_loss_bits: float | None = None
