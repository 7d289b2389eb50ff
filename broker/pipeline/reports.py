"""Follow-up results. They enter as alerts, so they are as durable and order-free as the rest."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from broker.formats.report import FORMAT
from broker.pipeline.broker import Broker
from broker.pipeline.intake import take_in
from broker.pipeline.objects import load_one
from schemas.alerts import Header, Origin, Packet
from schemas.errors import InvalidInputError, NotFoundError
from schemas.reports import Measurement, Report
from schemas.times import now_mjd

CLOCK_SLACK_DAYS = 1.0


def standing(broker: Broker, name: str) -> list[Header]:
    """An object's reports that have not been withdrawn, oldest first."""
    return [
        header for header in load_one(broker, name).current.notices[0] if header.format == FORMAT
    ]


def submit(
    broker: Broker,
    name: str,
    author: str,
    *,
    photometry: Sequence[Measurement] = (),
    details: dict[str, Any] | None = None,
) -> str:
    """Report on an object and return the report's id. Repeating its latest report adds nothing."""
    now = now_mjd()
    if any(point.mjd > now + CLOCK_SLACK_DAYS for point in photometry):
        raise InvalidInputError("the time of a measurement lies in the future", "mjd")
    found = load_one(broker, name)
    content = msgspec.json.encode((author, [vars(point) for point in photometry], details))
    stem = f"report-{hashlib.sha256(content).hexdigest()[:10]}"
    for latest in found.current.notices[0][-1:]:
        if latest.id.startswith(stem):
            return latest.id

    curve = found.current.curves[0]
    detections = curve[(curve["origin"] != Origin.FORCED) & np.isfinite(curve["mag"])]
    report = Report(
        id=f"{stem}{secrets.token_hex(4)}",
        object_id=found.ids[0],
        issued_mjd=now,
        author=author,
        photometry=list(photometry),
        sign=0 if len(detections) and not detections["sign"].any() else 1,
        details=details or {},
    )
    return _send(broker, report)


def withdraw(broker: Broker, name: str, report_id: str, author: str) -> None:
    """Take a report out of its object's evidence. Both it and the withdrawal stay on record."""
    if report_id not in {header.id for header in standing(broker, name)}:
        raise NotFoundError(f"{name!r} has no standing report {report_id!r}", "report_id")
    withdrawal = Report(
        id=f"{report_id}-withdrawn",
        object_id=report_id,
        issued_mjd=now_mjd(),
        author=author,
        withdraws=report_id,
    )
    _send(broker, withdrawal)


def _send(broker: Broker, report: Report) -> str:
    receipt = take_in(
        broker, [Packet(report.model_dump_json().encode(), f"report by {report.author}")]
    )
    for rejection in receipt.rejections:
        raise InvalidInputError(rejection.reason)
    return report.id
