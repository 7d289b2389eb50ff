"""The stored anchors, by which alerts join by position."""

import numpy as np
from sqlalchemy import Connection, select

from broker.objects.anchors import Anchors
from broker.store import bulk
from broker.store.tables import anchors


def add(connection: Connection, new: Anchors) -> None:
    """Store anchors that are not there yet."""
    columns: bulk.Columns = {
        "cell": new.cells,
        "spot": new.spots,
        "reach": new.reaches,
        "source_id": new.source_ids,
        "survey": new.surveys,
    }
    bulk.insert(connection, anchors, columns, "ignore")


def near(connection: Connection, these: Anchors) -> Anchors:
    """The stored anchors that could touch any of these."""
    cells = np.unique(these.cells_in_reach()[1]).tolist()
    query = select(*anchors.c["spot", "reach", "source_id", "survey"])
    query = query.where(bulk.among(connection, anchors.c.cell, cells))
    if len(surveys := set(these.surveys)) == 1 and (survey := surveys.pop()):
        query = query.where(anchors.c.survey != survey)
    spots, reaches, source_ids, found = bulk.columns_of(connection, query)
    return Anchors(np.array(spots, np.int64), np.array(reaches, np.int64), source_ids, found)
