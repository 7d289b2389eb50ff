"""The options that commands share."""

import inspect
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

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


def replace_parameter(
    command: Command, name: str, options: Mapping[str, tuple[Any, Any]]
) -> Command:
    """Show Typer these options, each a type and a default, in place of one parameter."""
    signature = inspect.signature(command)
    parameters = [each for each in signature.parameters.values() if each.name != name]
    parameters += [
        inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for option, (kind, default) in options.items()
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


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
