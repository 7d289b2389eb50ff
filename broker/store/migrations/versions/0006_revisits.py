"""Queue the localisations to revisit, and index rare objects."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "revisits",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("localisation", sa.LargeBinary(), nullable=False),
        sa.Column("made_mjd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.execute(
        "INSERT INTO revisits (localisation, made_mjd)"
        " SELECT localisation, changed_mjd FROM triggers WHERE changed_mjd IS NOT NULL"
    )
    op.drop_index("ix_triggers_changed_mjd", "triggers")
    op.drop_column("triggers", "changed_mjd")

    rare = sa.text(
        "(kind <> 1 OR survey NOT IN ('ztf', 'rubin') OR last_mag <= 15 OR anomaly >= 0.99)"
    )
    op.create_index(
        "ix_objects_rare",
        "objects",
        ["last_mjd", "id", "kind", "survey", "first_mjd", "last_mag", "anomaly", "plausible"],
        sqlite_where=rare,
        postgresql_where=rare,
    )
