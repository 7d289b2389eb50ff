"""Create the tables of context."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "triggers",
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("mjd", sa.Double(), nullable=False),
        sa.Column("localisation", sa.LargeBinary(), nullable=False),
        sa.Column("changed_mjd", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("object_id"),
    )
    op.create_index(op.f("ix_triggers_changed_mjd"), "triggers", ["changed_mjd"], unique=False)
    op.create_index(op.f("ix_triggers_mjd"), "triggers", ["mjd"], unique=False)
    op.create_table(
        "questions",
        sa.Column(
            "object_id",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column(
            "archive", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("due_mjd", sa.Double(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.Column("matches", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("object_id", "archive"),
    )
    op.create_index("ix_questions_due", "questions", ["archive", "due_mjd"], unique=False)
    op.create_table(
        "sweeps",
        sa.Column(
            "name", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("after", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
