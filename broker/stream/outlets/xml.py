"""Building XML in which text from packets and users stays text."""

import re

from lxml import etree

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add(
    parent: etree._Element, tag: str, text: object = None, /, **attributes: object
) -> etree._Element:
    """Append an element, and return it."""
    child = etree.SubElement(parent, tag, {key: _clean(value) for key, value in attributes.items()})
    if text is not None:
        child.text = _clean(text)
    return child


def serialise(root: etree._Element) -> bytes:
    """A whole document."""
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8")


def _clean(value: object) -> str:
    return NOT_XML.sub("\ufffd", str(value))
