"""Which broker to call, and with which token."""

import os
from pathlib import Path
from typing import NamedTuple

from tocsin.note import URL_FILE, running_digest

DEFAULT_URL = "http://127.0.0.1:8000"


class Address(NamedTuple):
    """A broker's root URL, without `/v1`, and the token that is meant for it."""

    url: str
    token: str | None


def _root(url: str) -> str:
    url = url.strip().partition("#")[0].rstrip("/").removesuffix("/v1")
    return url if "://" in url else f"http://{url}"


def _noted(path: Path) -> str | None:
    try:
        return path.read_text().strip() or None
    except OSError:
        return None


def find(url: str | None, token: str | None, home: str | Path | None) -> Address:
    """What is given, or else the environment's, or else what `tocsin serve` noted in its home.

    A token that was found, not given, goes only to the URL that it was found with, and a home's
    only while its server runs.
    """
    folder = Path(home or os.environ.get("TOCSIN_HOME") or "~/.tocsin").expanduser()
    set_url, own_url = os.environ.get("TOCSIN_URL"), _noted(folder / URL_FILE)
    url = _root(url or set_url or own_url or DEFAULT_URL)
    if not token and (not set_url or _root(set_url) == url):
        token = os.environ.get("TOCSIN_TOKEN")
    if not token and own_url and _root(own_url) == url and running_digest(folder) is not None:
        token = _noted(folder / "token")
    return Address(url, token.strip() if token else None)
