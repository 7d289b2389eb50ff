import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Table

from tocsin.client.values import axes

RA, DEC = [15.0, 30.0], [-0.5, 20.0]


@pytest.mark.parametrize(
    "positions",
    [
        (RA, DEC),
        (np.array([1, 2]) * u.hourangle, np.array(DEC)),
        (["01:00:00", "02 00 00"], ["-00:30:00", "+20 00 00"]),
        [(15, -0.5), (30, 20)],
        ["15 -0.5", "02:00:00 +20:00:00"],
        SkyCoord(RA, DEC, unit="deg").galactic,
        list(SkyCoord(RA, DEC, unit="deg")),
        Table({"name": ["a", "b"], "Dec": DEC, "RA": RA}),
        {"ra": RA, "dec": DEC},
    ],
)
def test_two_positions_are_the_same_in_every_form(positions):
    assert np.array(axes(positions)) == pytest.approx(np.array([RA, DEC]))


@pytest.mark.parametrize(
    "position", [(15, -0.5), [15 * u.deg, -0.5 * u.deg], "15, -0.5", ("01:00:00", "-00:30:00")]
)
def test_one_position_is_a_list_of_one(position):
    assert np.array(axes(position)) == pytest.approx(np.array([[15], [-0.5]]))


@pytest.mark.parametrize("positions", [[RA, DEC], np.array([RA, DEC]), ((15, -0.5), (30, 20))])
def test_two_by_two_numbers_are_not_guessed_at(positions):
    with pytest.raises(ValueError, match="two positions or two columns"):
        axes(positions)
