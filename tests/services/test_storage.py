"""What a home keeps as it ages, and what it says of its disk."""

import subprocess

import pytest
from sqlalchemy import update

from benchmarks.loads import rubin_load
from broker.config import load_settings
from broker.pipeline import rejects
from broker.pipeline.broker import Broker
from broker.services.admin import disk, retention
from broker.services.admin.backup import back_up, restore
from broker.services.admin.status import status
from broker.services.followup import reports
from broker.services.query import alerts, objects
from broker.simulate.packets import ztf_packet
from broker.store import packet_places, tables
from broker.store.settings import KeepRule, StorageSettings
from schemas.errors import InvalidInputError, NotFoundError, UnavailableError
from schemas.times import now_mjd
from tests.harness import command, feed, snapshot
from workers.runtime.drain import drain

on_files = pytest.mark.parametrize("broker", ["embedded", "postgres"], indirect=True)
PACKETS = {str(n): ztf_packet(n, f"ZTF26n{n}", ra=n, mag=14 + n) for n in range(1, 5)}


@pytest.fixture
def after(monkeypatch):
    """Run the chores as they would run so many days from now."""

    def run(broker, days):
        monkeypatch.setattr(retention, "believed_mjd", lambda _: now_mjd() + days)
        while retention.age_packets(broker) or retention.thin_revisions(broker):
            pass

    return run


def kept(broker, packets=PACKETS):
    def has(alert_id):
        try:
            assert alerts.original(broker, alert_id) == packets[alert_id]
        except NotFoundError:
            return False
        return True

    return [alert_id for alert_id in packets if has(alert_id)]


def suffixes(broker):
    return {path.suffix for path in broker.home.glob("packets/*")}


@on_files
def test_by_default_cold_packets_are_compressed_and_none_is_dropped(broker, after, monkeypatch):
    monkeypatch.setattr(retention, "PACKETS_AT_ONCE", 3)
    feed(broker, *PACKETS.values(), b"no packet")
    (stranger := broker.home / "packets" / "20200101-0123456789.zst").write_bytes(b"not ours")
    after(broker, 6)
    hot = status(broker).disk.used_bytes["packets"]
    assert hot > sum(map(len, PACKETS.values()))
    after(broker, 9000)
    used = status(broker).disk.used_bytes
    assert (used["packets"], used["compressed_packets"] < hot / 2) == (0, True)
    assert kept(broker) == list(PACKETS) and stranger.exists()
    with broker.database.read() as connection:
        assert broker.packets.read(connection.execute(tables.rejected.select()).one().packet) == (
            b"no packet"
        )
    feed(broker, later := ztf_packet(9))
    assert alerts.original(broker, "9") == later


def test_successive_rubin_packets_share_their_history(embedded, after, data):
    load = list(rubin_load(12, cutouts=False))
    packets = dict(zip(feed(embedded, *load).accepted, load, strict=True))
    firsts = {alerts.detail(embedded, name).object_id: packet for name, packet in packets.items()}
    assert len(firsts) < len(load)
    after(embedded, 9)
    assert kept(embedded, packets) == list(packets)
    assert (
        status(embedded).disk.used_bytes["compressed_packets"] < sum(map(len, firsts.values())) / 2
    )


@on_files
def test_rules_say_which_packets_stay_and_for_how_long(broker, after):
    feed(broker, *PACKETS.values(), b"no packet")
    reports.submit(broker, "4", "ann", details={"label": "cv"})
    drain(broker)
    results = snapshot(broker)
    rules = [KeepRule(marked=True), KeepRule(where="last_mag < 16.5", days=30)]
    broker.settings.keep_packets_days = 1
    broker.settings.storage = StorageSettings(keep=[*rules, KeepRule(where="last_mag < 15.5")])
    after(broker, 0.9)
    assert (kept(broker), suffixes(broker)) == (["1", "2", "3", "4"], {""})
    after(broker, 1.1)
    assert (kept(broker), suffixes(broker)) == (["1", "2", "4"], {".zst"})
    files = set(broker.home.glob("packets/*"))
    after(broker, 29)
    assert set(broker.home.glob("packets/*")) == files
    after(broker, 31)
    assert (kept(broker), rejects.latest(broker, 9)) == (["1", "4"], [])
    assert snapshot(broker) == results


def test_packets_can_be_compressed_within_hours_and_judged_later(embedded, after):
    feed(embedded, *PACKETS.values())
    embedded.settings.keep_packets_days = 1
    rules = [KeepRule(where="last_mag < 15.5")]
    embedded.settings.storage = StorageSettings(keep=rules, compress_after_days=0)
    after(embedded, 0.05)
    assert suffixes(embedded) == {""}
    after(embedded, 0.1)
    assert (kept(embedded), suffixes(embedded)) == (list(PACKETS), {".zst"})
    after(embedded, 1.1)
    assert kept(embedded) == ["1"]


def test_a_rule_that_cannot_be_judged_drops_nothing(embedded, after):
    feed(embedded, *PACKETS.values())
    embedded.settings.keep_packets_days = 1
    embedded.settings.storage = StorageSettings(keep=[KeepRule(where="supernvoa > 0.5")])
    with pytest.raises(InvalidInputError, match="supernova"):
        after(embedded, 2)
    assert kept(embedded) == list(PACKETS)
    assert "storage.keep" in status(embedded).problems[0]


def test_a_crash_while_packets_move_loses_none(embedded, after, monkeypatch, tmp_path):
    def crash(*_):
        raise UnavailableError("the power went")

    feed(embedded, *PACKETS.values())
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(packet_places, "move", crash)
        after(embedded, 9)
    assert kept(embedded) == list(PACKETS)
    after(embedded, 9)
    back_up(embedded, tmp_path / "backup", drain)
    restore(tmp_path / "backup", tmp_path / "new", drain)
    with Broker(tmp_path / "new") as restored:
        assert (kept(restored), suffixes(restored)) == (list(PACKETS), {".zst"})


@on_files
def test_only_a_periodic_stars_repeated_revisions_are_thinned(broker, after):
    for n in range(1, 7):
        feed(broker, *(ztf_packet(10 * n + i, f"ZTF26{i}", ra=i, mjd=61_000 + n) for i in (1, 2)))
    with broker.database.write() as connection:
        revisions = tables.revisions.c
        connection.execute(update(tables.revisions).values(class_id="rr_lyrae"))
        first = revisions.alert_ids.in_(['["11"]', '["21"]'])
        connection.execute(update(tables.revisions).where(first).values(class_id="cv"))
        for name, class_id in (("ZTF261", "rr_lyrae"), ("ZTF262", "sn_ia")):
            which = tables.objects.c.id == name
            connection.execute(update(tables.objects).where(which).values(class_id=class_id))
    after(broker, 40)
    broker.settings.storage = StorageSettings(thin_revisions_days=30)
    after(broker, 29)
    assert len(objects.history(broker, "ZTF261")) == 6
    after(broker, 31)
    assert [step.alert_ids[0] for step in objects.history(broker, "ZTF261")] == ["11", "31", "61"]
    assert len(objects.history(broker, "ZTF262")) == 6


def test_the_laptop_profile_is_a_working_home(tmp_path, after):
    subprocess.run(command("init", "--profile", "laptop", home=tmp_path), check=True)
    with Broker(tmp_path) as broker:
        feed(broker, *PACKETS.values())
        for name, label in (("1", "sn_ia"), ("2", "rr_lyrae")):
            reports.submit(broker, name, "ann", details={"label": label})
        drain(broker)
        likely = [n for n in "34" if objects.get(broker, n).probabilities["transient"] > 0.5]
        after(broker, 2)
        assert kept(broker) == ["1", "2", *likely]


@pytest.mark.parametrize("text", ["", "keep_packets_days = 1\nkafka = 'localhost:1'\n"])
def test_rules_that_could_have_no_effect_are_refused(tmp_path, text):
    (tmp_path / "tocsin.toml").write_text(text + "storage.keep = [{marked = true}]")
    with pytest.raises(InvalidInputError, match="needs that setting, and packets in files"):
        load_settings(tmp_path)


def test_the_status_says_when_the_disk_will_be_full(embedded, monkeypatch):
    assert status(embedded).disk.days_until_full is None
    feed(embedded, PACKETS["1"])
    today = now_mjd()
    monkeypatch.setattr(disk, "now_mjd", lambda: today + 10)
    disk.note_size(embedded)
    free = status(embedded).disk.free_bytes
    with next(embedded.home.glob("packets/*")).open("ab") as file:
        file.truncate(free // 2)  # which takes no room
    monkeypatch.setattr(disk, "now_mjd", lambda: today + 12)
    now = status(embedded)
    assert now.disk.days_until_full == pytest.approx(4, rel=0.05)
    assert any("the disk is full in" in note for note in now.notes)
