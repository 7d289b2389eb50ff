"""Positions, angles and times as users hold them, turned into the API's plain numbers."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord
    from astropy.time import Time
    from astropy.units import Quantity

Position: TypeAlias = "SkyCoord | str | tuple[Any, Any]"
"""A `SkyCoord` in any frame, (ra, dec) in ICRS degrees, or text in degrees or sexagesimal."""
Angle: TypeAlias = "Quantity | float"
"""A plain number is in arcseconds."""
When: TypeAlias = "Time | date | str | float"
"""A `Time` in any scale, a datetime (UTC unless it has a zone), ISO 8601 text, an MJD or a JD."""


def _in(value: Any, unit: str) -> Any:
    """A number or list of them, converted if it has a unit and taken as it is otherwise."""
    if getattr(value, "unit", None) is not None:
        from astropy.units import Quantity

        value = Quantity(value).to_value(unit)
    return value.tolist() if hasattr(value, "tolist") else value


def degrees(position: Position) -> tuple[Any, Any]:
    """ICRS (ra, dec): two numbers, or two lists of them."""
    if isinstance(position, str):
        from astropy.coordinates import SkyCoord

        words = position.replace(",", " ").replace("−", "-").split()
        decimal = len(words) == 2 and not set(":h") & set(words[0].lower())
        position = SkyCoord(" ".join(words), unit=("deg" if decimal else "hourangle", "deg"))
    ra, dec = (position.icrs.ra, position.icrs.dec) if hasattr(position, "icrs") else position
    if isinstance(ra, str):
        return degrees(f"{ra} {dec}")
    return _in(ra, "deg"), _in(dec, "deg")


def axes(positions: Any) -> tuple[list[float], list[float]]:
    """ICRS degrees, from a `Position`, a list of them, a table, or a tuple of two columns."""
    if hasattr(positions, "keys"):
        columns = {str(name).strip().lower(): name for name in positions.keys()}  # noqa: SIM118
        if not {"ra", "dec"} <= columns.keys():
            raise ValueError(f"there are no columns ra and dec among: {', '.join(columns)}")
        positions = positions[columns["ra"]], positions[columns["dec"]]
    if isinstance(positions, str) or hasattr(positions, "icrs"):
        ra, dec = degrees(positions)
        return (ra, dec) if isinstance(ra, list) else ([ra], [dec])
    several = [getattr(item, "ndim", isinstance(item, list | tuple)) for item in positions]
    if len(several) == 2 and not any(several) and _is_coordinate(positions[0]):
        positions = [positions]
    elif len(several) == 2 and all(several) and not _are_pairs(positions):
        ra, dec = (_in(column, "deg") for column in positions)
        if len(ra) != len(dec):
            raise ValueError(f"there are {len(ra)} ra but {len(dec)} dec")
        positions = zip(ra, dec, strict=True)
    pairs = [degrees(position) for position in positions]
    return [ra for ra, _ in pairs], [dec for _, dec in pairs]


def _is_coordinate(item: Any) -> bool:
    """Whether this is an RA alone, and not a whole position."""
    if isinstance(item, str):
        return len(item.replace(",", " ").split()) in (1, 3)
    return not hasattr(item, "icrs")


def _are_pairs(two: Any) -> bool:
    """Whether two sequences are two positions, and not the columns of RA and Dec."""
    if any(len(each) != 2 for each in two):
        return False
    pairs, columns = all(isinstance(each, tuple) for each in two), isinstance(two, tuple)
    if pairs == columns:
        raise ValueError(
            "these could be two positions or two columns; "
            "write [(ra, dec), (ra, dec)] or ([ra, ra], [dec, dec])"
        )
    return pairs


def arcseconds(angle: "Angle | None") -> float | None:
    """An angle in arcseconds."""
    return None if angle is None else float(_in(angle, "arcsec"))


def plain(value: Any) -> Any:
    """A value that JSON can hold. A time becomes an MJD or ISO text; a masked cell, None."""
    if hasattr(value, "utc"):
        value = value.utc.mjd
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(inner) for inner in value]
    if getattr(value, "unit", None) is not None:
        value = value.value
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if value != value else value


UNITS = {
    "ra": "deg",
    "dec": "deg",
    "deg": "deg",
    "arcsec": "arcsec",
    "mpc": "Mpc",
    "days": "d",
    "s": "s",
    "mag": "mag",
    "mag_per_day": "mag/d",
    "njy": "nJy",
    "bits": "bit",
}


def unit_of(name: str) -> str | None:
    """The unit with which a name ends."""
    padded = f"_{name.removesuffix('_err')}"
    return next((unit for ending, unit in UNITS.items() if padded.endswith(f"_{ending}")), None)


def conditions(
    classes: Any, near: "Position | None", radius: "Angle | None", others: Mapping[str, Any]
) -> dict[str, Any]:
    """The conditions of a search or filter that were given, under the API's names."""
    ra, dec = (None, None) if near is None else degrees(near)
    wanted = {"class": plain(classes), "ra": ra, "dec": dec, "radius_arcsec": arcseconds(radius)}
    for name, value in others.items():
        unit = unit_of(name)
        wanted[name] = plain(_in(value, unit) if unit else value)
    return {name: value for name, value in wanted.items() if value is not None}
