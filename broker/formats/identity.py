"""What tells one alert from another: its id, and the digest of its content."""

from hashlib import sha256

from broker.formats import limits
from schemas.errors import InvalidInputError

SIMULATED_NAMESPACE = "tocsin.simulated"
"""The Avro namespace and the IVORN authority of every packet that the simulator marks."""


def digest(*parts: bytes | memoryview) -> int:
    """A signed 64-bit hash of normalised content. It is stored, so it must never change."""
    state = sha256()
    for part in parts:
        state.update(part)
    return int.from_bytes(state.digest()[:8], "little", signed=True)


def is_usable(name: str) -> bool:
    """Whether text can be stored, indexed and printed as an id."""
    return name.isprintable() and 0 < len(name.encode()) <= limits.ID_BYTES


def checked(name: str, what: str) -> str:
    """The id, if it is usable."""
    if not is_usable(name):
        fault = f"is unprintable or longer than {limits.ID_BYTES} bytes" if name else "is missing"
        raise InvalidInputError(f"the {what} {fault}")
    return name
