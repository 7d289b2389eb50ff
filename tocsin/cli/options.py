"""The options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOME = Path("~/.tocsin").expanduser()


class Format(StrEnum):
    """How results are printed."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"


HomeOption = Annotated[
    Path, typer.Option("--home", envvar="TOCSIN_HOME", help="The folder that holds all state.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]


def new_app(summary: str | None = None) -> typer.Typer:
    """An application for one command, or with a summary for a group of them."""
    return typer.Typer(
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        no_args_is_help=summary is not None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
