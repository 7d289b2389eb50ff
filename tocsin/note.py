"""Reading the note that a server leaves in its home, for the commands and the client."""

from contextlib import suppress
from pathlib import Path

URL_FILE = "url"
SERVING_FILE = "serving"
"""Locked while a server runs. It holds a digest of the settings with which that started."""


def running_digest(home: Path) -> bytes | None:
    """What the home's server has noted, if it still runs.

    The address alone says too little: once its server has gone, anyone's may have the port.
    """
    with suppress(OSError), (home / SERVING_FILE).open("rb") as note:
        import fcntl  # here, since a client of a remote broker may run on Windows

        try:
            fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return note.read()
    return None
