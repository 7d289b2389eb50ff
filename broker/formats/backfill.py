"""A ZTF object's older history, in the packet that the backfill chore writes for it."""

from math import nan

import msgspec

from broker.formats.draft import Draft, Point
from broker.formats.notices import Notice
from schemas.alerts import Citation, Kind, Origin
from schemas.backfill import History
from schemas.errors import InvalidInputError


def read(notice: Notice) -> list[Draft]:
    """The alert in such a packet. It has no position, and joins the object that it cites."""
    try:
        history = msgspec.convert(notice, History)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"the backfill packet is invalid: {error}") from error
    draft = Draft(f"backfill-{history.service}-{history.object_id}", "backfill", "ztf")
    draft.kind, draft.citations = Kind.REPORT, [Citation("followup", history.object_id)]
    draft.mjd = draft.issued_mjd = history.issued_mjd
    for old in history.points:
        stated = (old.mag, old.mag_err, old.limit_mag, old.ref_mag)
        mag, mag_err, limit, reference = (nan if value is None else value for value in stated)
        draft.measure(
            Point(old.mjd, old.band, mag, mag_err, limit, Origin.HISTORY, old.sign, reference)
        )
    draft.details = {"backfill_from": history.service, "photometry_points": len(draft.points)}
    return [draft]
