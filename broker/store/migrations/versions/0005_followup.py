"""Create the tables of followup."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "claims",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("observer", sa.Text(), nullable=False),
        sa.Column("claimed_mjd", sa.Double(), nullable=False),
        sa.Column("expires_mjd", sa.Double(), nullable=False),
        sa.Column("released_mjd", sa.Double(), nullable=True),
        sa.Column("entry", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_claims_expires_mjd"), "claims", ["expires_mjd"], unique=False)
    op.create_index(op.f("ix_claims_object_id"), "claims", ["object_id"], unique=False)
    op.create_table(
        "pins",
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("observer", sa.Text(), nullable=False),
        sa.Column("pinned_mjd", sa.Double(), nullable=False),
        sa.Column("cadence_days", sa.Double(), nullable=False),
        sa.Column("asset", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("object_id"),
    )
