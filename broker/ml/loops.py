"""Loops that Numba compiles, in modules that must not wait for it to load when imported."""

import sys
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

FEW_ROWS = 10_000
"""Python is through with these before Numba would have loaded."""


class Loop(Generic[Function]):
    """A function in plain Python, with the plain functions that it calls."""

    def __init__(self, plain: Function, *helpers: Callable[..., Any]) -> None:
        self.plain, self._helpers = plain, helpers

    @cached_property
    def compiled(self) -> Function:
        """The function as a `kernel`, some hundreds of times faster."""
        from broker.ml.compiling import kernel

        for helper in self._helpers:
            _inline(helper)
        return kernel(self.plain)

    def over(self, rows: int) -> Function:
        """Whichever of the two is quicker for so many rows."""
        return self.plain if rows <= FEW_ROWS and "numba" not in sys.modules else self.compiled


@cache
def _inline(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True, error_model="numpy")(helper)
