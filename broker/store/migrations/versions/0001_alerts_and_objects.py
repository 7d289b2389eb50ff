"""Create the tables of alerts and objects."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column(
            "source_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("kind", sa.SmallInteger(), nullable=False),
        sa.Column("survey", sa.Text(), nullable=False),
        sa.Column("mjd", sa.Double(), nullable=True),
        sa.Column("issued_mjd", sa.Double(), nullable=True),
        sa.Column("received_mjd", sa.Double(), nullable=False),
        sa.Column("ra", sa.Double(), nullable=True),
        sa.Column("dec", sa.Double(), nullable=True),
        sa.Column("error_radius_deg", sa.Double(), nullable=True),
        sa.Column("header", sa.LargeBinary(), nullable=True),
        sa.Column("packet", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("ix_alerts_identity", "alerts", ["id", "digest"], unique=True)
    op.create_index(op.f("ix_alerts_source_id"), "alerts", ["source_id"], unique=False)
    op.create_table(
        "rejected",
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("received_mjd", sa.Double(), nullable=False),
        sa.Column("packet", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_rejected_received_mjd"), "rejected", ["received_mjd"], unique=False)
    op.create_table(
        "names",
        sa.Column(
            "name", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("name"),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_names_object_id"), "names", ["object_id"], unique=False)
    op.create_table(
        "anchors",
        sa.Column("cell", sa.BigInteger(), nullable=False),
        sa.Column("spot", sa.BigInteger(), nullable=False),
        sa.Column("reach", sa.SmallInteger(), nullable=False),
        sa.Column(
            "source_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("survey", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("cell", "spot", "reach", "source_id", "survey"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "dossiers",
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("founded_mjd", sa.Double(), nullable=False),
        sa.Column("context_version", sa.Text(), nullable=False),
        sa.Column("context", sa.LargeBinary(), nullable=False),
        sa.Column("notices", sa.LargeBinary(), nullable=False),
        sa.Column("sightings", sa.LargeBinary(), nullable=False),
        sa.Column("points", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("object_id"),
    )
    op.create_table(
        "changes",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("alert_ids", sa.Text(), nullable=False),
        sa.Column("made_mjd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_changes_object_id"), "changes", ["object_id"], unique=False)
    op.create_table(
        "objects",
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("kind", sa.SmallInteger(), nullable=False),
        sa.Column("retracted", sa.Boolean(), nullable=False),
        sa.Column("survey", sa.Text(), nullable=False),
        sa.Column("ra", sa.Double(), nullable=True),
        sa.Column("dec", sa.Double(), nullable=True),
        sa.Column("error_radius_deg", sa.Double(), nullable=True),
        sa.Column("first_mjd", sa.Double(), nullable=True),
        sa.Column("last_mjd", sa.Double(), nullable=False),
        sa.Column("last_mag", sa.Double(), nullable=True),
        sa.Column("last_band", sa.Text(), nullable=False),
        sa.Column("peak_mag", sa.Double(), nullable=True),
        sa.Column("rise_mag_per_day", sa.Double(), nullable=True),
        sa.Column("n_alerts", sa.Integer(), nullable=False),
        sa.Column("n_detections", sa.Integer(), nullable=False),
        sa.Column("n_positive", sa.Integer(), nullable=False),
        sa.Column("truncated", sa.Boolean(), nullable=False),
        sa.Column("entropy_bits", sa.Double(), nullable=True),
        sa.Column("anomaly", sa.Double(), nullable=True),
        sa.Column("zone", sa.BigInteger(), nullable=True),
        sa.Column("x", sa.Double(), nullable=True),
        sa.Column("y", sa.Double(), nullable=True),
        sa.Column("z", sa.Double(), nullable=True),
        sa.Column(
            "class_id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=True
        ),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("probabilities", sa.LargeBinary(), nullable=True),
        sa.Column("plausible", sa.BigInteger(), nullable=True),
        sa.Column("updated_mjd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_objects_class", "objects", ["class_id", "last_mjd", "id"], unique=False)
    op.create_index(
        "ix_objects_recent",
        "objects",
        ["last_mjd", "id", "kind", "survey", "first_mjd", "last_mag", "anomaly", "plausible"],
        unique=False,
    )
    op.create_index(op.f("ix_objects_zone"), "objects", ["zone"], unique=False)
    op.create_table(
        "revisions",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("alert_ids", sa.Text(), nullable=False),
        sa.Column("last_mjd", sa.Double(), nullable=True),
        sa.Column("recorded_mjd", sa.Double(), nullable=False),
        sa.Column("n_detections", sa.Integer(), nullable=False),
        sa.Column("class_id", sa.Text(), nullable=True),
        sa.Column("entropy_bits", sa.Double(), nullable=True),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("probabilities", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(op.f("ix_revisions_object_id"), "revisions", ["object_id"], unique=False)
    op.create_table(
        "models",
        sa.Column(
            "version", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("tree", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "outbox",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("made_mjd", sa.Double(), nullable=False),
        sa.Column("results", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tokens",
        sa.Column(
            "name", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column(
            "sha256", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_mjd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("sha256"),
    )
    op.create_table(
        "counters",
        sa.Column(
            "name", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("minute", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", "minute"),
    )
    op.create_table(
        "health",
        sa.Column(
            "part", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column(
            "name", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("ok", sa.Boolean(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("updated_mjd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("part", "name"),
    )
