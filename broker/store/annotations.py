"""Annotations: for each object, the latest values under each annotator's name."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, Double, Row, Select, Table, Text, delete, select

from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import Key, metadata, names
from schemas.annotations import Annotation
from schemas.times import now_mjd

Annotated = dict[str, dict[str, Any]]
"""One object's, by name: each has its `version` and `values`."""

annotations = Table(
    "annotations",
    metadata,
    Column("object_id", Key, primary_key=True),
    Column("name", Key, primary_key=True, index=True),
    Column("version", Text),
    Column("content", Text, nullable=False),  # the values, as JSON
    Column("author", Text, nullable=False),
    Column("updated_mjd", Double, nullable=False),
)

# Every field that annotations have had, so that listing them reads no annotation.
annotation_fields = Table(
    "annotation_fields",
    metadata,
    Column("name", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    Column("author", Text, nullable=False),
)

_ANY_FIELD = Prepared(lambda _: select(annotation_fields.c.name).limit(1))


def rows(connection: Connection, object_ids: Collection[str]) -> dict[str, dict[str, Row[Any]]]:
    """By object and name. Of objects that have merged, the later annotation stands."""
    query = select(annotations, names.c.object_id.label("present"))
    query = query.join(names, names.c.name == annotations.c.object_id)
    query = query.where(bulk.among(connection, names.c.object_id, object_ids))
    found = defaultdict[str, dict[str, Row[Any]]](dict)
    for row in connection.execute(query.order_by(annotations.c.updated_mjd)):
        found[row.present][row.name] = row
    return found


def of(connection: Connection, object_ids: Collection[str]) -> dict[str, Annotated]:
    """Those of the objects that have any."""
    if _ANY_FIELD.scalar(connection) is None:
        return {}
    return {
        object_id: {
            name: {"version": row.version, "values": msgspec.json.decode(row.content)}
            for name, row in sorted(some.items())
        }
        for object_id, some in rows(connection, object_ids).items()
    }


def fields(connection: Connection) -> list[str]:
    """As expressions spell them."""
    query = select(*annotation_fields.c["name", "key"]).order_by(*annotation_fields.primary_key)
    return [f"{name}.{key}" for name, key in connection.execute(query)]


def authors(connection: Connection) -> dict[str, set[str]]:
    """Who has introduced a field under each name."""
    found = defaultdict[str, set[str]](set)
    for name, author in connection.execute(select(*annotation_fields.c["name", "author"])):
        found[name].add(author)
    return found


def having(name: str) -> Select[Any]:
    """A subquery of the objects that have an annotation of this name."""
    query = select(names.c.object_id).join(annotations, names.c.name == annotations.c.object_id)
    return query.where(annotations.c.name == name)


def save(connection: Connection, new: Mapping[tuple[str, str], Annotation], author: str) -> None:
    """Store annotations, given by present object id and name."""
    values: bulk.Columns = {
        "object_id": [object_id for object_id, _ in new],
        "name": [name for _, name in new],
        "version": [each.version for each in new.values()],
        "content": [msgspec.json.encode(each.values).decode() for each in new.values()],
        "author": [author] * len(new),
        "updated_mjd": [now_mjd()] * len(new),
    }
    bulk.insert(connection, annotations, values, "replace")
    keys = sorted({(name, key.lower()) for (_, name), each in new.items() for key in each.values})
    listed = {"name": [n for n, _ in keys], "key": [k for _, k in keys]}
    bulk.insert(connection, annotation_fields, {**listed, "author": [author] * len(keys)}, "ignore")


def forget(connection: Connection, name: str) -> None:
    """Delete every annotation of a name."""
    for table in (annotations, annotation_fields):
        connection.execute(delete(table).where(table.c.name == name))
