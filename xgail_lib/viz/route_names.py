"""The names on a map of routes: each destination has one, and none lies across a route."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from xgail_lib.taxi.advising.advice import Advice
from xgail_lib.viz.style import BLUE

# In widths of the map. A report's browser sets the names, so their size can only be allowed for.
LETTER, LINE, GAP = 0.026, 0.075, 0.03
LONGEST_NAME = 34
_BEFORE = {"center": 0.5, "left": 0.0, "right": 1.0}  # the share of a name that lies left of its anchor
_HALO = [patheffects.withStroke(linewidth=2.2, foreground="white")]


def name_routes(axes: Axes, routes: Sequence[Advice]) -> None:
    """Ring and name each destination, and take off the map's names that would hide one or cross a route."""
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    origin, unit = np.array([west, south]), (east - west) * np.array([1, 1 / float(axes.get_aspect())])
    frame = shapely.box(0, 0, 1, (north - south) / unit[1])

    def on_map(lat_and_lon: Sequence) -> np.ndarray:
        return (np.array(lat_and_lon)[..., ::-1] - origin) / unit

    lines = [shapely.LineString(on_map([one.route[0], *one.route])) for one in routes]
    taken = shapely.union_all(shapely.buffer(lines, GAP / 2))
    others = [text for text in axes.texts if isinstance(text, Annotation) and text.get_text()]
    goals = {_short(one.toward): one.goal for one in routes if one.toward and one.goal}
    for name, (lat, lon) in goals.items():
        ring: dict[str, Any] = {"color": BLUE, "fillstyle": "none", "markersize": 10, "path_effects": _HALO}
        axes.plot(lon, lat, "o", scalex=False, scaley=False, **ring)
        anchor, side = _clearest(name, on_map([lat, lon]), taken, frame)
        lettering: dict[str, Any] = {
            "fontsize": 7,
            "weight": "bold",
            "path_effects": _HALO,
            "parse_math": False,
        }
        axes.annotate(name, origin + anchor * unit, (0, 3), textcoords="offset points", ha=side, **lettering)
        taken |= _extent(name, anchor, side)
    for text in others:
        name, side = text.get_text(), text.get_horizontalalignment()
        if name in goals or taken.intersects(_extent(name, on_map(text.xy[::-1]), side)):
            text.remove()
            for dot in list(axes.lines):
                if dot.get_color() == "k" and np.array_equal(dot.get_xydata(), [text.xy]):
                    dot.remove()


def _short(toward: str) -> str:
    name = toward.removeprefix("a spot ").removeprefix("the ")
    name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
    return name[:1].upper() + name[1:]


def _clearest(
    name: str, goal: np.ndarray, taken: shapely.Geometry, frame: shapely.Geometry
) -> tuple[np.ndarray, str]:
    """The nearest anchor and alignment that keep a name on the map and off what is `taken`, if any do."""
    choices = []
    for gap in GAP * np.arange(1, 6):
        shifts = [((0, up), side) for up in (gap, -gap - LINE) for side in _BEFORE]
        shifts += [((gap, -LINE / 2), "left"), ((-gap, -LINE / 2), "right")]
        choices += [(goal + shift, side) for shift, side in shifts]

    def hidden(choice: tuple[np.ndarray, str]) -> float:
        extent = _extent(name, *choice)
        return round((extent & taken).area + 10 * (extent - frame).area, 6)

    return min(choices, key=hidden)


def _extent(name: str, anchor: np.ndarray, side: str) -> shapely.Geometry:
    width = LETTER * len(name)
    left = anchor[0] - _BEFORE[side] * width
    return shapely.box(left, anchor[1], left + width, anchor[1] + LINE)
