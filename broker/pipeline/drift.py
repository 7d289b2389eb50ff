"""Whether the stream still looks like what the model was trained on."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select

from broker.pipeline.broker import Broker
from broker.store.tables import objects
from schemas.alerts import Kind

RECENT = 2000
FEWEST = 50
STRANGE = 0.95
"""An anomaly score is a quantile of the training curves, so 5% of those exceed this."""
DRIFTED_SHARE = 0.2


def drift(broker: Broker) -> dict[str, float]:
    """For each survey, the share of its latest objects that are strange to the model."""
    query = select(objects.c.survey, objects.c.anomaly, objects.c.kind)
    with broker.database.read() as connection:
        rows = connection.execute(query.order_by(objects.c.last_mjd.desc()).limit(RECENT)).all()
    strange = defaultdict(list)
    for row in rows:
        if row.kind == Kind.OPTICAL and row.anomaly is not None:
            strange[row.survey].append(row.anomaly > STRANGE)
    return {
        name: sum(flags) / len(flags) for name, flags in strange.items() if len(flags) >= FEWEST
    }


def drift_notes(broker: Broker) -> Iterator[str]:
    """A remark for each survey that has drifted."""
    for survey, share in drift(broker).items():
        if share >= DRIFTED_SHARE:
            yield (
                f"{survey} has drifted from the training data: {share:.0%} of its latest objects "
                f"are unlike it, where {1 - STRANGE:.0%} are expected; see 'tocsin adapt'"
            )
