"""An alert in the one shape that every packet format is read into.

Numbers live in structured arrays, so that a batch is handled without a loop; text lives in a
`Header`. A missing float is NaN. A field may be added to either dtype: see `schemas.layouts`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any, Literal, Self

import msgspec
import numpy as np

from schemas.arrays import BoolArray, IntArray, Ragged, Records, blank, join, take

Role = Literal["observation", "prediction", "utility", "test"]
Cite = Literal["followup", "supersedes", "retraction"]


class Kind(IntEnum):
    """What an alert is about, which decides how it may join an object."""

    NOTICE = 0
    """Neither a source nor a trigger (a circular, a pointing): stored, and makes no object."""
    OPTICAL = 1
    """A source that stays in place. Only these join by position."""
    MOVING = 2
    """A source that the survey itself identifies as a solar-system body."""
    TRIGGER = 3
    """A burst, gravitational wave, neutrino or the like, which keeps its publisher's class."""
    REPORT = 4
    """An observer's follow-up result for the object that it cites."""


def acts(role: str, kind: int) -> bool:
    """Whether an alert may create or alter an object."""
    return role not in ("test", "utility") and kind != Kind.NOTICE


class Origin(IntEnum):
    """How a point reached us."""

    OWN = 0
    """The measurement that the alert announces."""
    HISTORY = 1
    """An earlier detection or upper limit that the packet repeats."""
    FORCED = 2
    """Forced photometry, which is a flux whether or not the source was seen."""


class PointFlag(IntFlag):
    """What the survey's pipeline found wrong with a measurement."""

    FAILED_FIT = 1
    """Rubin's `psfFlux_flag`, or a `procstatus` other than 0 in ZTF's forced photometry."""
    DIPOLE = 2
    GLINT = 4
    STREAK = 8
    COSMIC_RAY = 16
    INJECTED = 32
    SATURATED = 64
    ASTEROID = 128
    """A known asteroid was there, and about that bright: the light is not the object's."""


_SPOILING = np.uint8(~PointFlag.DIPOLE)


def is_spoiled(points: Records) -> BoolArray:
    """Which `POINT`s are neither detections nor limits. Real variables often show as dipoles."""
    spoiled: BoolArray = points["flags"] & _SPOILING != 0
    return spoiled


PACKET_CONTEXT = (
    # ZTF's `candidate` fields under ZTF's names: distances in arcsec, placeholders as NaN.
    *("rb", "drb", "classtar", "distnr", "magnr", "sharpnr", "chinr"),
    *("sgscore1", "distpsnr1", "sgmag1", "srmag1", "simag1", "szmag1"),
    *("sgscore2", "distpsnr2", "srmag2", "sgscore3", "distpsnr3", "srmag3", "nmtchps"),
    *("neargaia", "maggaia", "neargaiabright", "maggaiabright"),
    *("ssdistnr", "ssmagnr", "ndethist", "ncovhist"),
    # Rubin's `diaSource` fields.
    *("reliability", "extendedness"),
)

PACKET_CUTS = (
    # Fields that only users' filters read: ZTF's, then Rubin's.
    *("fwhm", "elong", "nbad", "magdiff", "scorr", "magap", "magapbig", "seeratio", "sumrat"),
    *("mindtoedge", "field", "programid", "trailLength", "psfChi2", "isDipole"),
)

ALERT_RECORD = np.dtype(
    [
        # A hash of the alert's id and normalised content: equal for one event by two routes.
        ("digest", "<i8"),
        ("survey", "S8"),  # ztf, rubin, crts, gaia, asassn, swift, lvk, ...
        ("kind", "u1"),  # a Kind
        ("mjd", "<f8"),  # when the event was observed, UTC
        ("issued_mjd", "<f8"),  # when the packet was made; `mjd` where it does not say
        ("first_mjd", "<f8"),  # the survey's first detection, which may predate the history
        ("ra", "<f8"),
        ("dec", "<f8"),
        ("error_radius_deg", "<f8"),
        *((name, "<f4") for name in (*PACKET_CONTEXT, *PACKET_CUTS)),
        # What a broker such as Fink attaches. These define labels, so data sets never fill them.
        *((name, "<f4") for name in ("parallax_mas", "parallax_err_mas", "photo_z", "photo_z_err")),
        ("tns_redshift", "<f4"),
        ("tns_type", "S16"),
        ("simbad_type", "S24"),
        ("vsx_type", "S16"),
    ]
)
"""The numbers of one alert, apart from its photometry."""

POINT = np.dtype(
    [
        ("mjd", "<f8"),  # when it was observed, UTC
        ("survey", "S8"),
        ("band", "S8"),  # u, g, r, i, z, y; V_CSS for CRTS; G for Gaia; else the publisher's
        ("origin", "u1"),  # an Origin
        # +1 brighter than the reference image, -1 fainter; 0 for total light and for limits.
        ("sign", "i1"),
        ("mag", "<f8"),  # of the absolute flux; NaN for a non-detection
        ("mag_err", "<f8"),
        ("limit_mag", "<f4"),  # 5 sigma
        ("flux_njy", "<f4"),  # signed, where the packet gives a flux
        ("flux_err_njy", "<f4"),
        ("ref_mag", "<f4"),  # the nearest source in the reference image
        ("ref_mag_err", "<f4"),
        ("ref_dist_arcsec", "<f4"),
        # At the source's position, in the two images whose difference was measured.
        ("template_flux_njy", "<f4"),
        ("science_flux_njy", "<f4"),
        ("reliability", "<f4"),  # a deep real/bogus score: Rubin's, or ZTF's `drb`
        ("rb", "<f4"),  # ZTF's older score, the only one that its history has
        ("extendedness", "<f4"),  # 0 for a point source, 1 for an extended one
        ("flags", "u1"),  # a PointFlag
        # Set by `AlertBatch.of`, from the alert that carries the point.
        ("alert_digest", "<i8"),
        ("issued_mjd", "<f8"),
        ("known_mjd", "<f8"),  # when the first alert to carry it was issued
    ]
)
"""One detection, upper limit or forced measurement."""

NAMES_AS_NUMBERS = np.dtype(
    [(name, "<u8" if code == "|S8" else code) for name, code, *_ in POINT.descr]
)
"""`POINT`, with each name of eight letters as its `name_number`."""


def name_number(name: bytes) -> int:
    """A survey or band as the integer that it is stored as, which compares much faster."""
    return int.from_bytes(name, "little")


def for_loops(points: Records) -> Records:
    """`POINT`s as compiled loops read them. Each is compiled anew for any other kind of array."""
    rows = np.ascontiguousarray(points).view(NAMES_AS_NUMBERS)
    rows.flags.writeable = False
    return rows


def is_detection(points: Records) -> BoolArray:
    """Which `POINT`s the survey itself detected, spoiled or not."""
    detected: BoolArray = np.isfinite(points["mag"]) & (points["origin"] != Origin.FORCED.value)
    return detected


class Citation(msgspec.Struct, frozen=True, array_like=True):
    """One alert's reference to another, which may never arrive."""

    cite: Cite
    id: str
    joins: bool = True
    """False where the two stay apart, as an optical candidate does from the trigger it follows."""


class Header(msgspec.Struct, array_like=True):
    """The text of one alert."""

    id: str
    """The IVORN, `candid` or `diaSourceId`."""
    source_id: str
    """The publisher's name for the source or event, unique across surveys; `id` if it has none."""
    format: str
    role: Role = "observation"
    citations: tuple[Citation, ...] = ()
    warnings: tuple[str, ...] = ()
    details: dict[str, Any] | None = None
    """A few small JSON values: `names`, `trigger_class`, `skymap_url`, `label`, ..."""
    is_copy: bool = False
    """Set by intake on another broker's copy of a known alert, which is no news."""
    sender: str | None = None
    """Its packet's `sender`, set by intake."""
    cutout_bytes: int = 0
    """The size of the images in its packet, by which intake keeps the fuller of two copies."""
    withdrawn: bool = False
    """Set in its object's history, once a write token's alert has been taken back."""


class AlertBatch(msgspec.Struct, frozen=True):
    """Alerts side by side: item `i` of each member belongs to alert `i`."""

    headers: list[Header]
    records: Records = msgspec.field(name="sightings")
    points: Ragged = msgspec.field()

    @classmethod
    def of(cls, headers: list[Header], records: Records, points: Ragged) -> Self:
        """Make a batch of freshly read alerts, marking each point with the alert that has it."""
        counts = points.counts
        points.rows["alert_digest"] = np.repeat(records["digest"], counts)
        points.rows["issued_mjd"] = np.repeat(records["issued_mjd"], counts)
        points.rows["known_mjd"] = points.rows["issued_mjd"]
        return cls(headers, records, points)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """The alerts of every batch, in order."""
        if not batches:
            return cls([], blank(ALERT_RECORD, 0), Ragged.from_counts(blank(POINT, 0), []))
        if len(batches) == 1:
            return batches[0]
        return cls(
            [header for batch in batches for header in batch.headers],
            join([batch.records for batch in batches]),
            Ragged.concatenate([batch.points for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.headers)

    def take(self, which: IntArray) -> Self:
        """These alerts, in this order."""
        if np.array_equal(which, np.arange(len(self))):
            return self
        headers = [self.headers[i] for i in which.tolist()]
        return type(self)(headers, take(self.records, which), self.points.take(which))


class Packet(msgspec.Struct, frozen=True):
    """Bytes as they arrived."""

    data: bytes
    origin: str
    """Where they came from, for people: a path, a topic and offset, a peer."""
    sender: str | None = None
    """The write token that sent it. None for feeds, admins and files, which are trusted."""


class Rejection(msgspec.Struct, frozen=True):
    """Bytes that could not be read, and why."""

    packet: Packet
    reason: str


@dataclass(frozen=True, slots=True)
class Parsed:
    """What came of reading some packets."""

    alerts: AlertBatch
    packet_index: IntArray
    """For each alert, which of the packets held it; a container may hold many."""
    rejections: list[Rejection]
