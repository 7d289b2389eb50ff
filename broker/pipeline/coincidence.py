"""Triggers as context: keeping their localisations, and placing new objects within them."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
import numpy as np

from broker.context.triggers.localisation import (
    WINDOW_DAYS,
    Localisation,
    coinciding,
    localise,
)
from broker.context.triggers.skymaps import Region
from broker.ml.loops import Loop
from broker.objects.current import Current
from broker.pipeline import recent_triggers
from broker.pipeline.broker import Broker
from broker.pipeline.sky_maps import region_of
from broker.store import bulk, triggers
from schemas.alerts import Kind, for_loops, is_detection, is_spoiled
from schemas.arrays import FloatArray, IntArray, Records

LONGEST_WINDOW_DAYS = max(WINDOW_DAYS.values())
FRESH_DAYS = 100.0
"""An object's context drops its triggers at this age; their lists of candidates keep it."""
decode_localisation = triggers.decode


def localisation_of(objects: Current, i: int) -> Localisation:
    """That of one object, which is a trigger."""
    if i not in objects.derived:
        objects.derived[i] = localise(objects.leads[i], objects.notices[i], not objects.n_alerts[i])
    return cast("Localisation", objects.derived[i])


def trigger_rows(object_ids: Sequence[str], objects: Current) -> bulk.Columns:
    """The rows of `triggers` for those of the objects that are triggers."""
    leads = objects.leads
    which = np.flatnonzero(leads["kind"] == Kind.TRIGGER).tolist()
    return {
        "object_id": [object_ids[i] for i in which],
        "mjd": np.nan_to_num(leads["mjd"][which]),
        "localisation": [msgspec.msgpack.encode(localisation_of(objects, i)) for i in which],
    }


def first_seen_mjd(objects: Current) -> FloatArray:
    """Each optical object's first detection, as its summary has it; NaN for other objects."""
    leads, curves = objects.leads, objects.curves
    first = np.fmin(
        leads["first_mjd"], _FIRST_SOUND.compiled(for_loops(curves.rows), curves.offsets)
    )
    first = np.where(np.isnan(first), leads["mjd"], first)
    return np.where((leads["kind"] == Kind.OPTICAL) & (objects.n_alerts > 0), first, np.nan)


def _first_sound_mjd(points: Records, offsets: IntArray) -> FloatArray:
    first = np.full(len(offsets) - 1, np.nan)
    for n in range(len(first)):
        for i in range(offsets[n], offsets[n + 1]):
            if is_detection(points[i]) and not is_spoiled(points[i]):
                first[n] = points[i]["mjd"]
                break
    return first


_FIRST_SOUND = Loop(_first_sound_mjd, is_detection, is_spoiled)


class Coincidences(NamedTuple):
    """Pairs of a trigger and an object that appeared within its region and its window."""

    triggers: list[tuple[str, Localisation]]
    regions: list[Region | None]
    trigger: IntArray
    """For each pair, a place in `triggers`."""
    owner: IntArray
    level: FloatArray
    delay_days: FloatArray


def coincidences(broker: Broker, objects: Current) -> Coincidences:
    """Every coincidence of these objects with a stored trigger."""
    first = first_seen_mjd(objects)
    first[objects.leads["mjd"] - first > FRESH_DAYS] = np.nan
    fresh = np.flatnonzero(np.isfinite(first))
    ra, dec = objects.leads["ra"][fresh], objects.leads["dec"][fresh]
    recent = recent_triggers.possible(broker, first[fresh], ra, dec, LONGEST_WINDOW_DAYS)
    if not recent:
        return Coincidences([], [], fresh[:0], fresh[:0], first[:0], first[:0])

    found = [where for _, where in recent]
    regions = [region_of(broker, where)[0] for where in found]
    trigger, place, level = coinciding(found, regions, first[fresh], ra, dec)
    delay = first[fresh[place]] - np.array([where.mjd for where in found], float)[trigger]
    return Coincidences(recent, regions, trigger, fresh[place], level, delay)
