"""One asset's night, planned from the queue."""

from datetime import date, datetime, time

import numpy as np

from broker.followup.night import MINUTES_PER_DAY, night_of, sky_over, tonight
from broker.followup.schedule import Wish, schedule
from broker.pipeline.broker import Broker
from broker.pipeline.followup.entries import to_the_second
from broker.pipeline.followup.ledger import holders
from broker.pipeline.followup.pins import pinned_entries
from broker.pipeline.followup.queue import ask, old_home_mjd, queue
from broker.pipeline.followup.ranking import rank
from schemas.followup import Entry, Plan, PlanQuery, QueueQuery, Visit
from schemas.sky import unit_vectors
from schemas.spreadsheet import to_csv
from schemas.times import from_mjd, now_mjd, to_mjd

SPARE = 4
"""Entries weighed for each visit that the budget could hold: many will want the same hours."""
CSV_COLUMNS = (
    *("start", "end", "object_id", "ra", "dec", "observation", "band", "exposure_s", "airmass"),
    *("predicted_mag", "limit_mag", "expected_bits", "priority", "pinned", "class_id", "reason"),
)


def _evening(night: date) -> int:
    return round(to_mjd(datetime.combine(night, time())))


def plan(broker: Broker, query: PlanQuery) -> Plan:
    """Fill the budget with visits, one to an object, that nobody else has claimed."""
    asset, now, remarks = broker.settings.followup.asset(query.asset), now_mjd(), []
    wanted = QueueQuery(programme=query.programme, asset=query.asset, tonight=True, limit=1)
    evening = _evening(query.night) if query.night else tonight(asset, now)
    old = query.night is None and old_home_mjd(broker, query.programme) is not None
    if old and (head := queue(broker, wanted).data):
        evening = _evening(head[0].night)
        remarks.append("This home holds only old alerts, so the plan is for a night of their time.")
    night = night_of(asset, evening)
    dark = night.mjd if len(night.mjd) else None
    dusk, dawn = night.sky.mjd[[0, 0]] if dark is None else dark[[0, -1]]
    past = dawn <= now
    at = dusk if past else max(dusk, now)
    asking = ask(broker, wanted, at, at if past else None)
    with broker.database.read() as connection:
        claimed = holders(connection, asking.clock_mjd)
    # What is claimed for this very asset and night belongs in its plan.
    this = (query.asset.lower(), from_mjd(evening).date())
    held = {key for key, c in claimed.items() if (c.entry.asset, c.entry.night) != this}

    budget = query.budget_min or asset.budget_min
    entries: list[Entry] = []
    if dark is None:
        remarks.append("The Sun or the Moon leaves this asset no time on that night.")
    else:
        pinned = [e for e in pinned_entries(asking)[0] if (e.object_id, e.observation) not in held]
        shortest = asset.minutes(np.array(asset.instrument.min_exposure_s))
        room = SPARE * int(min(budget, MINUTES_PER_DAY) / np.ceil(shortest) + 1)
        ranked = rank(asking, room, held | {(e.object_id, e.observation) for e in pinned})
        entries = pinned + sorted(ranked, key=lambda e: (e.object_id, e.observation) not in claimed)
    wishes = [
        Wish(
            unit_vectors(np.array(entry.ra), np.array(entry.dec)),
            entry.predicted_mag,
            to_mjd(entry.window_start),
            to_mjd(entry.window_end),
        )
        for entry in entries
    ]
    visits, used_min = [], 0
    for booking in schedule(asset, night, wishes, budget):
        zenith_sine = night.sky.zenith @ wishes[booking.wish].direction
        middle = (booking.start_mjd + booking.end_mjd) / 2
        minutes = round((booking.end_mjd - booking.start_mjd) * MINUTES_PER_DAY)
        depth = asset.instrument.limit_mag(np.array(booking.exposure_s)) - booking.loss_mag
        placed = {
            "start": to_the_second(booking.start_mjd),
            "end": to_the_second(booking.end_mjd),
            "exposure_s": booking.exposure_s,
            "limit_mag": round(depth, 2),
            "airmass": round(1 / np.interp(middle, night.sky.mjd, zenith_sine), 3),
            "cost": minutes * asset.cost_per_min,
        }
        visits.append(Visit(**vars(entries[booking.wish]) | placed))
        used_min += minutes
    if dark is not None and not visits:
        remarks.append("No active object is worth observing and within reach on that night.")
    return Plan(
        asset=this[0],
        night=this[1],
        programme=asking.programme,
        simulated=broker.settings.simulated,
        message=" ".join(remarks) or None,
        latitude_deg=asset.site.latitude_deg,
        longitude_deg=asset.site.longitude_deg,
        max_airmass=asset.max_airmass,
        dark_start=None if dark is None else to_the_second(dusk),
        dark_end=None if dark is None else to_the_second(dawn),
        moon_illumination=round(night.sky.moon_illumination.mean(), 3),
        budget_min=budget,
        used_min=used_min,
        expected_bits=round(sum(visit.expected_bits for visit in visits), 4),
        data=visits,
    )


def as_csv(planned: Plan) -> str:
    """A line for each visit."""
    return to_csv([visit.model_dump(mode="json") for visit in planned.data], CSV_COLUMNS)


def as_chart(broker: Broker, planned: Plan) -> bytes:
    """The airmass chart, as PNG."""
    from broker.followup.charts import airmass_chart

    site = broker.settings.followup.asset(planned.asset).site
    return airmass_chart(planned, sky_over(site, _evening(planned.night)))
