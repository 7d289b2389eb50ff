"""Alembic revisions. A database is brought up to date whenever it is opened."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from schemas.errors import InvalidInputError

FOLDER = Path(__file__).parent


def is_current(connection: Connection) -> bool:
    """Whether there is nothing to migrate. It spares most commands the import of Alembic."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    known = sorted(path.name[:4] for path in FOLDER.glob("versions/[0-9]*.py"))
    if found not in known:
        raise InvalidInputError(
            f"the database is in format {found}, from a newer Tocsin than this one; upgrade Tocsin"
        )
    return bool(found == known[-1])


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Apply the revisions that the database lacks, in the caller's transaction."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(settings, revision)
