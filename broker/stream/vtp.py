"""The VOEvent Transport Protocol's framing and control messages, for either end of a link."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from lxml import etree

from broker.formats import limits

NAMESPACE = "http://www.telescope-networks.org/xml/Transport/v1.1"
LENGTH_BYTES = 4

Role = Literal["iamalive", "authenticate", "ack", "nak"]


def frame(payload: bytes) -> bytes:
    """A message as it goes on the wire."""
    return len(payload).to_bytes(LENGTH_BYTES) + payload


class Deframer:
    """Cuts a stream of bytes into messages, however it arrives."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The messages that these bytes complete.

        Raises `TooLargeError` once it meets an impossible length, after which the stream cannot
        be trusted. Messages before that point are returned first.
        """
        self._buffer += data
        payloads: list[bytes] = []
        while len(self._buffer) >= LENGTH_BYTES:
            length = int.from_bytes(self._buffer[:LENGTH_BYTES])
            if length > limits.XML_BYTES and not payloads:
                raise limits.too_large("the VTP message", limits.XML_BYTES)
            if length > min(limits.XML_BYTES, len(self._buffer) - LENGTH_BYTES):
                break
            payloads.append(bytes(self._buffer[LENGTH_BYTES : LENGTH_BYTES + length]))
            del self._buffer[: LENGTH_BYTES + length]
        return payloads


def transport(role: Role, origin: str, response: str | None = None, result: str = "") -> bytes:
    """A control message, not yet framed. `result` is the reason for a nak."""
    root = etree.Element(
        f"{{{NAMESPACE}}}Transport", {"role": role, "version": "1.0"}, {"trn": NAMESPACE}
    )
    etree.SubElement(root, "Origin").text = origin
    if response is not None:
        etree.SubElement(root, "Response").text = response
    etree.SubElement(root, "TimeStamp").text = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if result:
        etree.SubElement(etree.SubElement(root, "Meta"), "Result").text = result
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8")


@dataclass(frozen=True, slots=True)
class Envelope:
    """What the protocol needs to know of a message."""

    role: str | None
    """A control message's role; None for anything else, which ought to be a VOEvent."""
    origin: str = ""
    """A control message's Origin, or an event's IVORN; empty if it has none."""
    result: str = ""


def envelope(payload: bytes) -> Envelope:
    """Read a message. Peers use three namespaces for Transport, so none is checked."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(payload, parser)
    except etree.XMLSyntaxError:
        return Envelope(None)
    if root.tag.rpartition("}")[2] != "Transport":
        return Envelope(None, root.get("ivorn", ""))
    origin, result = root.findtext("{*}Origin", ""), root.findtext("{*}Meta/{*}Result", "")
    return Envelope(root.get("role", ""), origin.strip(), result.strip())
