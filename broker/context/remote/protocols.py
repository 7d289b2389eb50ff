"""The requests of CDS XMatch, TAP and Simple Cone Search."""

from collections.abc import Callable
from typing import Any

import httpx

from broker.context.remote.replies import MOST_ROWS, read_reply
from broker.context.settings import RemoteArchive
from schemas.arrays import FloatArray
from schemas.context import Match
from schemas.errors import UnavailableError

BATCH = {"xmatch": 2000, "tap": 50, "cone": 1}
"""The positions in one request. XMatch takes 100 MB and returns 2 million rows at most."""
TIMEOUT_S = 120
MOST_BYTES = 1 << 28
UPLOADED = ("tocsin_row", "tocsin_ra", "tocsin_dec")


def request(method: str, url: str, **arguments: Any) -> bytes | None:
    """The body of a reply; None for a 404. Any other failure is an `UnavailableError`."""
    try:
        with httpx.stream(
            method, url, timeout=TIMEOUT_S, follow_redirects=True, **arguments
        ) as reply:
            if reply.status_code == 404:
                return None
            if not reply.is_success:
                raise UnavailableError(f"the service answered {reply.status_code}")
            body = bytearray()
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise UnavailableError("the service's reply is too long")
            return bytes(body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnavailableError(f"the service cannot be reached ({error})") from error


def _xmatch(archive: RemoteArchive, ra: list[float], dec: list[float]) -> bytes | None:
    rows = "".join(f"{i},{x:.7f},{y:.7f}\n" for i, (x, y) in enumerate(zip(ra, dec, strict=True)))
    form = {
        "request": "xmatch",
        "RESPONSEFORMAT": "csv",
        "MAXREC": MOST_ROWS,
        "colRA1": UPLOADED[1],
        "colDec1": UPLOADED[2],
        "cat2": archive.table,
        "distMaxArcsec": archive.radius_arcsec,
    }
    upload = {"cat1": ("cat1.csv", f"{','.join(UPLOADED)}\n{rows}")}
    return request("POST", archive.url, data=form, files=upload)


def _quoted(name: str) -> str:
    plain = name.replace(".", "_").isidentifier()
    return name if plain else '"' + name.strip('"').replace('"', '""') + '"'


def _tap(archive: RemoteArchive, ra: list[float], dec: list[float]) -> bytes | None:
    point = ", ".join(_quoted(archive.columns.get(axis, axis)) for axis in ("ra", "dec"))
    radius = archive.radius_arcsec / 3600
    cones = " OR ".join(
        f"1 = CONTAINS(POINT('ICRS', {point}), CIRCLE('ICRS', {x:.7f}, {y:.7f}, {radius:.8f}))"
        for x, y in zip(ra, dec, strict=True)
    )
    query = f"SELECT * FROM {_quoted(archive.table)} WHERE {cones}"
    form = {"REQUEST": "doQuery", "LANG": "ADQL", "MAXREC": MOST_ROWS, "QUERY": query}
    return request("POST", archive.url.rstrip("/").removesuffix("/sync") + "/sync", data=form)


def _cone(archive: RemoteArchive, ra: list[float], dec: list[float]) -> bytes | None:
    joiner = "" if archive.url.endswith(("?", "&")) else "&" if "?" in archive.url else "?"
    cone = f"RA={ra[0]:.7f}&DEC={dec[0]:.7f}&SR={archive.radius_arcsec / 3600:.8f}"
    return request("GET", archive.url + joiner + cone)


PROTOCOLS: dict[str, Callable[[RemoteArchive, list[float], list[float]], bytes | None]] = {
    "xmatch": _xmatch,
    "tap": _tap,
    "cone": _cone,
}


def ask(archive: RemoteArchive, ra: FloatArray, dec: FloatArray) -> list[list[Match]]:
    """The matches at each of up to `BATCH` positions, the closest first, from one request."""
    reply = PROTOCOLS[archive.protocol](archive, ra.tolist(), dec.tolist())
    if reply is None:
        raise UnavailableError("the service answered 404")
    return read_reply(archive, reply, ra, dec)
