"""The tables of alerts and objects. A feature's own tables stand beside its queries.

A row that names an object keeps the id that the object had at the time. Every id that an object
has ever had stays in `names`, so such rows follow a merge by being looked up through it.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

metadata = MetaData()

Serial = BigInteger().with_variant(Integer(), "sqlite")
"""A primary key that the database numbers."""
Key = Text().with_variant(Text(collation="C"), "postgresql")
"""Indexed text, which sorts by code point on either database."""

alerts = Table(
    "alerts",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Key, nullable=False),
    Column("digest", BigInteger, nullable=False),  # rows that share an id are revisions
    Column("source_id", Key, nullable=False, index=True),
    Column("format", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("survey", Text, nullable=False),
    Column("mjd", Double),
    Column("issued_mjd", Double),
    Column("received_mjd", Double, nullable=False),
    Column("ra", Double),
    Column("dec", Double),
    Column("error_radius_deg", Double),
    Column("header", LargeBinary),  # a Header, where it says more than these columns
    Column("packet", Key, nullable=False, index=True),  # into the archive; empty once dropped
    Column("sender", Text),  # the write token, unless the route is trusted
    Column("cutout_bytes", BigInteger),  # NULL in the first release's rows
    Index("ix_alerts_identity", "id", "digest", unique=True),
)

rejected = Table(
    "rejected",
    metadata,
    Column("id", Key, primary_key=True),  # a hash of the bytes
    Column("origin", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("received_mjd", Double, nullable=False, index=True),
    Column("packet", Key, nullable=False),
    Column("sender", Text),
)

names = Table(
    "names",
    metadata,
    Column("name", Key, primary_key=True),
    Column("object_id", Key, nullable=False, index=True),
    sqlite_with_rowid=False,
)

position_index = Table(
    "position_index",
    metadata,
    Column("cell", BigInteger, primary_key=True),
    Column("spot", BigInteger, primary_key=True),
    Column("reach", SmallInteger, primary_key=True),
    Column("source_id", Key, primary_key=True),
    Column("survey", Text, primary_key=True),
    Column("sender", Text, nullable=False, server_default=""),
    sqlite_with_rowid=False,
)

# Names that an admin has taken out of a wrong merge, with the source that each belongs to.
detached = Table(
    "detached",
    metadata,
    Column("name", Key, primary_key=True),
    Column("source_id", Key, nullable=False),
)

histories = Table(
    "histories",
    metadata,
    Column("object_id", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("founded_mjd", Double, nullable=False),  # when the alert that names it was issued
    Column("context_version", Text, nullable=False),
    Column("context", LargeBinary, nullable=False),  # a CONTEXT
    Column("notices", LargeBinary, nullable=False),
    Column("records", LargeBinary, nullable=False),  # ALERT_RECORDs
    Column("points", LargeBinary, nullable=False),  # POINTs
    Column("points_bytes", BigInteger),  # their size, if they are compressed
    *(
        Column(f"{name}_layout", BigInteger, nullable=False, server_default="0")
        for name in ("context", "records", "points")
    ),
)

# What the stored arrays are: see broker.store.layouts.
layouts = Table(
    "layouts",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("layout", Text, nullable=False),
)

# Changes to histories that the classifier has yet to answer; it deletes each with its answer.
changes = Table(
    "changes",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("object_id", Key, nullable=False, index=True),
    Column("alert_ids", Text, nullable=False),  # a JSON list
    Column("made_mjd", Double, nullable=False),
    sqlite_autoincrement=True,
)

SEARCHED = ("last_mjd", "id", "kind", "survey", "first_mjd", "last_mag", "anomaly", "plausible")
ALSO_SEARCHED = (
    *("retracted", "n_alerts", "n_detections", "n_positive", "peak_mag", "rise_mag_per_day"),
    *("entropy_bits", "ra", "dec", "error_radius_deg"),
)
BRIGHT_MAG, ANOMALOUS = 15, 0.99
COMMON_SURVEYS = ("ztf", "rubin")
"""Part of a stored index: any other survey is searched as quickly, and needs no entry."""
RARE = text(
    f"(kind <> 1 OR survey NOT IN {COMMON_SURVEYS} OR last_mag <= {BRIGHT_MAG}"
    f" OR anomaly >= {ANOMALOUS})"
)
"""The few objects with an index of their own. SQLite uses it only for a query that repeats this."""

objects = Table(
    "objects",
    metadata,
    Column("id", Key, primary_key=True),
    # The fields of SUMMARY.
    Column("kind", SmallInteger, nullable=False),
    Column("retracted", Boolean, nullable=False),
    Column("survey", Text, nullable=False),
    Column("ra", Double),
    Column("dec", Double),
    Column("error_radius_deg", Double),
    Column("first_mjd", Double),
    Column("last_mjd", Double, nullable=False),  # 0 where no alert gave a time
    Column("last_mag", Double),
    Column("last_band", Text, nullable=False),
    Column("peak_mag", Double),
    Column("rise_mag_per_day", Double),
    Column("n_alerts", Integer, nullable=False),
    Column("n_detections", Integer, nullable=False),
    Column("n_positive", Integer, nullable=False),
    Column("truncated", Boolean, nullable=False),
    Column("entropy_bits", Double),
    Column("anomaly", Double),
    Column("zone", BigInteger, index=True),  # with the unit vector: see broker.store.zones
    *(Column(axis, Double) for axis in "xyz"),
    Column("class_id", Key),
    Column("label", Text),
    Column("model_version", Text, nullable=False),
    Column("probabilities", LargeBinary),  # see broker.store.probabilities
    Column("plausible", BigInteger),  # likewise
    Column("updated_mjd", Double, nullable=False),
    # A search for something rare walks this index far, so it holds all that searches ask about.
    Index("ix_objects_recent", *SEARCHED, *ALSO_SEARCHED),
    Index("ix_objects_rare", *SEARCHED, sqlite_where=RARE, postgresql_where=RARE),
    Index("ix_objects_class", "class_id", "last_mjd", "id"),
)

revisions = Table(
    "revisions",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("object_id", Key, nullable=False, index=True),
    Column("alert_ids", Text, nullable=False),  # a JSON list
    Column("last_mjd", Double),
    Column("recorded_mjd", Double, nullable=False),
    Column("n_detections", Integer, nullable=False),
    Column("class_id", Text),
    Column("entropy_bits", Double),
    Column("model_version", Text, nullable=False),
    Column("probabilities", LargeBinary),
)

models = Table(
    "models",
    metadata,
    Column("version", Key, primary_key=True),
    Column("tree", Text, nullable=False),  # JSON
)

outbox = Table(
    "outbox",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("made_mjd", Double, nullable=False),
    Column("results", LargeBinary, nullable=False),  # a Classified batch
    sqlite_autoincrement=True,
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Key, primary_key=True),
    Column("sha256", Key, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("created_mjd", Double, nullable=False),
)

# Running totals, so that status never counts the rows of a large table.
counters = Table(
    "counters",
    metadata,
    Column("name", Key, primary_key=True),
    Column("minute", BigInteger, primary_key=True),  # since 1970; 0 holds all that is older
    Column("total", Double, nullable=False),
)

health = Table(
    "health",
    metadata,
    Column("part", Key, primary_key=True),  # worker, source, outlet; or model, catalogues
    Column("name", Key, primary_key=True),
    Column("ok", Boolean, nullable=False),
    Column("message", Text, nullable=False),
    Column("updated_mjd", Double, nullable=False),
)
