"""Downloads catalogues from their publishers."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from broker.context import shelf
from broker.context.install import add_catalog
from broker.context.recipe import Recipe, load_recipe, recipe_names
from broker.context.settings import TnsSettings
from schemas.errors import InvalidInputError, UnavailableError

STARTER = "starter"
ALIASES = {"bzcat": "bzcat5", "glade+": "glade", "sfd": "dust", "mpc": "mpcorb"}
TIMEOUT_S = 600
"""VizieR is silent for minutes while it gathers a large table."""

Progress = Callable[[int, int | None], None]
"""Told the bytes so far, and the total if the publisher states it."""


def fetchable() -> dict[str, Recipe]:
    """The recipes that say where to download."""
    recipes = {name: load_recipe(name) for name in recipe_names()}
    return {name: recipe for name, recipe in recipes.items() if recipe.download}


def choose(names: list[str]) -> dict[str, Recipe]:
    """The recipes that these names, or `starter`, stand for."""
    known = fetchable()
    chosen: dict[str, Recipe] = {}
    for asked in names:
        name = ALIASES.get(asked.lower(), asked.lower())
        if name == STARTER:
            chosen |= {key: x for key, x in known.items() if x.download and x.download.starter}
        elif name in known:
            chosen[name] = known[name]
        else:
            options = ", ".join([STARTER, *known])
            raise InvalidInputError(f"cannot fetch {asked!r}; choose from {options}", "name")
    return chosen


def fetch(
    folder: Path,
    name: str,
    recipe: Recipe,
    *,
    mirror: str | None = None,
    tns: TnsSettings | None = None,
    progress: Progress = lambda done, total: None,
) -> shelf.Entry:
    """Download and install. A `mirror` stands in for the scheme and host of the address."""
    assert recipe.download
    url = recipe.download.url
    if mirror:
        url = mirror.rstrip("/") + httpx.URL(url).raw_path.decode()
    request = (
        _tns_login(tns) if recipe.kind == "tns" else {"method": "GET", "follow_redirects": True}
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for interrupted in folder.glob(f".{name}.*.download"):
            interrupted.unlink()
        with tempfile.NamedTemporaryFile(
            dir=folder, prefix=f".{name}.", suffix=".download"
        ) as file:
            with httpx.stream(url=url, timeout=TIMEOUT_S, **request) as reply:
                if not reply.is_success:
                    raise httpx.HTTPError(f"the server answered {reply.status_code}")
                total = int(reply.headers.get("content-length", 0)) or None
                for chunk in reply.iter_bytes():
                    file.write(chunk)
                    progress(reply.num_bytes_downloaded, total)
            file.flush()
            # A mirror may rightly hold only part of a catalogue.
            min_rows = 1 if mirror else recipe.download.min_rows
            return add_catalog(folder, name, Path(file.name), recipe, min_rows)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, InvalidInputError) as error:
        raise UnavailableError(f"cannot fetch {name} from {url}: {error}") from error


def _tns_login(tns: TnsSettings | None) -> dict[str, Any]:
    if tns is None:
        raise InvalidInputError(
            "the Transient Name Server needs a bot's login: set bot_id, bot_name and api_key "
            "under [context.tns] in tocsin.toml",
            "context.tns",
        )
    marker = json.dumps({"tns_id": tns.bot_id, "type": "bot", "name": tns.bot_name})
    return {
        "method": "POST",
        "headers": {"user-agent": f"tns_marker{marker}"},
        "data": {"api_key": tns.api_key.get_secret_value()},
    }
