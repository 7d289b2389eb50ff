"""Running workers: as threads of this process, or as child processes that die with it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from broker.pipeline.broker import Broker
from schemas.errors import UnavailableError
from workers import logs, loop

PROCESSES = (
    ("ingest", "sources"),
    ("context",),
    ("classifier",),
    ("relay",),
    ("chores", "outlets"),
)
"""Every worker, by the name of its module; those in one tuple share a process.

The relay has its own: beside a busy thread it waits for the interpreter after every query.
"""
WORKERS = tuple(name for names in PROCESSES for name in names)
DRAIN_S = 20.0
NICENESS = 5
"""Beside a server, workers give way to its answers, which are brief and which someone waits for."""

# The system libraries of macOS do not survive a fork.
_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_CONTEXT.set_forkserver_preload(["workers.preload"])


def opener(name: str) -> loop.Opener:
    """What starts a worker's stage."""
    open_stage: loop.Opener = import_module(f"workers.{name}").open_stage
    return open_stage


def work(home: Path, names: Sequence[str]) -> None:
    """Run workers until SIGTERM or SIGINT, and finish the batches in hand."""
    logs.configure()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    if parent := multiprocessing.parent_process():
        os.nice(NICENESS)
        threading.Thread(target=_die_with, args=(parent,), daemon=True).start()

    with Broker(home) as broker:
        with suppress(UnavailableError):  # an outage is waited out; a wrong setting is not
            _ = broker.database
        threads = [
            threading.Thread(target=loop.run, args=(broker, name, opener(name), stop), name=name)
            for name in names
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def _die_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


@contextmanager
def children(home: Path, processes: Sequence[Sequence[str]] = PROCESSES) -> Iterator[None]:
    """Keep workers running in processes of their own, restarting any that dies."""

    def supervise() -> None:
        while not stop.is_set():
            for place, names in enumerate(processes):
                if place not in running or not running[place].is_alive():
                    process = _CONTEXT.Process(target=work, args=(home, names), daemon=True)
                    with suppress(OSError, EOFError):  # their common parent died; try again
                        process.start()
                        running[place] = process
            stop.wait(1)

    # Or that parent would import a `schemas.py` from the user's folder in the place of ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    stop = threading.Event()
    running: dict[int, BaseProcess] = {}
    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.join(DRAIN_S)
            process.kill()
