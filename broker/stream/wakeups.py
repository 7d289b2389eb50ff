"""Waking the processes of one home that wait for something, so that they need not poll.

Each waiter has a named pipe in `wake/TOPIC/`. A wake-up is only a hint: whoever waits also looks
again after a timeout, which covers other machines, a full disk and a waker that died.
"""

import errno
import os
import secrets
import select
import time
from contextlib import suppress
from pathlib import Path

OUTBOX, JOURNAL = "outbox", "journal"
"""Topics, beside those of the log: results await the relay, and events await subscribers."""
POLL_S = 0.02
"""How often to look for news that brings no wake-up."""
RELAXED_POLL_S, HEARD_S = 0.1, 5.0
"""The same, for so long after a wake-up has come."""
FOLDER = "wake"


def wake(home: Path, topic: str) -> None:
    """Wake all who wait on a topic."""
    folder = f"{home}/{FOLDER}/{topic}"
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208
            if not name.startswith("."):
                _ring(f"{folder}/{name}")


def _ring(path: str) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its reader has died
            Path(path).unlink(missing_ok=True)
        return
    with suppress(OSError):  # a pipe that is full wakes its reader anyway
        os.write(pipe, b"!")
    os.close(pipe)


class Waiter:
    """Hears every wake-up from the time it is made, so make it before looking for work."""

    def __init__(self, home: Path, topic: str) -> None:
        self._path = home / FOLDER / topic / secrets.token_hex(6)
        self.pipe: int | None = None
        self._heard_at = -HEARD_S
        draft = self._path.with_name(f".{self._path.name}")
        with suppress(OSError):
            draft.parent.mkdir(parents=True, exist_ok=True)
            os.mkfifo(draft)
            pipe = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
            draft.rename(self._path)
            self.pipe = pipe

    def wait(self, timeout_s: float) -> bool:
        """Return at the next wake-up or the timeout, and say whether there may be news."""
        if self.pipe is None:
            time.sleep(min(timeout_s, POLL_S))
            return True
        poller = select.poll()
        poller.register(self.pipe, select.POLLIN)
        woken = bool(poller.poll(max(timeout_s, 0) * 1000))
        self.clear()
        return woken

    def clear(self) -> None:
        """Forget the wake-ups so far."""
        if self.pipe is not None:
            with suppress(BlockingIOError):
                os.read(self.pipe, 1 << 16)
                self._heard_at = time.monotonic()

    @property
    def poll_s(self) -> float:
        """How often to look for what another machine did: seldom, while news comes from this."""
        return RELAXED_POLL_S if time.monotonic() < self._heard_at + HEARD_S else POLL_S

    def close(self) -> None:
        """Stop listening."""
        pipe, self.pipe = self.pipe, None
        if pipe is not None:
            with suppress(OSError):
                self._path.unlink()
            os.close(pipe)
