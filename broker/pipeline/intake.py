"""The one way in: parse packets, keep their bytes, and hand the alerts to the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from broker.objects.dossier import SURVEY_FORMATS
from broker.pipeline import rejects
from broker.pipeline.artifacts import score_artifacts
from broker.pipeline.broker import Broker
from broker.pipeline.topics import publish_alerts
from broker.store import alerts as register
from broker.store import health
from schemas.alerts import AlertBatch, Header, Kind, Packet, Rejection, acts
from schemas.records import Tally


@dataclass(slots=True)
class Receipt:
    """What became of some packets. A packet may hold many alerts."""

    accepted: list[str] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)
    """Alert ids, as are `accepted`."""
    rejections: list[Rejection] = field(default_factory=list)

    def added_to(self, tally: Tally) -> Tally:
        """A tally with these counted too."""
        counts = [len(self.accepted), len(self.duplicates), len(self.rejections)]
        return Tally(
            received=tally.received + sum(counts),
            accepted=tally.accepted + counts[0],
            duplicates=tally.duplicates + counts[1],
            rejected=tally.rejected + counts[2],
        )


def take_in(broker: Broker, items: Sequence[Packet | Rejection], *, again: bool = False) -> Receipt:
    """Return once all is durable. After a crash midway, the same call finishes the job.

    With `again`, alerts that are already stored go through the later stages once more.
    """
    packets = [item for item in items if isinstance(item, Packet)]
    parsed = broker.reader.read(packets)
    alerts, holders = parsed.alerts, parsed.packet_index.tolist()
    score_artifacts(broker.home, alerts)
    receipt = Receipt(rejections=[i for i in items if isinstance(i, Rejection)] + parsed.rejections)

    with broker.database.read() as connection:
        seen = register.known(connection, [header.id for header in alerts.headers])
    seen_ids = {alert_id for alert_id, _ in seen}
    new, usable = [], []
    digests, kinds = alerts.sightings["digest"].tolist(), alerts.sightings["kind"].tolist()
    for i, header in enumerate(alerts.headers):
        if kinds[i] != Kind.REPORT and (reason := _misplaced(broker, header)):
            receipt.rejections.append(Rejection(packets[holders[i]], reason))
            continue
        usable.append(i)
        repeated = (header.id, digests[i]) in seen
        if not repeated:
            new.append(i)
        # Another broker's copy of a survey's alert may hold more or less, but it is the same alert.
        header.is_copy = not repeated and header.format in SURVEY_FORMATS and header.id in seen_ids
        repeated |= header.is_copy
        (receipt.duplicates if repeated else receipt.accepted).append(header.id)
        seen.add((header.id, digests[i]))
        seen_ids.add(header.id)

    rejects.keep(broker, receipt.rejections)
    wanted = list(dict.fromkeys(holders[i] for i in new))
    kept = broker.packets.append([packets[i].data for i in wanted]) if wanted else []
    references = dict(zip(wanted, kept, strict=True))
    fresh = alerts if len(new) == len(alerts) else alerts.take(np.array(new, int))
    publish_alerts(broker.log, _actionable(alerts.take(np.array(usable, int)) if again else fresh))

    # Last, because an alert in the register is one that need never be sent again.
    if usable:
        with broker.database.write() as connection:
            register.add(connection, fresh, [references[holders[i]] for i in new])
            amounts = {"accepted": len(receipt.accepted), "duplicates": len(receipt.duplicates)}
            health.count(connection, amounts)
    return receipt


def _misplaced(broker: Broker, header: Header) -> str | None:
    simulated = bool(header.details and header.details.get("simulated"))
    if simulated == broker.settings.simulated:
        return None
    if simulated:
        return "the alert is simulated, and this home is for real ones"
    return "this home holds a simulated night; give real alerts a home of their own"


def _actionable(alerts: AlertBatch) -> AlertBatch:
    kinds = alerts.sightings["kind"].tolist()
    which = np.flatnonzero(
        [acts(h.role, kind) for h, kind in zip(alerts.headers, kinds, strict=True)]
    )
    return alerts if len(which) == len(alerts) else alerts.take(which)
