import csv
import io

import numpy as np
import pyarrow.parquet as pq
import pytest
import pyvo
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import votable

from broker.api import exports
from broker.simulate.packets import ztf_packet
from schemas.tree import TREE
from tests.ecosystem.conftest import HOSTILE
from tests.harness import feed

READERS = {
    "csv": lambda data: list(csv.DictReader(io.StringIO(data.decode()))),
    "parquet": lambda data: pq.read_table(io.BytesIO(data)).to_pylist(),
    "votable": lambda data: list(
        votable.parse(io.BytesIO(data), verify="exception").get_first_table().to_table()
    ),
}


@pytest.fixture
def scs(served):
    return pyvo.dal.SCSService(f"{served.url}/v1/scs?token={served.token}")


def test_pyvo_finds_a_cone_nearest_first(scs):
    found = scs.search(SkyCoord(10, 0.052, unit="deg"), radius=1 * u.arcmin)
    assert [record.id for record in found] == ["ZTF26row05", "ZTF26row06", "ZTF26row04"]
    assert found[0].pos.separation(SkyCoord(10, 0.05, unit="deg")) < 1 * u.mas
    table = found.to_table()
    assert list(table["separation_arcsec"]) == pytest.approx([7.2, 28.8, 43.2])
    assert set(TREE.ids) < set(table.colnames)


def test_pyvo_gets_columns_alone_few_columns_and_few_rows(scs):
    assert len(scs.search((10, 0), radius=0)) == 0
    assert "sn_ia" in scs.search((99, 0), radius=1).fieldnames
    assert len(scs.search((10, 0), radius=1, verbosity=1).fieldnames) == 5
    assert list(scs.search((10, 0), radius=1, maxrec=2)["id"]) == ["ZTF26row00", "ZTF26row01"]


def test_a_cone_takes_any_letter_case_and_says_when_it_is_cut(http):
    reply = http.get("/scs?ra=10&Dec=0&sr=1&MAXREC=3")
    (resource,) = votable.parse(io.BytesIO(reply.content)).resources
    assert len(resource.tables[0].array) == 3
    assert resource.infos[0].value == "OVERFLOW"


@pytest.mark.parametrize("query", ["RA=10&DEC=0", "RA=10&DEC=0&SR=nan", "RA=10&DEC=0&SR=<a>"])
def test_a_mistaken_cone_is_the_standards_error(http, query):
    document = votable.parse(io.BytesIO(http.get(f"/scs?{query}").content), verify="exception")
    with pytest.raises(pyvo.dal.DALQueryError, match="SR: "):
        pyvo.dal.SCSResults(document)


@pytest.mark.parametrize("form", READERS)
def test_a_file_holds_every_page_of_a_search(http, form, monkeypatch):
    monkeypatch.setattr(exports, "MAX_PAGE", 5)
    expected = http.get("/objects", params={"kind": "optical"}).json()["data"]
    rows = READERS[form](http.get("/objects", params={"kind": "optical", "format": form}).content)
    assert len(rows) == len(expected) > 12
    for row, record in zip(rows, expected, strict=True):
        quoted = form == "csv" and record["id"] == HOSTILE
        assert row["id"] == "'" * quoted + record["id"]
        assert float(row["dec"]) == record["dec"]
        assert float(row["sn_ia"]) == record["probabilities"]["sn_ia"]
    assert len(READERS[form](http.get(f"/objects?format={form}&limit=7").content)) == 7
    assert READERS[form](http.get(f"/objects?format={form}&name=none").content) == []


@pytest.mark.parametrize("form", READERS)
def test_what_a_trigger_lacks_is_missing_not_zero(http, form):
    (row,) = READERS[form](http.get(f"/objects?kind=trigger&format={form}").content)
    assert row["class_id"] == "grb"
    for name in ("sn_ia", "last_mag"):
        assert row[name] is np.ma.masked or row[name] in (None, "")


def test_a_file_is_never_cut_short_in_silence(http, monkeypatch):
    monkeypatch.setattr(exports, "MAX_ROWS", 5)
    reply = http.get("/objects?format=csv")
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")


def test_crossmatch_equals_brute_force_at_the_poles_and_across_ra_zero(api, broker):
    rng = np.random.default_rng(1)

    def scatter(count):
        centres = SkyCoord([0, 0, 123, 77] * count, [90, 0.1, -89.95, 45] * count, unit="deg")
        turn, step = rng.uniform(0, 360, 4 * count) * u.deg, rng.uniform(0, 9, 4 * count) * u.arcmin
        return centres.directional_offset_by(turn, step)

    places = scatter(25)
    packets = (ztf_packet(i, f"Z{i}", ra=p.ra.deg, dec=p.dec.deg) for i, p in enumerate(places, 1))
    feed(broker, *packets)
    objects = api.get("/v1/objects?limit=1000").json()["data"]
    stored = SkyCoord([o["ra"] for o in objects], [o["dec"] for o in objects], unit="deg")
    wanted = scatter(15)
    apart = wanted[:, None].separation(stored).arcsec
    expected = [
        (i, objects[j]["id"], pytest.approx(row[j], abs=1e-4))
        for i, row in enumerate(apart)
        for j in np.argsort(row)[:3]
        if row[j] < 120
    ]
    body = {"ra": wanted.ra.deg.tolist(), "dec": wanted.dec.deg.tolist()}
    found = api.post("/v1/crossmatch", json=body | {"radius_arcsec": 120, "per_position": 3}).json()
    assert [(m["position"], m["id"], m["separation_arcsec"]) for m in found["data"]] == expected
    assert len(expected) > 60


def test_crossmatch_of_nothing_and_of_unequal_lists(http):
    assert http.post("/crossmatch", json={"ra": [], "dec": []}).json() == {"data": []}
    assert http.post("/crossmatch", json={"ra": [1, 2], "dec": [1]}).json()["field"] == "dec"
