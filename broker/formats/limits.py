"""The most that a reader will take. Each limit is well above what any publisher sends."""

from schemas.errors import TooLargeError

MIB = 1 << 20

PACKET_BYTES = 128 * MIB
"""One packet, before and after decompression. A ZTF alert is 70 KB; a container holds many."""
XML_BYTES = 2 * MIB
"""One VOEvent. The largest broadcast are under 100 KB."""
JSON_BYTES = 32 * MIB
"""One JSON notice. A gravitational-wave notice with its sky map is 1 to 5 MB."""
JSON_VALUES = 500_000
"""Values in one JSON notice, which has a few hundred."""
SCHEMA_BYTES = 2 * MIB
"""One Avro schema. Rubin's is 41 KB."""
SCHEMA_FIELDS = 20_000
"""Fields of an Avro schema, with named types written out. Rubin's has under 700."""
DEPTH = 32
"""Nesting of JSON values or Avro types."""
XML_DEPTH = 256
"""libxml2's own limit, which it enforces."""
POINTS_PER_ALERT = 100_000
"""A year of a Rubin deep field is a few thousand."""
POINTS_PER_OBJECT = 250_000
"""In one light curve, from all its alerts. Ten years of a deep field are about 50,000."""
POINTS_PER_PACKET = 2_000_000
ALERTS_PER_PACKET = 200_000
NOTICES_PER_PACKET = 1_000
"""Alerts in one packet of any format but a survey's."""
CITATIONS_PER_ALERT = 1_000
ID_BYTES = 512
"""An id, name or citation, in UTF-8."""
ARCHIVE_EXPANSION = 1_000
"""Bytes unpacked per byte of a tar archive, past `PACKET_BYTES`. Real archives reach 100."""


def too_large(what: str, limit_bytes: int) -> TooLargeError:
    """The error for something beyond a limit on size."""
    return TooLargeError(f"{what} is larger than the limit of {limit_bytes // MIB} MiB")


def too_deep(what: str, levels: int = DEPTH) -> TooLargeError:
    """The error for nesting beyond a limit."""
    return TooLargeError(f"{what} is nested deeper than the limit of {levels} levels")
