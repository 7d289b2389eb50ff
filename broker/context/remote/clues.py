"""The evidence in a remote archive's stored answers."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from broker.context.catalog import MATCH_SIGMAS
from broker.context.inquiry import Clue
from broker.context.matching import match_odds
from broker.context.meanings import Glossary
from broker.context.recipe import Recipe
from broker.context.settings import RemoteArchive
from schemas.context import Match


@cache
def _glossary(kind: str) -> Glossary:
    return Glossary(Recipe(kind))


@lru_cache(4096)
def _meaning(kind: str, code: str) -> str:
    return _glossary(kind)[code]


def clues_of(archive: RemoteArchive, owner: int, matches: Sequence[Match]) -> list[Clue]:
    """The evidence in an archive's matches, whose radius is taken to span their errors."""
    if not matches:
        return []
    separations = np.array([match.separation_arcsec for match in matches])
    error, density = np.array([archive.radius_arcsec / MATCH_SIGMAS, archive.density_deg2])
    return [
        Clue(owner, archive.kind, _meaning(archive.kind, x.type or ""), x.separation_arcsec, odds)
        for x, odds in zip(matches, match_odds(separations, error, density).tolist(), strict=True)
    ]
