"""The stored positions, by which alerts join by position."""

import numpy as np
from sqlalchemy import Connection, bindparam, select

from broker.objects.position_index import PositionIndex
from broker.store import bulk
from broker.store.prepared import Prepared
from broker.store.tables import position_index

_ALL = select(*position_index.c["spot", "reach", "source_id", "survey", "sender"])
_WITHIN = Prepared(lambda among: _ALL.where(among(position_index.c.cell)))
_OF_OTHERS = Prepared(
    lambda among: _ALL.where(
        among(position_index.c.cell), position_index.c.survey != bindparam("survey")
    )
)


def add(connection: Connection, new: PositionIndex) -> None:
    """Store positions that are not there yet."""
    columns: bulk.Columns = {
        "cell": new.cells,
        "spot": new.spots,
        "reach": new.reaches,
        "source_id": new.source_ids,
        "survey": new.surveys,
        "sender": new.senders,
    }
    bulk.insert(connection, position_index, columns, "ignore")


def near(connection: Connection, these: PositionIndex, *, wide: bool = False) -> PositionIndex:
    """The stored positions that could touch any of these; if `wide`, all around those too."""
    cells, surveys = these.cells_around(wide=wide), set(these.surveys)
    if not wide and len(surveys) == 1 and (survey := surveys.pop()):
        spots, reaches, *texts = _OF_OTHERS.columns(connection, cells, survey=survey)
    else:
        spots, reaches, *texts = _WITHIN.columns(connection, cells)
    return PositionIndex(np.array(spots, np.int64), np.array(reaches, np.int64), *texts)
