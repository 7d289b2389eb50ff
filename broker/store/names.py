"""Every name by which an object is known, former ids included."""

import re
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, or_, select

from broker.store.prepared import Prepared
from broker.store.tables import alerts, names
from schemas.errors import NotFoundError

LAST_CODE_POINT = "\U0010ffff"

_OBJECTS_OF = Prepared(lambda among: select(names).where(among(names.c.name)))
_BY_NAME = select(names.c.object_id).where(names.c.name == bindparam("name"))
_BY_ALERT = (
    select(names.c.object_id)
    .join(alerts, alerts.c.source_id == names.c.name)
    .where(alerts.c.id == bindparam("name"))
    .limit(1)
)


def objects_of(connection: Connection, wanted: Collection[str]) -> dict[str, str]:
    """The present object id of each name that has one."""
    return dict(_OBJECTS_OF.rows(connection, wanted))


def aliases(object_id: str) -> Select[Any]:
    """A subquery of an object's names, to find rows stored under any of them."""
    return select(names.c.name).where(names.c.object_id == object_id)


def of_object(connection: Connection, object_id: str) -> list[str]:
    """An object's names, in order."""
    return sorted(connection.scalars(aliases(object_id)))


def _starts_with(text: str) -> ColumnElement[bool]:
    return (names.c.name >= text) & (names.c.name < text + LAST_CODE_POINT)


def _spellings(connection: Connection, text: str) -> list[str]:
    """The text in each letter case in which it begins a name.

    Walking the index a letter at a time spares every new object an entry in a second index.
    """
    found = [""]
    for character in text:
        cases = sorted({character, character.lower(), character.upper()})
        found = [start + case for start in found for case in cases]
        if len(cases) > 1:
            first = select(names.c.name).limit(1)
            found = [each for each in found if connection.scalar(first.where(_starts_with(each)))]
    return found


def _short_name(text: str, rest: str = "") -> ColumnElement[bool]:
    """An IVORN in which this follows the '#'. `rest` is a pattern for what may come after."""
    escaped = re.sub(r"[/%_]", r"/\g<0>", text.lower())
    return _starts_with("ivo://") & func.lower(names.c.name).like(f"%#{escaped}{rest}", "/")


def beginning(connection: Connection, text: str) -> Select[Any]:
    """A subquery of the objects with a name or short name that begins so, in any letter case."""
    starts = map(_starts_with, _spellings(connection, text))
    return select(names.c.object_id).where(or_(_short_name(text, "%"), *starts))


def resolve(connection: Connection, name: str) -> str:
    """The id of the object that has this name, or an alert with this id.

    Letter case and an IVORN's authority may be left out where only one object could be meant.
    """
    if name.isprintable():
        for query in (_BY_NAME, _BY_ALERT):
            if object_id := connection.scalar(query, {"name": name}):
                return str(object_id)
        if connection.scalar(select(alerts.c.seq).where(alerts.c.id == name).limit(1)):
            raise NotFoundError(
                f"the alert {name!r} has no object: it is a test, a utility packet or a notice "
                "about no source, or it is still on its way through the pipeline",
                "id",
            )
        alike = or_(_short_name(name), names.c.name.in_(_spellings(connection, name)))
        meant = connection.scalars(select(names.c.object_id).where(alike).distinct().limit(2)).all()
        if len(meant) == 1:
            return str(meant[0])
        if meant:
            raise NotFoundError(f"{name!r} could be {' or '.join(sorted(meant))}; say which", "id")
    raise NotFoundError(f"no object or alert is called {name!r}", "id")
