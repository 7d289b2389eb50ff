"""A target's finding chart, as PNG: north up and east to the left."""

from collections.abc import Sequence
from itertools import product
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from broker.followup.charts import png
from broker.sky.pictures import Landmark, Picture, offsets_arcsec
from broker.sky.sexagesimal import sexagesimal
from schemas.arrays import FloatArray

INSET = 0.28
LEAST_PEAK_SIGMAS = 15
BARE_ARCSEC = 32.0
MARK, LANDMARK = "#d1342f", "#1463c4"


def _place(landmark: Landmark) -> str:
    return " ".join(sexagesimal(landmark.ra, landmark.dec))


def _field(axes: Axes, picture: Picture | None, reach: float) -> None:
    """The picture, with a mark that points at the target without hiding it."""
    if picture is not None and np.isfinite(picture.pixels).any():
        faint, sky, bright = np.nanpercentile(picture.pixels, [16, 50, 99.7])
        noise = max(sky - faint, 1e-9)
        shades = np.arcsinh((picture.pixels - sky) / (3 * noise))
        darkest = np.arcsinh(max((bright - sky) / noise, LEAST_PEAK_SIGMAS) / 3)
        placed = Affine2D(np.vstack([picture.to_sky, [0, 0, 1]])) + axes.transData
        axes.imshow(shades, "gray_r", vmin=-0.5, vmax=darkest, origin="lower", transform=placed)
    arm = np.maximum(reach * np.array([0.05, 0.16]), [1.2, 2.4])
    axes.plot(arm, [0, 0], [0, 0], arm, color=MARK, lw=2)
    axes.set(xlim=(reach, -reach), ylim=(-reach, reach), aspect="equal")


def legend_line(letter: str, landmark: Landmark, target: Landmark) -> str:
    """A landmark, and the move that takes a telescope from it to the target."""
    east, north = offsets_arcsec(landmark.ra, landmark.dec, target.ra, target.dec)
    move = f"{abs(east):6.2f}″ {'EW'[int(east < 0)]} {abs(north):6.2f}″ {'NS'[int(north < 0)]}"
    return f"{letter}  {_place(landmark)}  {move}  {landmark.name[:28]}"


def _close_up(axes: Axes, picture: Picture, places: Sequence[FloatArray]) -> None:
    """Set a picture in the corner that is furthest from every landmark."""
    taken = [(axes.transData + axes.transAxes.inverted()).transform(place) for place in places]

    def room(corner: tuple[float, ...]) -> float:
        middle = np.array(corner) + INSET / 2
        return min((float(np.abs(place - middle).max()) for place in taken), default=0)

    left, bottom = max(product((1 - INSET, 0), repeat=2), key=room)
    inset = axes.inset_axes((left, bottom, INSET, INSET), xticks=[], yticks=[])
    _field(inset, picture, picture.reach_arcsec)
    words = f"alert, {2 * picture.reach_arcsec:.0f}″"
    inset.text(0.03, 0.03, words, transform=inset.transAxes, size=8, color=MARK)


def finding_chart(
    target: Landmark, caption: str, landmarks: Sequence[Landmark], pictures: Sequence[Picture]
) -> bytes:
    """The first picture is the field, and a second is a close-up."""
    figure = Figure(figsize=(6.6, 7.4 + 0.17 * len(landmarks)), layout="constrained")
    axes, field = figure.subplots(), pictures[0] if pictures else None
    places = [offsets_arcsec(target.ra, target.dec, ra, dec) for _, ra, dec in landmarks]
    reach = field.reach_arcsec if field else BARE_ARCSEC
    _field(axes, field, max([reach, *(1.08 * np.abs(place).max() for place in places)]))
    for picture in pictures[1:]:
        _close_up(axes, picture, places)
    lines = ["Each source, and the offset from it to the target:"]
    for letter, landmark, place in zip(ascii_uppercase, landmarks, places, strict=False):
        axes.plot(*place, "o", mfc="none", ms=13, mew=1.4, color=LANDMARK)
        axes.annotate(letter, tuple(place), (8, 7), textcoords="offset points", color=LANDMARK)
        lines.append(legend_line(letter, landmark, target))
    axes.set(xlabel="East of the target (arcsec)", ylabel="North of the target (arcsec)")
    title = f"{target.name}\n{_place(target)} (ICRS)\n{caption}"
    axes.set_title(title, fontsize=10, parse_math=False)
    if landmarks:
        figure.supxlabel("\n".join(lines), family="monospace", size=8, ma="left", parse_math=False)
    return png(figure)
