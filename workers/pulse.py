"""Whether this host's workers are well, for a health check: python -m workers.pulse NAME...

A worker touches a file in the home while it works or stands by, and removes it when it fails. The
check reads only that file, so it is quick, and judges each container apart from its peers.
"""

import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

SILENT_S = 90


def _file(home: Path, name: str) -> Path:
    return home / "pulses" / f"{name}@{socket.gethostname()}"


def mark(home: Path, name: str, ok: bool) -> None:
    """Say how a worker is. A full disk must not stop it, and shows as silence."""
    file = _file(home, name)
    with suppress(OSError):
        if ok:
            file.parent.mkdir(exist_ok=True)
            file.touch()
        else:
            file.unlink()


def is_well(home: Path, name: str) -> bool:
    """Whether a worker of this host has lately said so."""
    try:
        return time.time() - _file(home, name).stat().st_mtime < SILENT_S
    except FileNotFoundError:
        return False


if __name__ == "__main__":
    folder = Path(os.environ.get("TOCSIN_HOME") or "~/.tocsin").expanduser()
    if unwell := [name for name in sys.argv[1:] if not is_well(folder, name)]:
        sys.exit(f"not working: {', '.join(unwell)}; see 'tocsin status'")
