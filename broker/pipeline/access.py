"""A home's first token, which its own command line and client find without being told."""

import os
import secrets

from sqlalchemy import select

from broker.pipeline.broker import Broker
from broker.store import tables, tokens

FIRST_TOKEN_FILE = "token"


def ensure_first_token(broker: Broker) -> None:
    """Make an admin token, readable by the home's owner alone, for a new home or database."""
    path = broker.home / FIRST_TOKEN_FILE
    with broker.database.write() as connection:
        if path.exists() and connection.scalar(select(tables.tokens.c.name).limit(1)):
            return
        token = tokens.create(connection, f"home-{secrets.token_hex(3)}", tokens.Scope.ADMIN)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.touch(0o600)
    draft.write_text(f"{token}\n")
    draft.replace(path)
