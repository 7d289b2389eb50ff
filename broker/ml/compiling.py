"""Compiling loops with Numba, and telling the user why the first run after installing is slow."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

NOTICE = "Compiling numerical code. This takes up to a minute, once after installing or upgrading."
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from ((?:broker|schemas)[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba reports a compilation only when it finds no result on disk."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("broker").warning(NOTICE)

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk. Division by zero gives inf or NaN."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, the same way on every call, to use vector units."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: Function, **options: object) -> Function:
    # Numba compiles anew when a function's own file changes, but not when a function or constant
    # that it imports does. It files the result under this name.
    function.__qualname__ = f"{function.__name__}_{_version(Path(function.__code__.co_filename))}"
    compiler = numba.njit(cache=True, error_model="numpy", nogil=True, **options)
    return cast("Function", compiler(function))


@cache
def _version(path: Path) -> str:
    """A checksum of a source file and of all that it imports from Tocsin, however indirectly."""
    paths = [path]
    for each in paths:
        paths += sorted(_imports(each).difference(paths))
    return f"{zlib.crc32(b''.join(map(_source, paths))):08x}"


@cache
def _imports(path: Path) -> set[Path]:
    found = set()
    for module, names in _IMPORT.findall(_source(path).decode()):
        base = _ROOT.joinpath(*module.split("."))
        found |= {base.with_suffix(".py"), base / "__init__.py"}
        found |= {base / f"{name}.py" for name in re.findall(r"\w+", names) if base.is_dir()}
    return {each for each in found if each.is_file()}


_source = cache(Path.read_bytes)
