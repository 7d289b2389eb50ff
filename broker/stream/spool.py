"""The local log's large messages, each in a file that is named for its topic and position.

They are not synced, and are usually read before they have reached the disk. A file that has been
read is written over, as that takes a fraction of the CPU that a new one does.
"""

import os
from contextlib import suppress
from pathlib import Path

from broker.stream.checksums import sealed, verified
from schemas.errors import NotFoundError

SPARES = 8


class Spool:
    """A folder of such files. Only the holder of the log's write lock may change it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spares = folder / "spare"

    @staticmethod
    def reference(value: bytes) -> str:
        """What the log keeps in a message's place: its length and checksum."""
        return sealed(str(len(value)), value)

    def write(self, topic: str, values: dict[int, bytes]) -> None:
        """Keep messages, by position."""
        if not values:
            return
        self._spares.mkdir(parents=True, exist_ok=True)
        spares = list(self._spares.iterdir())
        for position, value in values.items():
            path = self._folder / f"{topic}.{position}"
            if spares:
                spares.pop().replace(path)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
                file.write(value)

    def read(self, topic: str, position: int, reference: str) -> bytes | None:
        """A message; None if a power cut took it."""
        path = self._folder / f"{topic}.{position}"
        with suppress(FileNotFoundError, NotFoundError), path.open("rb") as file:
            return verified(reference, lambda length: file.read(int(length)))
        return None

    def drop(self, topic: str, before: int) -> None:
        """Be done with the messages before a position."""
        done = [x for x in self._folder.glob(f"{topic}.*[0-9]") if int(x.suffix[1:]) < before]
        room = SPARES - len(list(self._spares.glob("*"))) if done else 0
        for place, path in enumerate(done):
            if place < room:
                path.replace(self._spares / path.name)
            else:
                path.unlink()
