"""Telling the user why the first run after installing is slow."""

import logging

from numba.core import event

NOTICE = "Compiling numerical code. This takes up to a minute, once after installing or upgrading."


class _Herald(event.Listener):  # type: ignore[misc]
    """Numba reports a compilation only when it finds no result on disk."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("broker").warning(NOTICE)

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compiling() -> None:
    """From now on, say so on standard error when this process first compiles."""
    event.register("numba:compile", _Herald())
