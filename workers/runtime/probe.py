"""Telling a broken stage from a bad alert, by giving the stage alerts that are known to be good.

They go through the real code, model, catalogues and database, in a transaction that is rolled back.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy

from broker.pipeline.broker import Broker
from broker.store.handles import Connection
from broker.stream.log import ALERTS, ANNOTATED, Message
from schemas import wire
from schemas.alerts import AlertBatch, Packet
from schemas.errors import UnavailableError

NAME = "tocsin-probe"
NUMBER = 2**62 + 1
"""Beyond any survey's ids."""


class BrokenStageError(UnavailableError):
    """A stage fails on good alerts too, so its input is kept until `probe` passes."""

    def __init__(self, cause: Exception, probe: Callable[[], None]) -> None:
        super().__init__(
            f"the stage has stopped and keeps its input, as it fails on good alerts too: {cause!r}"
        )
        self.probe = probe


class _Nowhere:
    """Stands in for the database, the log and the packet archive, and lets nothing out."""

    partitions, is_remote = 1, False

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"
        self.published = defaultdict[str, list[bytes]](list)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        yield self._connection

    def write(self, *, durable: bool = True) -> AbstractContextManager[Connection]:
        return self.read()

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        self.published[topic] += [message.value for message in messages]

    def append(self, packets: Sequence[bytes]) -> list[str]:
        return [""] * len(packets)


def _good_packets(simulated: bool) -> list[Packet]:
    from broker.simulate.packets import Measurement, crts_packet, rubin_packet, ztf_packet

    rise = [Measurement(60_990.25 + day, "gr"[day % 2], 19.5 - day / 10) for day in range(10)]
    made = (
        ztf_packet(NUMBER, NAME, ra=1, dec=-89, history=rise, simulated=simulated),
        rubin_packet(NUMBER + 1, NUMBER + 2, ra=91, dec=-89, history=rise, simulated=simulated),
        crts_packet(NUMBER + 3, f"{NAME}-crts", ra=181, dec=-89, simulated=simulated),
    )
    return [Packet(data, NAME) for data in made]


def _rehearse(broker: Broker, stage: str) -> None:
    # Imported here, because every worker's loop needs this module and few ever probe.
    from broker.pipeline.associate import link
    from broker.pipeline.classify import classify
    from broker.pipeline.intake import take_in

    _ = broker.reader, stage == "ingest" or broker.archives  # opened once, not by each stand-in
    packets, stand_in = _good_packets(broker.settings.simulated), copy(broker)
    with broker.database.write() as connection:
        nowhere = _Nowhere(connection)
        vars(stand_in).update(database=nowhere, log=nowhere, packets=nowhere)
        for rejection in take_in(stand_in, packets).rejections:
            raise ValueError(rejection.reason)
        if stage != "ingest":
            for batch in nowhere.published[ALERTS]:
                link(stand_in, wire.decode(batch, AlertBatch))
        if stage == "classifier":
            for batch in nowhere.published[ANNOTATED]:
                classify(stand_in, wire.decode(batch, list[str]))
        connection.rollback()


def probe(broker: Broker, stage: str) -> None:
    """Raise `BrokenStageError` unless good alerts pass as far as this stage. It leaves no trace."""
    try:
        _rehearse(broker, stage)
    except UnavailableError:
        raise
    except Exception as error:
        raise BrokenStageError(error, lambda: probe(broker, stage)) from error
