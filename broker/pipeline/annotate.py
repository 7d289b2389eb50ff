"""Archival context for objects."""

import numpy as np

from broker.objects.current import Current
from broker.pipeline.broker import Broker
from schemas.arrays import Records


def annotate(
    broker: Broker, object_ids: list[str], objects: Current, at_mjd: float = np.inf
) -> tuple[str, Records]:
    """The version of the archives, and one `CONTEXT` for each object as of `at_mjd`."""
    archives = broker.archives
    elliptical = np.array(objects.reported("host_elliptical"), float)
    return archives.version, archives.annotate(
        objects.leads, objects.curves, host_elliptical=elliptical, types_until_mjd=at_mjd
    )
