"""From a service's table to matches. An error or a cut reply is never taken for "no match"."""

import io
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
from lxml import etree

from broker.context.index import PLACE, Index, as_places
from broker.context.matching import chance_probability
from broker.context.settings import RemoteArchive
from broker.context.sources import ROLES
from schemas import tables
from schemas.arrays import FloatArray
from schemas.context import Match
from schemas.errors import InvalidInputError, UnavailableError
from schemas.tables.files import from_astropy

MOST_ROWS = 200_000
MOST_MATCHES = 5
UCDS = {
    "ra": ("pos.eq.ra;meta.main", "pos_eq_ra_main"),
    "dec": ("pos.eq.dec;meta.main", "pos_eq_dec_main"),
    "name": ("meta.id;meta.main", "id_main"),
}


def read_reply(
    archive: RemoteArchive, reply: bytes, ra: FloatArray, dec: FloatArray
) -> list[list[Match]]:
    """Share a reply's rows among the positions asked about by where they lie, the closest first."""
    try:
        xml = reply.lstrip().startswith(b"<")
        table, marked = _read_votable(reply) if xml else (tables.read_table(reply), {})
        if table.num_rows >= MOST_ROWS:
            raise UnavailableError("the service's reply was cut short; use a smaller radius")
        named = {str(role): name for role, name in archive.columns.items()}
        sources = _sources(table, {**_usual_columns(table), **marked, **named})
    except InvalidInputError as error:
        raise UnavailableError(f"the service's reply cannot be used: {error}") from error

    rows = np.array([(x.ra, x.dec, 0, i) for i, x in enumerate(sources)], [*PLACE, ("row", "<u4")])
    index = Index.of(rows)
    owners, found, separations = index.search(as_places(ra, dec, archive.radius_arcsec))
    chances = chance_probability(separations, np.array(archive.density_deg2))
    matches: list[list[Match]] = [[] for _ in ra]
    for pair in np.argsort(separations, kind="stable").tolist():
        match = replace(
            sources[index.rows["row"][found[pair]]],
            separation_arcsec=round(float(separations[pair]), 3),
            chance_probability=float(f"{chances[pair]:.3g}"),
        )
        if match not in (kept := matches[owners[pair]]) and len(kept) < MOST_MATCHES:
            kept.append(match)
    return matches


def _usual_columns(table: pa.Table) -> dict[str, str]:
    found: dict[str, str] = {}
    for role in ("ra", "dec", "name", "type", "mag", "redshift"):
        names = [name for alias in ROLES[role] if (name := tables.find_column(table, [alias]))]
        if role in ("ra", "dec"):
            # XMatch repeats the upload first, so of two positions the later is the archive's.
            found[role] = max(names, key=table.column_names.index, default=role)
        elif names:
            found[role] = names[0]
    return found


def _sources(table: pa.Table, columns: dict[str, str]) -> list[Match]:
    column = {
        x: tables.require_column(table, [name], f"columns.{x}") for x, name in columns.items()
    }
    ra, dec = tables.positions(table, column["ra"], column["dec"])
    words = {x: tables.texts(table, column[x]) for x in ("name", "type") if x in column}
    numbers = {x: tables.numbers(table, column[x]) for x in ("mag", "redshift") if x in column}

    def word(role: str, row: int) -> str | None:
        return words[role][row] or None if role in words else None

    def number(role: str, row: int) -> float | None:
        return (
            float(numbers[role][row])
            if role in numbers and math.isfinite(numbers[role][row])
            else None
        )

    return [
        Match(
            *(word("name", i), word("type", i), float(ra[i]), float(dec[i]), 0.0),
            mag=number("mag", i),
            redshift=number("redshift", i),
        )
        for i in np.flatnonzero(np.isfinite(ra + dec)).tolist()
    ]


def _read_votable(reply: bytes) -> tuple[pa.Table, dict[str, str]]:
    """A reply's table, and the columns that its UCDs point out."""
    from astropy.io import votable

    try:
        root = etree.fromstring(reply, etree.XMLParser(resolve_entities=False, huge_tree=True))
        for note in root.iter("{*}INFO", "{*}PARAM"):
            names, value = {note.get("name"), note.get("ID")}, note.get("value") or ""
            if "Error" in names or ("QUERY_STATUS" in names and value.upper() != "OK"):
                said = " ".join(f"{value} {' '.join(map(str, note.itertext()))}".split())
                raise UnavailableError(f"the service reported: {said[:200]}")
        table = votable.parse(io.BytesIO(reply), verify="ignore").get_first_table()
        ucds = {(field.ucd or "").lower(): field.name for field in table.fields}
        marked = {role: ucds[ucd] for role in UCDS for ucd in UCDS[role] if ucd in ucds}
        return from_astropy(table.to_table(use_names_over_ids=True)), marked
    except (ValueError, IndexError, etree.XMLSyntaxError) as error:
        raise UnavailableError(f"the service's reply holds no table ({error})") from error
