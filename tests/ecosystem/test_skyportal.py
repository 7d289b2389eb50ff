import pytest

from broker.api.taxonomies import TAXA
from schemas.tree import TREE


@pytest.fixture
def ask(served, http):
    """A request as SkyPortal's generic provider makes it, with the parameters that it adds."""

    def get(path, **form):
        headers = {"Authorization": f"Bearer {served.token}"}
        params = {**form, "permissions": "ZTF", "survey": "ZTF"}
        reply = http.get(f"/skyportal/{path}", params=params, headers=headers)
        return reply.raise_for_status().json()["data"]

    return get


def names(rows):
    return [row["objectId"] for row in rows]


def test_the_search_form(ask):
    assert names(ask("alerts", objectId="ZTF26row03")) == ["ZTF26row03"]
    assert names(ask("alerts", candid=104)) == ["ZTF26row04"]
    assert ask("alerts", objectId="ZTF26unknown") == []
    cone = {"ra": 10, "dec": 0.05, "radius": 1, "radius_units": "arcmin"}
    assert names(ask("alerts", **cone)) == ["ZTF26row06", "ZTF26row05", "ZTF26row04"]
    window = {"jd_start": 2_460_905.5, "jd_end": 2_460_906.5}
    assert names(ask("alerts", **cone, **window)) == ["ZTF26row05"]


def test_an_object_has_what_saving_a_source_reads(ask):
    source = ask("alerts/ZTF26aaaaaaa")
    assert (source["objectId"], source["survey"]) == ("ZTF26aaaaaaa", "ZTF")
    assert (source["candidate"]["ra"], source["candidate"]["dec"]) == pytest.approx((150, 20))
    assert source["candidate"]["sigmapsf"] == pytest.approx(0.05)
    latest = source["prv_candidates"][-1]
    assert [latest[name] for name in ("jd", "magpsf", "sigmapsf")] == pytest.approx(
        [2_461_000.75, 18.2, 0.05], abs=1e-3
    )
    assert [point["band"] for point in source["prv_candidates"]] == list("grgrr")
    assert [point["diffmaglim"] for point in source["prv_nondetections"]] == [20.5]
    assert ask("alerts/4")["survey"] == "LSST"


def test_a_negative_subtraction_is_not_passed_off_as_a_brightening(ask):
    assert [point["band"] for point in ask("alerts/ZTF26faded")["prv_candidates"]] == ["g"]


def test_every_class_is_mapped(http):
    assert TAXA.keys() == set(TREE.ids)
    mapped = {row.pop("class_id"): row for row in http.get("/taxonomy").json()["data"]}
    assert list(mapped) == list(TREE.ids)
    assert mapped["sn_ibc"] == {
        "parent": "supernova",
        "name": "SN Ib/c",
        "elasticc": 2223,
        "tdtax": "Ib/c",
    }
