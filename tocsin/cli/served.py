"""The note by which a server tells the commands in its home where it is, and that it still runs."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.note import SERVING_FILE, URL_FILE, running_digest

NOT_SETTINGS = ("TOCSIN_HOME", "TOCSIN_URL", "TOCSIN_TOKEN")


def _settings_digest(home: Path) -> bytes:
    variables = [
        item
        for item in sorted(os.environ.items())
        if item[0].upper().startswith("TOCSIN_") and item[0] not in NOT_SETTINGS
    ]
    path = home / "tocsin.toml"
    return hashlib.sha256(repr((variables, path.exists() and path.read_bytes())).encode()).digest()


@contextmanager
def serving(home: Path, url: str) -> Iterator[None]:
    """Note that this process serves the home at this address."""
    (home / URL_FILE).write_text(f"{url}\n")
    # A new file, since an earlier server of this home may still hold the old one.
    (home / SERVING_FILE).unlink(missing_ok=True)
    (home / SERVING_FILE).touch(0o600)
    with (home / SERVING_FILE).open("wb", 0) as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.write(_settings_digest(home))
        yield


def served_url(home: Path) -> str | None:
    """The address of the home's server, if it runs with the settings that a command would read."""
    home = home.expanduser()
    if (digest := running_digest(home)) and digest == _settings_digest(home):
        return (home / URL_FILE).read_text().strip()
    return None
