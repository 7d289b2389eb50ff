"""New context for stored objects, when the archives or a trigger have changed and they have not."""

from collections.abc import Collection
from itertools import compress

import numpy as np
from sqlalchemy import bindparam, select, update

from broker.objects.current import current
from broker.pipeline.annotate import Errands, annotate, context_version, questions
from broker.pipeline.broker import Broker
from broker.pipeline.coincidence import LONGEST_WINDOW_DAYS
from broker.pipeline.topics import publish_objects
from broker.store import bulk, dossiers, tables
from broker.store.context import replace_context, sweeps, triggers
from broker.store.database import retrying
from schemas.alerts import Kind
from schemas.times import SECONDS_PER_DAY, now_mjd

BATCH = 1000
SETTLING_DAYS = 2 / SECONDS_PER_DAY
"""Long enough for a batch that began before a change to have been written."""
SWEEP = "context"


def reannotate(broker: Broker, object_ids: Collection[str]) -> int:
    """Look objects up again, have those whose context differs classified, and count them."""
    changed = retrying(lambda: _reannotate(broker, object_ids))
    publish_objects(broker.log, changed)
    return len(changed)


def _reannotate(broker: Broker, object_ids: Collection[str]) -> list[str]:
    with broker.database.read() as connection:
        stored = dossiers.load(connection, object_ids)
    if not stored.ids:
        return []
    objects = current(stored.dossiers)
    version, context = annotate(broker, stored.ids, objects)
    differs = np.flatnonzero(
        [new.tobytes() != old.tobytes() for new, old in zip(context, stored.context, strict=True)]
    )
    changed = [stored.ids[i] for i in differs]
    asks = Errands({}, questions(broker.settings.context, stored.ids, objects))
    with broker.database.write() as connection:
        dossiers.lock(connection, stored)
        asks.save(connection)
        if changed:
            replace_context(connection, changed, context[differs], version)
            dossiers.note_changes(connection, changed, [()] * len(changed))
    return changed


def _next_ids(broker: Broker, after: str) -> list[str]:
    """The next objects whose context was written under other catalogues or settings."""
    object_id, version = tables.dossiers.c["object_id", "context_version"]
    query = select(object_id).where(object_id > after, version != context_version(broker))
    with broker.database.read() as connection:
        return list(connection.scalars(query.order_by(object_id).limit(BATCH)))


def reannotate_all(broker: Broker) -> int:
    """Look every outdated object up again, and count those whose context changed."""
    changed, object_ids = 0, [""]
    while object_ids := _next_ids(broker, object_ids[-1]):
        changed += reannotate(broker, object_ids)
    return changed


def sweep(broker: Broker) -> bool:
    """A chore: take stored objects through changed catalogues or settings, a batch at a time."""
    version = context_version(broker)
    with broker.database.read() as connection:
        state = connection.execute(select(sweeps).where(sweeps.c.name == SWEEP)).first()
    after: str | None = ""
    # A change is only noted at first, so that batches which began before it can finish.
    under_way = state is not None and state.version == version
    if state and under_way:
        if state.after is None:
            return False
        object_ids = _next_ids(broker, state.after)
        reannotate(broker, object_ids)
        after = object_ids[-1] if object_ids else None
    with broker.database.write() as connection:
        row: bulk.Columns = {"name": [SWEEP], "version": [version], "after": [after]}
        bulk.insert(connection, sweeps, row, "replace")
    return under_way and after is not None


def revisit_triggers(broker: Broker, *, at_once: bool = False) -> bool:
    """A chore: look again at the objects first seen in the window of a trigger that changed."""
    objects = tables.objects
    query = select(*triggers.c["object_id", "mjd", "changed_mjd"]).order_by(triggers.c.mjd)
    settled_mjd = now_mjd() - (0 if at_once else SETTLING_DAYS)
    query = query.where(triggers.c.changed_mjd <= settled_mjd)
    with broker.database.read() as connection:
        if not (changed := connection.execute(query).all()):
            return False
        # Objects that the classifier has yet to reach have no row in `objects`.
        object_ids = set(connection.scalars(select(tables.changes.c.object_id)))
        times = np.array([row.mjd for row in changed])
        recent = select(*objects.c["id", "first_mjd"]).where(
            objects.c.last_mjd >= changed[0].mjd - 1,
            objects.c.first_mjd.between(changed[0].mjd - 1, changed[-1].mjd + LONGEST_WINDOW_DAYS),
            objects.c.kind == Kind.OPTICAL.value,
        )
        ids, first_mjd = bulk.columns_of(connection, recent)
    latest_before = times[np.searchsorted(times - 1, first_mjd, "right") - 1]
    object_ids.update(compress(ids, first_mjd - latest_before <= LONGEST_WINDOW_DAYS))
    ordered = sorted(object_ids)
    for start in range(0, len(ordered), BATCH):
        reannotate(broker, ordered[start : start + BATCH])
    unchanged = (triggers.c.object_id == bindparam("id")) & (
        triggers.c.changed_mjd == bindparam("at")
    )
    with broker.database.write() as connection:
        done = [{"id": row.object_id, "at": row.changed_mjd} for row in changed]
        connection.execute(update(triggers).where(unchanged).values(changed_mjd=None), done)
    return False  # triggers that came meanwhile wait a turn, and are then taken together
