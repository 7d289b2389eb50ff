"""Objects and catalogues for the tests."""

import numpy as np

from broker.context.install import add_catalog
from broker.context.recipe import Footprint, Recipe, load_recipe
from schemas.alerts import POINT, SIGHTING, Kind
from schemas.arrays import Ragged, blank
from schemas.tree import TREE

TODAY_MJD = 61_400.0


def objects(ra, dec, mjd=TODAY_MJD, mag=18.0, survey=b"ztf"):
    """Sightings at these positions, each with one detection."""
    ra, dec = np.atleast_1d(ra, dec)
    sightings, points = blank(SIGHTING, len(ra)), blank(POINT, len(ra))
    sightings["ra"], sightings["dec"], sightings["kind"] = ra, dec, Kind.OPTICAL
    for records in (sightings, points):
        records["mjd"], records["survey"] = mjd, survey
    points["mag"], points["mag_err"], points["band"], points["sign"] = mag, 0.05, b"r", 1
    return sightings, Ragged.from_counts(points, np.ones(len(ra), int))


def add_text(folder, name, text, **recipe):
    """Install a catalogue written as CSV, which covers the whole sky unless it says otherwise."""
    path = folder.parent / f"{name}.csv"
    path.write_text(text)
    return add_catalog(folder, name, path, Recipe(**{"footprint": Footprint(), **recipe}))


def add_shared(folder, data, names=None):
    """Install the reference catalogues by their recipes."""
    for path in sorted([*data.glob("catalogs/*/*.parquet"), *data.glob("catalogs/*/*.fits")]):
        if names is None or path.parent.name in names:
            add_catalog(folder, path.parent.name, path, load_recipe(path.parent.name))


def ratios(context):
    """One object's likelihood ratio for each leaf."""
    return dict(zip(TREE.leaves, np.exp(context["log_ratio"]).tolist(), strict=True))
