"""A home's first token, which its own command line and client find without being told."""

import os
import secrets

from broker.pipeline.broker import Broker
from broker.store import tokens

FIRST_TOKEN_FILE = "token"


def ensure_first_token(broker: Broker) -> None:
    """Make an admin token, readable by the home's owner alone, unless the file is there."""
    path = broker.home / FIRST_TOKEN_FILE
    if path.exists():
        return
    with broker.database.write() as connection:
        token = tokens.create(connection, f"home-{secrets.token_hex(3)}", tokens.Scope.ADMIN)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.touch(0o600)
    draft.write_text(f"{token}\n")
    draft.replace(path)
