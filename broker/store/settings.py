"""The `[storage]` settings: what a home keeps, and in what form."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from schemas.expressions import Where


class KeepRule(BaseModel):
    """Objects whose packets, and so cutouts, outlast `keep_packets_days`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    where: Where | None = None
    """An expression that picks the objects."""
    marked: bool = False
    """Pick the objects that someone has saved, listed, pinned, claimed or reported on."""
    days: float | None = Field(None, gt=0)
    """Keep their packets to this age; for ever unless set."""

    @model_validator(mode="after")
    def _names_objects(self) -> Self:
        if bool(self.where) == self.marked:
            raise ValueError("give either where or marked = true")
        return self


class StorageSettings(BaseModel):
    """With the defaults, nothing is deleted."""

    model_config = ConfigDict(extra="forbid")

    keep: list[KeepRule] = []
    compress_after_days: float = Field(default=7, ge=0)
    """Of packets in files. 0 compresses each file after two hours, and `inf` never."""
    thin_revisions_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """From this age, a periodic star's history keeps only a revision a month, and each change."""
