"""What a packet states outright, as likelihood ratios that come before the experts.

The experts share out the probability of the classes that they were trained on. No labelled set has
artifacts, and asteroids are defined by their match, so the flags weigh those against the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from broker.classify import motion, real_bogus
from broker.classify.circumstances import UNRELATED_DAYS, Circumstances, Place, Visits
from broker.classify.experts import ANY_CURVE
from broker.classify.features.curves import SAME_SOURCE_ARCSEC
from broker.classify.features.inputs import Has
from broker.classify.network.words import curve_words
from broker.classify.priors import ANY_SURVEY, PRIORS
from broker.classify.stream_rates import EXTRAGALACTIC, LATITUDE_EDGES_DEG, RATES, TRANSIENT_VISITS
from broker.sky.galactic import galactic
from broker.surveys import SURVEYS
from broker.surveys.survey import Light
from schemas.arrays import FloatArray
from schemas.tree import TREE

MOVED_STAR_PLACES = (0.03, 0.002, 0.968)
"""Only the fastest stars have left their reference image behind."""
MOST_AMPLITUDE = {
    "rr_lyrae|cepheid|delta_scuti|eclipsing|rotator|quasar": 3.0,
    "lpv|blazar|yso": 5.0,
}
"""The magnitudes by which these can rise above a template, which holds their mean light."""
STELLAR_LATITUDE_WEIGHT = 0.5
"""Catalogues of stars are deepest in the plane, and the experts see how crowded a field is. What
lies beyond the Galaxy has full weight, since dust hides it there."""
OUTBURSTS = ("cv", "nova")
OUTBURST_WEIGHT, MOST_OUTBURST = 0.5, 5.0
"""Of the network's log ratio. It is the slope of a logistic fit to the cataclysmic variables and
supernovae of `ztf-fink-tns` that the network never saw."""


@dataclass(frozen=True, slots=True)
class Flag:
    """Likelihood ratios for some classes against all the others."""

    classes: tuple[str, ...]
    """Each item is class ids joined by `|`, which share a ratio."""
    log_ratio: Callable[[Circumstances], FloatArray]
    """Shape (objects, classes), or (objects,) if there is one."""
    words: Callable[[Circumstances], str]
    """For a batch of one."""


def _first_seen_table(survey: str) -> FloatArray:
    """Shape (visits, places, 3): log ratios for artifacts, asteroids and moved stars."""
    prior = PRIORS[survey]
    share = prior["transient"] / sum(prior[x] for x in ("transient", "stochastic", "periodic"))
    hosted, on = RATES.supernova_hosted, RATES.supernova_on_source
    rest = (1 - share) * np.array(RATES.first_seen["persistent"])
    rest += share * np.outer(TRANSIENT_VISITS, (1 - hosted - on, hosted, on))
    moved = np.outer(np.sum(RATES.first_seen["persistent"], axis=1), MOVED_STAR_PLACES)
    shares = np.dstack([RATES.first_seen["artifact"], RATES.first_seen["asteroid"], moved, rest])
    shares = np.concatenate([shares, shares.sum(axis=1, keepdims=True)], axis=1)  # for UNKNOWN
    if not (survey in SURVEYS and SURVEYS[survey].lists_neighbours):
        shares[:, Place.EMPTY] += shares[:, Place.HOSTED]  # its packets cannot tell them apart
    return np.asarray(np.log(shares[..., :3] / shares[..., 3:]))


_FIRST_SEEN = {survey: _first_seen_table(survey) for survey in PRIORS}


def _first_seen(found: Circumstances) -> FloatArray:
    """Most first detections on empty sky are never seen again."""
    ratios = _FIRST_SEEN[ANY_SURVEY][found.visits, found.place]
    for survey, table in _FIRST_SEEN.items():
        ours = found.inputs.survey == survey.encode()
        ratios[ours] = table[found.visits[ours], found.place[ours]]
    return np.where(found.from_stream[:, None], ratios, 0)


def _first_seen_words(found: Circumstances) -> str:
    visits = {
        Visits.FIRST: "the survey's first detection here",
        Visits.STRAY: "seen on one night, and hardly ever before",
        Visits.REPEATED: "detected repeatedly",
    }
    places = {
        Place.EMPTY: ", with no source at the position",
        Place.HOSTED: ", beside a galaxy or on a much fainter source",
        Place.ON_SOURCE: ", on a known source",
    }
    return visits[Visits(found.visits[0])] + places.get(Place(found.place[0]), "")


_BY_LATITUDE = np.column_stack(
    [
        np.log(density) * (1 if classes == EXTRAGALACTIC else STELLAR_LATITUDE_WEIGHT)
        for classes, density in RATES.latitude.items()
    ]
)


def _latitude_deg(found: Circumstances) -> FloatArray:
    return np.abs(galactic(found.records["ra"], found.records["dec"])[1])


def _latitude(found: Circumstances) -> FloatArray:
    """The experts of total light read the latitude for themselves."""
    latitude = _latitude_deg(found)
    counts = np.isfinite(latitude) & (found.inputs.light == Light.DIFFERENCE)
    return np.asarray(_BY_LATITUDE[np.searchsorted(LATITUDE_EDGES_DEG, latitude)] * counts[:, None])


def _negative(found: Circumstances) -> FloatArray:
    """An explosion adds light, unless the reference image itself caught it."""
    detections, negative = found.signs
    only = (negative > 0) & (negative == detections)
    return np.where(only, -6.0, np.where(2 * negative > detections, -2.0, 0.0))


def _negative_words(found: Circumstances) -> str:
    detections, negative = (counts[0] for counts in found.signs)
    return f"fainter than the reference in {negative:.0f} of {detections:.0f} detections"


def _over_template_mag(found: Circumstances) -> FloatArray:
    """The least by which each detection outshines its template, whose noise is below a visit's.

    ZTF gives no template flux, but lists the source under the detection.
    """
    flux, error = found.detected("flux_njy"), found.detected("flux_err_njy")
    with np.errstate(all="ignore"):
        over = 2.5 * np.log10(flux / (found.detected("template_flux_njy").clip(0) + error))
    # A red star is far brighter in some bands, so each point's own reference counts too.
    beneath = found.detected("ref_dist_arcsec") < SAME_SOURCE_ARCSEC
    own = np.where(beneath, found.detected("ref_mag"), np.nan)
    listed = np.fmin(found.spread(found.under_mag), own) - found.detected("mag")
    return np.where(np.isnan(over) & (found.detected("sign") > 0), listed, over)


def _outshining(found: Circumstances) -> FloatArray:
    """A bound on what varies, for the network saturates at such amplitudes."""
    over = _over_template_mag(found)
    shares = [
        found.total(over > most) / np.maximum(found.counts, 1) for most in MOST_AMPLITUDE.values()
    ]
    return np.asarray(-6.0 * np.column_stack(shares))


def _outshining_words(found: Circumstances) -> str:
    most = np.nanmax(_over_template_mag(found), initial=0)
    return f"at its brightest, at least {most:.1f} mag above the template"


def _counterpart_arcsec(found: Circumstances) -> FloatArray:
    """The least of the latest alert's distances and the mean of all, since one centroid may err.

    Gaia has the stars that are too bright for the other two catalogues.
    """
    each = found.detected("ref_dist_arcsec")
    with np.errstate(invalid="ignore"):
        mean = found.total(each) / found.total(np.isfinite(each))
    nearest, others = found.nearest_arcsec, np.fmin(mean, found.records["neargaia"])
    return np.where(others < nearest, others, nearest)


def _off_source(found: Circumstances) -> FloatArray:
    """A TDE, an AGN or a periodic star lies on its own source, to within the survey's astrometry.

    Of 499 such stars and AGN in ZTF's unselected alerts, three are beyond 1″ and none beyond 1.5″.
    """
    arcsec = np.nan_to_num(_counterpart_arcsec(found))
    return np.column_stack([-3.0 * (arcsec - 0.6).clip(0, 1), -5.0 * (arcsec - 1).clip(0, 1)])


def _outburst(found: Circumstances) -> FloatArray:
    """Only its light curve tells a new dwarf nova or nova from a supernova.

    The experts that read the packet's context have seen few of those, and would drown it out.
    """
    inputs, ratios = found.inputs, np.zeros((len(found.records), len(OUTBURSTS)))
    new = ~(inputs.last_mjd - found.records["first_mjd"] > UNRELATED_DAYS)
    new &= inputs.having(Has.CONTEXT) & inputs.having(Has.SEVERAL_NIGHTS)
    rows = np.flatnonzero(new & (found.place < Place.ON_SOURCE))
    logs = inputs.table(ANY_CURVE, rows)[:, [TREE.ids.index(x) for x in (*OUTBURSTS, "supernova")]]
    ratios[rows] = np.nan_to_num(OUTBURST_WEIGHT * (logs[:, :-1] - logs[:, -1:]))
    return ratios.clip(-MOST_OUTBURST, MOST_OUTBURST)


FLAGS = {
    "outburst": Flag(OUTBURSTS, _outburst, lambda found: curve_words(found.inputs)),
    "offset": Flag(
        ("tde", "agn|periodic"),
        _off_source,
        lambda found: f"{_counterpart_arcsec(found)[0]:.1f}″ from the nearest source",
    ),
    "real/bogus": Flag(("artifact",), real_bogus.by_scores, real_bogus.score_words),
    "noise": Flag(("artifact",), real_bogus.by_significance, real_bogus.significance_words),
    "pixels": Flag(("artifact",), real_bogus.by_defects, real_bogus.defect_words),
    "repeats": Flag(
        ("artifact", "asteroid|comet", "high_proper_motion"),
        _first_seen,
        _first_seen_words,
    ),
    "motion": Flag(("asteroid|comet",), motion.solar_system, motion.solar_system_words),
    "steadiness": Flag(("high_proper_motion",), motion.moved_star, motion.moved_star_words),
    "latitude": Flag(
        tuple(RATES.latitude),
        _latitude,
        lambda found: f"{_latitude_deg(found)[0]:.0f}° from the Galactic plane",
    ),
    "amplitude": Flag(tuple(MOST_AMPLITUDE), _outshining, _outshining_words),
    "sign": Flag(("transient|nova|flare",), _negative, _negative_words),
}
