"""What every outlet is, and is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from broker.stream.outlets.settings import OutletSettings
from broker.stream.outlets.voevent import to_voevent
from schemas.errors import UnavailableError
from schemas.subscriptions import Fields

MEDIA_TYPES = {"json": "application/json", "voevent": "application/xml"}


@dataclass(frozen=True, slots=True)
class Target:
    """Where messages go, and in what form."""

    address: str
    format: str = "json"
    secret: str | None = None

    def encode(self, message: Fields, settings: OutletSettings) -> bytes:
        """A message in this form."""
        if self.format == "voevent":
            return to_voevent(message, settings.ivorn)
        return msgspec.json.encode(message)


class NotDeliveredError(UnavailableError):
    """The receiver did not take the messages, which will be offered again."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Outlet(Protocol):
    """Made from a `Target` and the `OutletSettings`, without connecting.

    A target that the settings do not allow is an `InvalidInputError`.
    """

    batch: int
    """The most messages to send at once."""

    def send(self, messages: Sequence[Fields]) -> None:
        """Return once they are delivered, or raise `UnavailableError`."""

    def close(self) -> None:
        """Release connections."""
