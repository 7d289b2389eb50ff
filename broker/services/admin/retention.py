"""What becomes of original packets as they age: they are compressed, and dropped if so set.

Results stay, as do observers' reports and files, which are in the database.
"""

import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, cast

from broker.pipeline import sky_maps
from broker.pipeline.broker import Broker
from broker.services.admin.clock import believed_mjd
from broker.store import packet_places, rejected, retention
from broker.store.bookmarks import StoredBookmarks
from broker.store.settings import KeepRule
from broker.stream.locks import try_lock
from broker.stream.log import REJECTED
from broker.stream.segments import OPEN_S, Segment, Segments
from schemas.errors import InvalidInputError, NotFoundError
from schemas.times import SECONDS_PER_DAY, from_mjd
from schemas.tree import TREE

if TYPE_CHECKING:
    from broker.stream.kafka.archive import KafkaArchive

logger = logging.getLogger(__name__)

LOCK = "locks/archive"
"""Held while files of the archive are replaced, and while a backup copies them."""
CLOSED_DAYS = 2 * OPEN_S / SECONDS_PER_DAY
FILES_AT_ONCE, PACKETS_AT_ONCE, BYTES_AT_ONCE = 32, 5000, 128_000_000
EMPTIED = "emptied"
REVISIONS_AT_ONCE, THINNED_TO_DAYS = 5000, 30.0

Rules = Sequence[KeepRule] | None
"""Those that spare packets of some age; None while every packet of that age is kept."""


def age_packets(broker: Broker) -> bool:
    """A chore. A rejected packet leaves the list with its bytes, as it cannot be tried again."""
    now = believed_mjd(broker)  # always, so that it is known by the time a retention is set
    if (days := broker.settings.keep_packets_days) is not None:
        sky_maps.keep_unchecked(broker)
        with broker.database.write() as connection:
            rejected.drop_before(connection, now - days)
    if isinstance(archive := broker.packets, Segments):
        if (lock := try_lock(broker.home / LOCK)) is None:
            return False
        with lock:
            return _age_files(broker, archive, now)
    if days is not None:
        topics, cutoff = cast("KafkaArchive", archive), from_mjd(max(now - days, 0))
        topics.drop_before(cutoff)
        topics.drop_before(cutoff, REJECTED)  # its messages quote the packets
    return False


def _age_files(broker: Broker, archive: Segments, now: float) -> bool:
    """Take one step. A file's bookmark says by which rules its packets were last judged."""
    bookmarks = StoredBookmarks(broker.database, "tocsin archive")
    judged, segments = bookmarks.load(), archive.segments()
    if stale := judged.keys() - {segment.name for segment in segments}:
        bookmarks.save(dict.fromkeys(stale))

    due: list[tuple[Segment, Rules]] = []
    for segment in segments:
        if now - segment.written_mjd < CLOSED_DAYS:
            continue
        rules = _rules_at(broker, now - segment.written_mjd)
        emptied = judged.get(segment.name) == EMPTIED
        if rules == []:
            archive.remove(segment.name)
        elif emptied or _is_due(broker, segment, rules, judged, now):
            if _next(broker, [segment]):
                due.append((segment, rules))
            elif emptied or rules:  # any other may be all that is left of a database that was lost
                archive.remove(segment.name)
            if len(due) == FILES_AT_ONCE:
                break
    if not due:
        return False

    first, rules = due[0]
    files = [segment for segment, its in due if its == rules and segment.name[:8] == first.name[:8]]
    moves = _copy(broker, archive, _next(broker, files, PACKETS_AT_ONCE), files, rules)
    with broker.database.write() as connection:
        packet_places.move(connection, moves)
    # An emptied file goes a step later, by when whoever was reading from it has finished.
    notes = {file.name: EMPTIED for file in files if not _next(broker, [file])}
    bookmarks.save(notes | {new.partition(":")[0]: _tag(rules) for new in moves.values() if new})
    return True


def _is_due(
    broker: Broker, segment: Segment, rules: Rules, judged: Mapping[str, str], now: float
) -> bool:
    if rules is not None:
        return judged.get(segment.name) != _tag(rules)
    days = broker.settings.storage.compress_after_days
    # With 0, each file goes once it is closed; otherwise a day's go together, to share the most.
    return not segment.is_cold and (days == 0 or now - segment.day_end_mjd >= days)


def _rules_at(broker: Broker, age_days: float) -> Rules:
    settings = broker.settings
    if settings.keep_packets_days is None or age_days < settings.keep_packets_days:
        return None
    return [rule for rule in settings.storage.keep if rule.days is None or age_days < rule.days]


def _tag(rules: Rules) -> str:
    which = [(rule.where, rule.marked) for rule in rules or ()]
    return f"{zlib.crc32(repr(which).encode()):08x}"


def _next(broker: Broker, files: Sequence[Segment], limit: int = 1) -> list[str]:
    """References into these files."""
    names = [file.name for file in files]
    with broker.database.read() as connection:
        found = packet_places.of_alerts(connection, names, limit)
        return found or packet_places.of_rejected(connection, names, limit)


def _copy(
    broker: Broker, archive: Segments, references: list[str], files: list[Segment], rules: Rules
) -> dict[str, str]:
    """Compress the packets that are kept, and give the new reference of each that is dealt with."""
    kept = references if rules is None else _spared(broker, references, rules)
    moves, copied = dict.fromkeys(set(references) - set(kept), ""), []

    def packets() -> Iterator[bytes]:
        room = BYTES_AT_ONCE
        for reference in kept:
            try:
                packet = archive.read(reference)
            except NotFoundError as error:
                logger.error("%s: %s", reference, error)
                moves[reference] = ""
                continue
            copied.append(reference)
            yield packet
            if (room := room - len(packet)) <= 0:
                return

    newest = max(files, key=lambda file: file.written_mjd)
    references = archive.compress(packets(), newest) if kept else []
    return moves | dict(zip(copied, references, strict=True))


def _spared(broker: Broker, references: list[str], rules: Sequence[KeepRule]) -> list[str]:
    """The packets that hold an alert of an object which any of the rules names."""
    from broker.pipeline.where import passing

    for fault in faulty_rules(broker):
        raise InvalidInputError(fault, "storage.keep")
    with broker.database.read() as connection:
        objects = packet_places.objects_in(connection, references)
        object_ids = set[str]().union(*objects.values())
        wanted = retention.unsettled(connection, object_ids)
        if any(rule.marked for rule in rules):
            wanted |= retention.marked(connection, object_ids)
    for rule in rules:
        if rule.where:
            wanted |= passing(broker, rule.where, object_ids - wanted)
    return [reference for reference in references if not wanted.isdisjoint(objects[reference])]


def faulty_rules(broker: Broker) -> Iterator[str]:
    """What is wrong with the rules' expressions, which only a home's classes can show."""
    for rule in broker.settings.storage.keep:
        if rule.where:
            from broker.pipeline.where import checked

            try:
                with broker.database.read() as connection:
                    checked(connection, rule.where)
            except InvalidInputError as error:
                yield f"no packet is dropped until storage.keep is mended: {error}"


def thin_revisions(broker: Broker) -> bool:
    """A chore: drop old revisions of periodic stars that say what the one before said."""
    if (days := broker.settings.storage.thin_revisions_days) is None:
        return False
    before_mjd = believed_mjd(broker) - days
    bookmarks = StoredBookmarks(broker.database, "tocsin revisions")
    after = int(bookmarks.load().get("thinned up to", 0))
    periodic = [name for name in TREE.ids if TREE.path(name)[0] == "periodic"]
    with broker.database.read() as connection:
        rows = retention.next_revisions(connection, after, REVISIONS_AT_ONCE)
        if not (rows := list(takewhile(lambda row: row.recorded_mjd < before_mjd, rows))):
            return False
        whole = retention.revisions_of_class(connection, {r.object_id for r in rows}, periodic)
    dropped = []
    for _, group in groupby(whole, lambda row: row.object_id):
        last_kept, *later = group
        for row in later[:-1]:
            same = row.class_id == last_kept.class_id and row.recorded_mjd < before_mjd
            if same and row.recorded_mjd - last_kept.recorded_mjd < THINNED_TO_DAYS:
                dropped.append(row.seq)
            else:
                last_kept = row
    with broker.database.write() as connection:
        retention.drop_revisions(connection, dropped)
    bookmarks.save({"thinned up to": str(rows[-1].seq)})
    return len(rows) == REVISIONS_AT_ONCE
