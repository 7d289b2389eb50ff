"""The one way in: parse packets, keep their bytes, and hand the alerts to the pipeline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from broker.objects.history import SURVEY_FORMATS
from broker.pipeline import originals, rejects, sky_maps
from broker.pipeline.artifacts import score_artifacts
from broker.pipeline.broker import Broker
from broker.pipeline.topics import publish_alerts
from broker.store import alerts as register
from broker.store import health, histories
from broker.store.handles import Row
from broker.stream.sources.batch import BATCH_PACKETS, next_batch
from schemas.alerts import AlertBatch, Header, Kind, Packet, Rejection, acts
from schemas.errors import NotFoundError
from schemas.records import Tally

FIRST_BATCH_PACKETS = 100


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


def take_in(
    broker: Broker,
    items: Sequence[Packet | Rejection],
    *,
    again: bool = False,
    repair: bool = True,
    vet: Callable[[Receipt], None] = lambda _: None,
) -> Receipt:
    """Return once all is durable. After a crash midway, the same call finishes the job.

    With `again`, alerts that are already stored go through the later stages once more. With
    `repair`, a duplicate stands in for a first copy whose packet, or way to an object, was lost.
    `vet` sees the receipt before anything is stored, and may raise.
    """
    batch = _Batch(broker, items, {}, repair=repair)
    vet(batch.receipt)
    return batch.store(again=again)


def take_in_batches(broker: Broker, items: Iterator[Packet | Rejection]) -> Iterator[Receipt]:
    """`take_in` one batch after another, while a thread stores the one before."""
    _ = broker.packets, broker.log, broker.database  # opened here, so that the threads share them
    with ThreadPoolExecutor(1) as writer:
        last, writing, most = None, Future[Receipt](), FIRST_BATCH_PACKETS
        while some := next_batch(islice(items, most)):
            batch = _Batch(broker, some, last.kept if last else {}, repair=True)
            # Memory goes with the alerts, of which a packet may hold many.
            most = max(BATCH_PACKETS * len(some) // max(len(batch.alerts), len(some)), 1)
            del some  # or their bytes would stay while the next are read
            stored = writing.result() if last else None
            last, writing = batch, writer.submit(batch.store)
            if stored:
                yield stored
        if last:
            yield writing.result()


class _Batch:
    """Packets that are parsed and sifted, and not yet stored.

    `under_way` is what an earlier batch, which has not been stored yet, has `kept`.
    """

    def __init__(
        self,
        broker: Broker,
        items: Sequence[Packet | Rejection],
        under_way: Mapping[register.Identity, Header],
        *,
        repair: bool,
    ) -> None:
        packets = [item for item in items if isinstance(item, Packet)]
        parsed = broker.reader.read(packets)
        alerts, holders = parsed.alerts, parsed.packet_index.tolist()
        score_artifacts(broker.home, alerts)
        unread = [item for item in items if isinstance(item, Rejection)]
        receipt = Receipt(rejections=unread + parsed.rejections)

        with broker.database.read() as connection:
            stored = register.known(connection, [header.id for header in alerts.headers])
            missing = histories.missing(connection, [*stored.values()]) if repair and stored else []
        first_copies = _FirstCopies(broker, verify=repair)
        unlinked = {(row.id, row.digest) for row in missing}
        seen_ids = {alert_id for alert_id, _ in (*stored, *under_way)}
        self.kept: dict[register.Identity, Header] = {}
        new, better, usable, due = (list[int]() for _ in range(4))
        digests, kinds = alerts.records["digest"].tolist(), alerts.records["kind"].tolist()
        for i, header in enumerate(alerts.headers):
            if kinds[i] != Kind.REPORT and (reason := _misplaced(broker, header)):
                receipt.rejections.append(Rejection(packets[holders[i]], reason))
                continue
            usable.append(i)
            identity, header.sender = (header.id, digests[i]), packets[holders[i]].sender
            first = self.kept.get(identity) or under_way.get(identity) or stored.get(identity)
            # Another broker's copy may hold more or less, but it is the same alert.
            header.is_copy = not first and header.format in SURVEY_FORMATS and header.id in seen_ids
            (receipt.duplicates if first or header.is_copy else receipt.accepted).append(header.id)
            seen_ids.add(header.id)
            if not first or identity in unlinked or (first.sender and not header.sender):
                due.append(i)
            if not first or first_copies.yields_to(first, header):
                (better if first else new).append(i)
                self.kept[identity] = header
            elif header.sender:
                header.sender = first.sender

        self._broker, self.receipt, self.alerts = broker, receipt, alerts
        self._new, self._better, self._usable, self._due = (
            np.array(which, int) for which in (new, better, usable, due)
        )
        self._holders = [holders[i] for i in new + better]
        self._unkept = {holder: packets[holder].data for holder in self._holders}

    def _archive(self) -> list[str]:
        """Keep the packets of new alerts and better copies, and return a reference for each."""
        wanted, self._unkept = self._unkept, {}
        headers = [self.alerts.headers[i] for i in (*self._new.tolist(), *self._better.tolist())]
        sky_maps.keep_embedded(
            self._broker, zip(headers, map(wanted.__getitem__, self._holders), strict=True)
        )
        kept = self._broker.packets.append([*wanted.values()]) if wanted else []
        references = dict(zip(wanted, kept, strict=True))
        return [references[holder] for holder in self._holders]

    def store(self, *, again: bool = False) -> Receipt:
        """Keep the packets and the rejections, publish the new alerts, and register them."""
        broker, receipt, alerts, size = self._broker, self.receipt, self.alerts, len(self._new)
        references = self._archive()
        rejects.keep(broker, receipt.rejections)
        due = self._usable if again else self._due
        # The audit follows up each new row of the register, and needs only its packet for that.
        audited = np.array_equal(due, self._new) and broker.settings.keep_packets_days is None
        publish_alerts(broker.log, _actionable(alerts.take(due)), redoable=audited)

        # Last, because an alert in the register is one that need never be sent again.
        if len(self._usable):
            amounts = {"accepted": len(receipt.accepted), "duplicates": len(receipt.duplicates)}
            with broker.database.write() as connection:
                register.add(connection, alerts.take(self._new), references[:size])
                if len(self._better):
                    register.replace_packets(
                        connection, alerts.take(self._better), references[size:]
                    )
                health.count(connection, amounts)
        return receipt


class _FirstCopies:
    """Compares duplicates with the copies that came first, reading each stored packet once."""

    def __init__(self, broker: Broker, *, verify: bool) -> None:
        self._broker, self._verify = broker, verify
        self._read: dict[str, dict[str, int] | None] = {}

    def yields_to(self, first: Header | Row[Any], copy: Header) -> bool:
        """Whether the duplicate's packet should take the place of the first copy's."""
        if copy.sender not in (None, first.sender):
            return False
        if first.sender and not copy.sender:
            return True  # even without cutouts, or the token could still withdraw the alert
        held = first.cutout_bytes
        if not isinstance(first, Header) and (self._verify or (held is None and copy.cutout_bytes)):
            if first.packet not in self._read:
                self._read[first.packet] = self._cutout_bytes(first)
            if (sizes := self._read[first.packet]) is None:
                return True
            held = sizes.get(copy.id, held)
        return copy.cutout_bytes > (held or 0)

    def _cutout_bytes(self, row: Row[Any]) -> dict[str, int] | None:
        """By alert id, where the register does not say; None if the packet is gone."""
        try:
            data = originals.read(self._broker, row)
        except NotFoundError:
            return None
        if row.cutout_bytes is not None:
            return {}
        headers = self._broker.reader.read([Packet(data, row.id)]).alerts.headers
        return {header.id: header.cutout_bytes for header in headers}


def _misplaced(broker: Broker, header: Header) -> str | None:
    simulated = bool(header.details and header.details.get("simulated"))
    if simulated == broker.settings.simulated:
        return None
    if simulated:
        return "the alert is simulated, and this home is for real ones"
    return "this home holds a simulated night; give real alerts a home of their own"


def _actionable(alerts: AlertBatch) -> AlertBatch:
    kinds = alerts.records["kind"].tolist()
    which = np.flatnonzero(
        [acts(h.role, kind) for h, kind in zip(alerts.headers, kinds, strict=True)]
    )
    return alerts.take(which)
