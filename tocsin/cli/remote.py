"""What commands share when they ask a running broker instead of opening a home."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schemas.errors import TocsinError
from tocsin.cli.output import plain

if TYPE_CHECKING:
    from tocsin.client import Client

UrlOption = Annotated[
    str | None, typer.Option("--url", envvar="TOCSIN_URL", help="Ask the broker at this address.")
]
TokenOption = Annotated[
    str | None, typer.Option("--token", help="Its token, unless that is in TOCSIN_TOKEN.")
]


@contextmanager
def connected(url: str | None, token: str | None, home: Path) -> Iterator["Client"]:
    """A client whose errors are printed as a command's own are."""
    from tocsin.client import BrokerError, Client

    try:
        with Client(url, token, home=home) as client:
            yield client
    except BrokerError as error:
        advice = "; pass it as --token or TOCSIN_TOKEN" if error.status == 401 else ""
        raise TocsinError(plain(f"{error}{advice}"), error.field) from None
