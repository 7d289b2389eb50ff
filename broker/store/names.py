"""Every name by which an object is known, former ids included."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select

from broker.store.bulk import among
from broker.store.tables import alerts, names
from schemas.errors import NotFoundError

_BY_NAME = select(names.c.object_id).where(names.c.name == bindparam("name"))
_BY_ALERT = (
    select(names.c.object_id)
    .join(alerts, alerts.c.source_id == names.c.name)
    .where(alerts.c.id == bindparam("name"))
    .limit(1)
)


def objects_of(connection: Connection, wanted: Collection[str]) -> dict[str, str]:
    """The present object id of each name that has one."""
    query = select(names.c.name, names.c.object_id).where(among(connection, names.c.name, wanted))
    return dict(connection.execute(query).all())


def aliases(object_id: str) -> Select[Any]:
    """A subquery of an object's names, to find rows stored under any of them."""
    return select(names.c.name).where(names.c.object_id == object_id)


def resolve(connection: Connection, name: str) -> str:
    """The id of the object that has this name, or an alert with this id."""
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
    raise NotFoundError(f"no object or alert is called {name!r}", "id")
