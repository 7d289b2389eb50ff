"""The `[followup]` table of tocsin.toml."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator

from broker.followup.assets import EXAMPLE_ASSETS, Asset
from broker.followup.programmes import SHIPPED_PROGRAMMES, Programme
from schemas.errors import InvalidInputError

Named = TypeVar("Named")


class FollowupSettings(BaseModel):
    """Assets replace the examples; programmes are added to the shipped ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    assets: dict[str, Asset] = Field(default=EXAMPLE_ASSETS, min_length=1)
    programmes: dict[str, Programme] = SHIPPED_PROGRAMMES
    delays_nights: tuple[Annotated[int, Field(ge=0, le=30)], ...] = Field(
        default=(0, 1, 3, 7), min_length=1
    )
    """The nights on which an observation is weighed; 0 is tonight."""
    claim_hours: float = Field(default=12, gt=0)
    """How long a claim outlasts the window that it was made for."""

    @field_validator("programmes")
    @classmethod
    def _add_shipped(cls, programmes: dict[str, Programme]) -> dict[str, Programme]:
        return SHIPPED_PROGRAMMES | programmes

    def asset(self, name: str) -> Asset:
        """The asset of this name."""
        return _named(self.assets, name, "asset")

    def programme(self, name: str) -> Programme:
        """The programme of this name."""
        return _named(self.programmes, name, "programme")


def _named(known: dict[str, Named], name: str, field: str) -> Named:
    if name.lower() not in known:
        raise InvalidInputError(f"there is no {field} {name!r}; use {', '.join(known)}", field)
    return known[name.lower()]
