import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import insert
from typer.testing import CliRunner

from broker.followup.programmes import Programme
from broker.followup.settings import FollowupSettings
from broker.pipeline.assess import assess
from broker.pipeline.associate import link
from broker.services.followup import candidates, ranking, reports, upper_bounds
from broker.services.followup.claims import claim
from broker.services.followup.entries import score_candidates
from broker.services.followup.plan import plan
from broker.services.followup.queue import ask, queue
from broker.services.query import objects
from broker.simulate.packets import burst_packet, voevent_packet, ztf_packet
from broker.store.queue import Changes
from broker.store.tables import revisions
from schemas.alerts import Packet
from schemas.errors import InvalidInputError
from schemas.followup import ClaimRequest, PlanQuery, QueueQuery
from schemas.reports import Measurement
from schemas.times import from_mjd, now_mjd, to_mjd
from tests.followup.sources import midnight_ra, rising, supernova
from tests.harness import feed
from tocsin.cli import plan as plan_command
from tocsin.cli import queue as queue_command
from workers.runtime.drain import drain

T0 = 60_000.3


def listed(broker, **query):
    return {entry.object_id for entry in queue(broker, QueueQuery(limit=1000, **query)).data}


def crowd(rng, numbers, last_mjd, serial=0):
    return [
        supernova(
            number,
            last_mjd - rng.uniform(0, 6),
            mag=rng.uniform(16, 20),
            nights=int(rng.integers(2, 7)),
            ra=number * 137.5 % 360,
            dec=number * 47 % 100 - 30,
            serial=serial,
        )
        for number in numbers
    ]


@pytest.mark.parametrize("smallest_piece", [3, 1000], ids=["in threads", "in one"])
def test_the_lazy_ranking_equals_weighing_everything(broker, monkeypatch, smallest_piece):
    monkeypatch.setattr(upper_bounds, "SMALLEST_PIECE", smallest_piece)
    rng, now, scored_ids = np.random.default_rng(0), now_mjd(), []
    monkeypatch.setattr(
        upper_bounds,
        "score_candidates",
        lambda a, ids, **more: scored_ids.extend(ids) or score_candidates(a, ids, **more),
    )
    feed(broker, *crowd(rng, range(150), now - 2))
    start = ask(broker, QueueQuery(), now)
    for step in range(1, 5):
        request = replace(start, question=replace(start.question, at_mjd=now + 0.04 * step))
        everything = score_candidates(request, [f"SN{number}" for number in range(200)])
        expected = sorted(zip(-everything.priorities, everything.subjects(), strict=True))[:10]
        for _ in range(2):
            scored_ids.clear()
            found = ranking.rank(request, 10, live=True)
            assert [(e.object_id, e.observation) for e in found] == [s for _, s in expected]
        assert len(scored_ids) < 40
        feed(broker, *crowd(rng, rng.choice(200, 20, replace=False).tolist(), now, serial=step))


def test_a_revision_that_commits_late_is_still_noticed(embedded):
    def revise(seq):
        row = {"alert_ids": "[]", "recorded_mjd": 0, "n_detections": 0, "model_version": ""}
        connection.execute(insert(revisions).values(seq=seq, object_id=f"SN{seq}", **row))
        return changes.poll(connection)

    with embedded.database.write() as connection:
        changes = Changes(connection)
        assert [revise(seq) for seq in (1, 3, 2)] == [{"SN1"}, {"SN3"}, {"SN2"}]
        assert changes.poll(connection) == set()


def test_what_is_not_worth_observing_stays_out_or_leaves(embedded):
    now = now_mjd()
    place = {"ra": midnight_ra(now), "mjd": now - 1}
    points = [point for point in rising(now - 1) if point.mag]
    feed(
        embedded,
        *(supernova(number) for number in range(2)),
        supernova(2, now - 35),
        supernova(3, dec=89.9, mag=26),
        ztf_packet(11, "negative", dec=60, sign=-1, **place),
        ztf_packet(12, "asteroid", dec=61, context={"ssdistnr": 0.3, "ssmagnr": 18.4}, **place),
        ztf_packet(13, "artifact", dec=63, context={"drb": 0.01, "rb": 0.1}, **place),
        burst_packet(1, dec=64, **place),
        voevent_packet("ivo://example.org/a#1", dec=65, points=points, **place),
    )
    notice = objects.get(embedded, "ivo://example.org/a#1").id
    assert listed(embedded) == {"SN0", "SN1", notice}
    reports.submit(embedded, "SN1", "ann", details={"label": "sn_ia"})
    retraction = [("retraction", "ivo://example.org/a#1")]
    feed(embedded, voevent_packet("ivo://example.org/a#2", dec=65, citations=retraction, **place))
    assert listed(embedded) == {"SN0"}
    assert listed(embedded, at=now - 0.5) >= {"SN0", "SN1"}


def test_a_past_queue_uses_only_what_was_known(embedded):
    feed(embedded, supernova(0, T0))
    then = queue(embedded, QueueQuery(at=T0 + 0.5)).data
    feed(embedded, supernova(0, T0 + 6, mag=17.1, nights=6, serial=1), supernova(1, T0 + 1))
    reports.submit(embedded, "SN0", "ann", details={"label": "sn_ii"})
    drain(embedded)
    assert queue(embedded, QueueQuery(at=T0 + 0.5)).data == then != []
    assert listed(embedded, at=T0 - 0.5) == set()


def test_a_past_queue_ignores_an_alert_that_awaits_the_classifier(embedded):
    feed(embedded, supernova(0, T0))
    before = queue(embedded, QueueQuery(at=T0 + 0.5)).data
    later = Packet(supernova(0, T0 + 20, ra=midnight_ra(T0), serial=1), "")
    link(embedded, embedded.reader.read([later]).alerts)
    assert queue(embedded, QueueQuery(at=T0 + 0.5)).data == before != []


def test_a_past_ranking_equals_classifying_everything_again(broker, monkeypatch):
    rng, again, at = np.random.default_rng(2), [], T0 + 0.5
    monkeypatch.setattr(
        candidates, "assess", lambda m, found: again.extend(found.ids) or assess(m, found)
    )
    feed(broker, *crowd(rng, range(60), T0), *crowd(rng, range(10), T0 + 20, serial=1))
    request = ask(broker, QueueQuery(), at, at)
    for step in range(2, 5):
        everything = score_candidates(request, [f"SN{number}" for number in range(90)])
        expected = sorted(zip(-everything.priorities, everything.subjects(), strict=True))[:30]
        again.clear()
        found = ranking.rank(request, 30)
        assert [(e.object_id, e.observation) for e in found] == [s for _, s in expected]
        assert [-e.priority for e in found] == pytest.approx([p for p, _ in expected], rel=1e-4)
        assert len(again) <= 10 + step
        # What arrives late, from before that time and from after it.
        reports.submit(broker, found[0].object_id, "ann", details={"label": "sn_ii"})
        feed(broker, *crowd(rng, range(40 + 10 * step, 50 + 10 * step), T0, serial=step))


def test_a_home_of_old_alerts_is_ranked_as_of_one_time(embedded):
    feed(embedded, supernova(0, T0), supernova(1, T0 - 200), supernova(2, T0 - 3))
    found = queue(embedded, QueueQuery())
    assert "2023-02-25" in found.message and to_mjd(found.as_of) == pytest.approx(T0, abs=1e-4)
    assert {(e.object_id, e.as_of) for e in found.data} == {(f"SN{n}", found.as_of) for n in (0, 2)}
    night = plan(embedded, PlanQuery(asset="imager-1m")).night
    for name in ("SN0", "SN2"):
        entry = claim(embedded, ClaimRequest(object_id=name, asset="imager-1m"), "ann").entry
        assert (entry.reason, entry.as_of) in [(e.reason, e.as_of) for e in found.data]
        assert plan(embedded, PlanQuery(asset="imager-1m")).night == night
    with pytest.raises(InvalidInputError, match="no entry"):
        claim(embedded, ClaimRequest(object_id="SN1", asset="imager-1m"), "ann")


@pytest.mark.parametrize("stray", ["report", "old report", "hours ahead", "years ahead"])
def test_one_stray_date_does_not_move_an_old_homes_time(broker, stray):
    now = now_mjd()
    feed(broker, supernova(0, T0), supernova(1, T0 + 1))
    before = queue(broker, QueueQuery())
    if "report" in stray:
        point = Measurement(
            mjd=now if stray == "report" else T0 + 4, band="r", mag=18, mag_err=0.05
        )
        reports.submit(broker, "SN1", "ann", photometry=[point])
        drain(broker)
    else:
        feed(broker, supernova(3, now + (0.5 if stray == "hours ahead" else 900)))
    after = queue(broker, QueueQuery())
    assert {entry.as_of for entry in after.data} == {before.as_of}
    assert [e for e in after.data if e.object_id == "SN0"] == [
        e for e in before.data if e.object_id == "SN0"
    ]
    assert "SN0" in [v.object_id for v in plan(broker, PlanQuery(asset="imager-1m")).data]


@pytest.mark.parametrize("old", [False, True])
def test_a_misdated_alert_does_not_move_its_own_object(broker, old):
    last = T0 if old else now_mjd() - 1
    feed(broker, supernova(0, last))
    feed(broker, supernova(0, now_mjd() + 900, mag=25, ra=midnight_ra(last), serial=1))
    entries = queue(broker, QueueQuery()).data
    entries.append(claim(broker, ClaimRequest(object_id="SN0", asset="imager-1m"), "ann").entry)
    assert [entry.last_mjd for entry in entries] == pytest.approx([last] * 3, abs=1e-4)


def test_a_notice_that_dates_only_its_points_makes_a_home_live(embedded):
    now = now_mjd()
    points = [point for point in rising(now - 1) if point.mag]
    notice = voevent_packet(ra=midnight_ra(now), dec=65, mjd=now - 40, points=points)
    feed(embedded, supernova(0, T0), notice)
    assert listed(embedded) == {objects.get(embedded, "ivo://example.org/alerts#1").id}


def test_an_empty_home_says_so(embedded):
    assert "no objects yet" in queue(embedded, QueueQuery()).message


def test_the_real_packets_give_a_clean_top_twenty(embedded, data):
    feed(embedded, *(path.read_bytes() for path in sorted(data.glob("packets/ztf/**/*.avro"))))
    entries = queue(embedded, QueueQuery()).data
    assert entries and entries == sorted(entries, key=lambda entry: -entry.priority)
    for entry in entries:
        found = objects.load_one(embedded, entry.object_id).current
        assert not found.leads["ssdistnr"][0] < 10 and not found.leads["drb"][0] < 0.5
        assert (found.curves[0]["sign"] > 0).any()


def run(command, broker, *arguments):
    done = CliRunner().invoke(command.app, [*map(str, arguments), "--home", str(broker.home)])
    assert done.exit_code == 0, done.exception
    return done.stdout


def test_a_plan_fills_its_budget_once_for_each_object(embedded, tmp_path):
    feed(embedded, *crowd(np.random.default_rng(1), range(80), now_mjd() - 0.5))
    night = ("--asset", "imager-1m", "--night", from_mjd(now_mjd() + 2).date())
    planned = json.loads(
        run(plan_command, embedded, *night, "--budget-min", 30, "--format", "json")
    )
    visits = planned["data"]
    assert 27 < planned["used_min"] <= 30 and len({v["object_id"] for v in visits}) == len(visits)
    assert all(v["window_start"] <= v["start"] < v["end"] <= v["window_end"] for v in visits)

    run(plan_command, embedded, *night, "--budget-min", 7, "--claim", "--out", tmp_path / "out")
    rows = csv.DictReader(io.StringIO((tmp_path / "out/plan.csv").read_text()))
    claimed = {row["object_id"] for row in rows}
    pictures = [path.read_bytes()[:4] for path in tmp_path.glob("out/*.png")]
    assert claimed and pictures == [b"\x89PNG"] * (len(claimed) + 1)
    for days, kept in ((2, claimed), (3, set())):
        again = plan(
            embedded, PlanQuery(asset="imager-1m", night=from_mjd(now_mjd() + days).date())
        )
        assert claimed & {visit.object_id for visit in again.data} == kept


def test_the_queue_command(embedded):
    feed(embedded, supernova(0))
    assert "SN0" in run(queue_command, embedded)
    run(queue_command, embedded, "claim", "SN0", "--asset", "imager-1m", "--observer", "ann")
    (entry,) = json.loads(run(queue_command, embedded, "--format", "json"))
    assert entry["observation"] == "spectrum"
    before = ["--home", str(embedded.home), "--format", "json", "claims"]
    (held,) = json.loads(CliRunner().invoke(queue_command.app, before).stdout)
    assert (held["observer"], held["status"]) == ("ann", "active")
    assert "released" in run(queue_command, embedded, "release", held["id"])


def test_a_programme_keeps_to_its_expression_and_drops_what_was_rejected(broker, api):
    feed(broker, supernova(0, mag=17), supernova(1, mag=17.5), supernova(2, mag=19))
    bright = Programme(where="last_mag < 18")
    broker.settings.followup = FollowupSettings(programmes={"bright": bright})
    assert listed(broker, programme="bright") == {"SN0", "SN1"}
    verdict = {"verdict": "rejected", "programme": "bright", "reason": "a star"}
    api.put("/v1/objects/SN1/verdict", json=verdict).raise_for_status()
    assert listed(broker, programme="bright") == {"SN0"}
    assert listed(broker) == {"SN0", "SN1", "SN2"} and listed(broker, object_id="SN1") == {"SN1"}
