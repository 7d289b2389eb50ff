"""A filter's fields as the options of a command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_origin

import typer

from schemas.filters import Filter

Command = Callable[..., None]
NAMES = ("watchlist", "region")


def with_filter_options(**help_texts: str) -> Callable[[Command], Command]:
    """Give a command an option for each field of `Filter`, in place of its `**conditions`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = list(signature.parameters.values())[:-1]
        parameters += [_parameter(name, help_texts.get(name)) for name in Filter.model_fields]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _parameter(name: str, help_text: str | None) -> inspect.Parameter:
    field = Filter.model_fields[name]
    flag = f"--{(field.alias or name).replace('_', '-')}"
    kind: Any
    if get_origin(field.annotation) is list:
        kind = list[str] | None
    elif field.annotation in (bool, bool | None):
        flag, kind = flag + f"/--not-{flag[2:]}" * (field.default is None), bool | None
    else:
        kind = str | None if name in NAMES else float | None
    option = typer.Option(flag, help=help_text or field.description)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )
