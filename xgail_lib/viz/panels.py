"""Maps for a web page. matplotlib draws the picture, and the browser sets the words on top of it.

So a name in any script finds a font, and stays legible however small the map is shown.
"""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Annotation, Text

from xgail_lib.viz.style import to_png

DPI = 170


class Label(NamedTuple):
    text: str
    left: float  # % of the picture
    bottom: float
    style: str  # "left", "center", "right" or "badge"


class Key(NamedTuple):
    colours: list[str]
    ticks: list[str]  # at the left end, the middle and the right end
    unit: str


@dataclass(frozen=True)
class Panel:
    title: str
    picture: str  # a data address
    tallness: float  # height over width
    labels: list[Label]
    key: Key | None


def make_panel(
    title: str,
    draw: Callable[[Axes], Any],
    unit: str = "",
    in_units: Callable[[np.ndarray], np.ndarray] = np.asarray,
    width: float = 1.9,
) -> Panel:
    """`draw` a map `width` inches wide. With a `unit`, its first image gets a colour key."""
    figure = Figure()
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    draw(axes)
    for bar in figure.axes[1:]:  # the page has its own key
        bar.set_visible(False)
    axes.set_position((0, 0, 1, 1))
    tallness = float(axes.get_data_ratio()) * float(axes.get_aspect())
    figure.set_size_inches(np.array([1, tallness]) * width / max(1, tallness / 2))
    axes.set_aspect("auto")
    labels = [_lifted(text, axes) for text in list(axes.texts) if text.get_text()]
    picture = f"data:image/png;base64,{base64.b64encode(to_png(figure, DPI)).decode()}"
    return Panel(title, picture, tallness, labels, _key(axes.images[0], unit, in_units) if unit else None)


def _lifted(text: Text, axes: Axes) -> Label:
    """Take a text off the picture, noting where it stood."""
    if isinstance(text, Annotation):
        pixels = axes.transData.transform(text.xy)
    else:
        pixels = text.get_transform().transform(text.get_position())
    left, bottom = 100 * axes.transAxes.inverted().transform(pixels)
    text.remove()
    style = "badge" if text.get_bbox_patch() else text.get_horizontalalignment()
    return Label(text.get_text(), round(left, 1), round(bottom, 1), style)


def _key(image: AxesImage, unit: str, in_units: Callable[[np.ndarray], np.ndarray]) -> Key:
    norm: Any = image.norm
    values = in_units(np.asarray(norm.inverse(np.array([0, 0.5, 1]))))
    ticks = [f"{float(f'{value:.2g}'):,g}".replace("-", "−") for value in values]
    shown: Any = np.ma.masked_invalid(np.ma.asarray(image.get_array()))
    ticks[0] = "≤ " * bool(shown.min() < norm.vmin) + ticks[0]
    ticks[-1] = "≥ " * bool(shown.max() > norm.vmax) + ticks[-1]
    return Key([to_hex(colour) for colour in image.cmap(np.linspace(0, 1, 9))], ticks, unit)
