"""What users touch: the client and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tocsin.client import BrokerError, Client

__all__ = ["BrokerError", "Client"]


def __getattr__(name: str) -> Any:
    """Import the client only for those who ask for it, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tocsin' has no attribute {name!r}")
    from tocsin import client

    return getattr(client, name)
