"""The one way in: parse packets, keep their bytes, and hand the alerts to the pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    batch = _Batch(broker, items)
    batch.sift()
    return batch.hand_on(batch.archive(), again=again)


def take_in_each(
    broker: Broker, batches: Iterable[Sequence[Packet | Rejection]]
) -> Iterator[Receipt]:
    """`take_in` one batch after another, reading each while the last one's bytes go to disk."""
    read = (_Batch(broker, items) for items in batches)
    _ = broker.packets  # opened here, so that the two threads share one
    with ThreadPoolExecutor(1) as writer:
        following = next(read, None)
        while batch := following:
            batch.sift()
            references = writer.submit(batch.archive)
            following = next(read, None)
            yield batch.hand_on(references.result())


class _Batch:
    """Parsed packets, and the steps of intake in their order."""

    def __init__(self, broker: Broker, items: Sequence[Packet | Rejection]) -> None:
        self._broker = broker
        self._packets = [item for item in items if isinstance(item, Packet)]
        parsed = broker.reader.read(self._packets)
        self._alerts, self._holders = parsed.alerts, parsed.packet_index.tolist()
        score_artifacts(broker.home, self._alerts)
        unread = [item for item in items if isinstance(item, Rejection)]
        self._receipt = Receipt(rejections=unread + parsed.rejections)
        self._usable: list[int] = []
        self._new: list[int] = []

    def sift(self) -> None:
        """Tell new alerts from those of batches already handed on, and keep the rejections."""
        alerts, receipt = self._alerts, self._receipt
        with self._broker.database.read() as connection:
            seen = register.known(connection, [header.id for header in alerts.headers])
        seen_ids = {alert_id for alert_id, _ in seen}
        digests, kinds = alerts.sightings["digest"].tolist(), alerts.sightings["kind"].tolist()
        for i, header in enumerate(alerts.headers):
            if kinds[i] != Kind.REPORT and (reason := _misplaced(self._broker, header)):
                receipt.rejections.append(Rejection(self._packets[self._holders[i]], reason))
                continue
            self._usable.append(i)
            repeated = (header.id, digests[i]) in seen
            if not repeated:
                self._new.append(i)
                # Another broker's copy may hold more or less, but it is the same alert.
                repeated = header.format in SURVEY_FORMATS and header.id in seen_ids
                header.is_copy = repeated
            (receipt.duplicates if repeated else receipt.accepted).append(header.id)
            seen.add((header.id, digests[i]))
            seen_ids.add(header.id)
        rejects.keep(self._broker, receipt.rejections)

    def archive(self) -> list[str]:
        """Keep the packets that hold new alerts, and return a reference for each such alert."""
        holders = [self._holders[i] for i in self._new]
        wanted = {holder: self._packets[holder].data for holder in holders}
        kept = self._broker.packets.append([*wanted.values()]) if wanted else []
        references = dict(zip(wanted, kept, strict=True))
        return [references[holder] for holder in holders]

    def hand_on(self, references: Sequence[str], *, again: bool = False) -> Receipt:
        """Publish the new alerts, and register them."""
        alerts, new, receipt = self._alerts, self._new, self._receipt
        fresh = alerts if len(new) == len(alerts) else alerts.take(np.array(new, int))
        passed = alerts.take(np.array(self._usable, int)) if again else fresh
        publish_alerts(self._broker.log, _actionable(passed))

        # Last, because an alert in the register is one that need never be sent again.
        if self._usable:
            amounts = {"accepted": len(receipt.accepted), "duplicates": len(receipt.duplicates)}
            with self._broker.database.write() as connection:
                register.add(connection, fresh, references)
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
