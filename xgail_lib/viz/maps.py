"""Maps of a city and of one driver's window, north up, over streets drawn from the density of fixes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from xgail_lib.explain.models import as_array
from xgail_lib.taxi.explaining.sentences import Sentence
from xgail_lib.taxi.learning.observations import REACH, Observer
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import SPLITS, City
from xgail_lib.taxi.world.grid import ACTIONS, METRES_PER_DEGREE, STEPS
from xgail_lib.taxi.world.places import Place
from xgail_lib.viz.style import AMOUNT, BLUE, PAGE_WIDTH, SIGNED, YELLOW

SHORT_ACTIONS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW", "stay", "pick\nup")
OUT_OF_REACH = "#dde3e8"
_INK = LinearSegmentedColormap.from_list("ink", [(0, 0, 0, 0), (0, 0, 0, 1)])
_HALO = [patheffects.withStroke(linewidth=2.2, foreground="white")]

_LETTERING: dict[str, Any] = {"fontsize": 7, "path_effects": _HALO, "parse_math": False}
LONGEST_NAME = 22

Box = tuple[float, float, float, float]  # west, east, south, north, as matplotlib orders them


def draw_city(
    axes: Axes,
    city: City,
    values: Any = None,
    *,
    label: str = "",
    names: int = 9,
    box: Box | None = None,
    **colours: Any,
) -> None:
    """The streets, over any `values` (rows, columns), with a colour bar if they have a `label`.

    `colours` go to `imshow`.
    """
    if values is not None:
        image = _cells(axes, np.reshape(values, city.grid.shape), city.reachable, _extent(city), **colours)
        if label:
            axes.figure.colorbar(image, ax=axes, label=label, location="bottom", shrink=0.85, pad=0.02)
    _backdrop(axes, city, box or _extent(city), ink=0.85 if values is None else 0.3, names=names)


def draw_seeking(axes: Axes, city: City, numbered: Sequence[int] = (), label: str = "") -> None:
    """The decisions in each cell, with the cells of some states `numbered`."""
    decisions = sum(city.by_cell(split).sum(1) for split in SPLITS)
    badges = np.stack(city.grid.centre(city.space.cell(np.array(numbered, int))), 1)
    room = np.array([0.035 * city.grid.rows, 0.2 * city.grid.columns]) * city.grid.cell_size
    clear = tuple(place for place in city.places if not (abs(badges - place[1:]) < room).all(1).any())
    draw_city(axes, replace(city, places=clear), np.maximum(decisions, 1), label=label, norm=LogNorm())
    badge = {"boxstyle": "circle,pad=0.15", "facecolor": BLUE, "edgecolor": "white"}
    for number, (lat, lon) in enumerate(badges, 1):
        axes.text(
            lon, lat, str(number), color="white", size=7, weight="bold", ha="center", va="center", bbox=badge
        )


def draw_window(
    axes: Axes,
    observe: Observer,
    state: int,
    values: Any,
    *,
    action: int | None = None,
    names: int = 0,
    **colours: Any,
) -> AxesImage:
    """`values` (15, 15) round a driver, whose cell is outlined and whose `action` is an arrow."""
    grid, box = observe.city.grid, window_box(observe.city, state)
    image = _cells(axes, as_array(values), observe.valid(state), box, **colours)
    _backdrop(axes, observe.city, box, ink=0.22, names=names, taken=[(0.5, 0.47)])
    lat, lon = map(float, grid.centre(observe.city.space.cell(state)))
    size = grid.cell_size
    axes.add_patch(
        Rectangle((lon - size / 2, lat - size / 2), size, size, fill=False, lw=1.2, path_effects=_HALO)
    )
    if action is not None and STEPS[action].any():
        down, across = STEPS[action] / np.hypot(*STEPS[action]) * 2.8 * size
        style = {"arrowstyle": "-|>", "color": "k", "shrinkA": 5, "path_effects": _HALO}
        axes.annotate("", (lon + across, lat - down), (lon, lat), arrowprops=style)
    return image


def draw_traffic(
    panels: Sequence[Axes],
    observe: Observer,
    state: int,
    observation: Any,
    *,
    bars: bool = True,
    **options: Any,
) -> None:
    """An observation's maps, with colour bars in real units."""
    for axes, channel in zip(panels, observe.map_channels, strict=True):
        image = draw_window(axes, observe, state, observation[channel], vmin=0, vmax=1, **options)
        options.pop("names", None)
        if bars:
            unit_bar(image, axes, observe, channel)


def unit_bar(image: AxesImage, axes: Any, observe: Observer, channel: int, **options: Any) -> None:
    """A colour bar under `axes` that reads a scaled channel in its real units."""
    bar = np.ravel(axes)[0].figure.colorbar(
        image, ax=axes, label=observe.city.channels[channel - 1].unit, location="bottom", pad=0.03, **options
    )
    ticks = np.linspace(0, 1, 4)
    bar.set_ticks(ticks.tolist(), labels=[f"{float(f'{v:.2g}'):g}" for v in observe.in_units(channel, ticks)])
    first, *_, last = bar.ax.get_xticklabels()  # turned inward, so that bars side by side read apart
    first.set_horizontalalignment("left")
    last.set_horizontalalignment("right")


def draw_signed(
    panels: Sequence[Axes] | np.ndarray,
    observe: Observer,
    state: int,
    maps: Any,
    label: str,
    *,
    limit: float | None = None,
    **options: Any,
) -> None:
    """Maps (n, 15, 15) on one diverging scale, red above zero and blue below."""
    limit = limit or float(np.abs(as_array(maps)).max()) or 1.0
    for axes, values in zip(panels, maps, strict=True):
        image = draw_window(
            axes, observe, state, values, cmap=SIGNED, norm=Normalize(-limit, limit), **options
        )
        options.pop("names", None)
    # Without panchor=False, the bar would pull the panels out of their columns.
    bar: dict[str, Any] = {"pad": 0.015, "aspect": 14, "shrink": 0.92, "panchor": False}
    panels[0].figure.colorbar(image, ax=list(panels), label=label, **bar)


def draw_clusters(
    axes: Axes, city: City, state: int, labels: np.ndarray, least: int = 2, **style: Any
) -> None:
    """Outline the clusters (15, 15) of at `least` so many cells."""
    west, _, _, north = window_box(city, state)
    joined = (labels >= 0) & (np.bincount(labels.ravel() + 1)[labels + 1] >= least)
    padded = np.pad(np.where(joined, labels, -1), 1, constant_values=-1)
    size, style = city.grid.cell_size, {"color": "k", "linewidth": 0.8, **style}
    row, column = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    axes.hlines(north - row * size, west + column * size, west + (column + 1) * size, **style)
    row, column = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    axes.vlines(west + column * size, north - row * size, north - (row + 1) * size, **style)


def draw_reasons(axes: Axes, city: City, state: int, sentence: Sentence, channel: int) -> None:
    """Outline the regions of one channel that a sentence gives as reasons, and star the places it names."""
    west, east, _, _ = window_box(city, state)
    for clause, place in zip(sentence.clauses, sentence.places, strict=True):
        if clause.subject.channel != channel:
            continue
        for colour, width in (("k", 2.4), (YELLOW, 1.3)):
            pen = {"color": colour, "linewidth": width, "capstyle": "projecting"}
            draw_clusters(axes, city, state, clause.subject.cells - 1, least=1, **pen)
        if place:
            star: dict[str, Any] = {
                "color": YELLOW,
                "markersize": 7,
                "markeredgecolor": "k",
                "markeredgewidth": 0.5,
            }
            axes.plot(place.lon, place.lat, "*", **star)
            _write_name(axes, place, (place.lon - west) / (east - west))


def draw_actions(axes: Axes, series: dict[str, Any], label: str = "share of decisions (%)") -> None:
    """Grouped bars of ten probabilities each."""
    width = 0.8 / len(series)
    for index, (name, shares) in enumerate(series.items()):
        axes.bar(
            np.arange(len(ACTIONS)) + (index + 0.5) * width - 0.4, 100 * as_array(shares), width, label=name
        )
    axes.set_xticks(range(len(ACTIONS)), SHORT_ACTIONS)
    axes.set_ylabel(label)
    if len(series) > 1:
        axes.legend()


def channel_grid(
    rows: Sequence[str], *, titles: Sequence[str] = TRAFFIC, extra: float = 0.3
) -> tuple[Figure, Any]:
    """A figure with a named row of window panels for each of `rows`; `extra` inches make room for bars."""
    height = len(rows) * 8.4 / max(len(titles), 4) + extra
    figure, panels = plt.subplots(len(rows), len(titles), figsize=(PAGE_WIDTH, height), squeeze=False)
    for axes, title in zip(panels[0], titles, strict=True):
        axes.set_title(title)
    for axes, name in zip(panels[:, 0], rows, strict=True):
        axes.set_ylabel(name)
    return figure, panels


def window_box(city: City, state: int) -> Box:
    lat, lon = map(float, city.grid.centre(city.space.cell(state)))
    half = (REACH + 0.5) * city.grid.cell_size
    return lon - half, lon + half, lat - half, lat + half


def box_round(city: City, points: Sequence[tuple[float, float]]) -> Box:
    """A square that holds these latitudes and longitudes with room to spare, and is no less than a window."""
    lat, lon = np.array(points).T
    half = max(np.ptp(lat), np.ptp(lon), (2 * REACH - 4) * city.grid.cell_size) / 2 + 2 * city.grid.cell_size
    north, east = (lat.min() + lat.max()) / 2, (lon.min() + lon.max()) / 2
    return east - half, east + half, north - half, north + half


def tallness(city: City) -> float:
    """The height of the city's map over its width."""
    return city.grid.rows / city.grid.columns / np.cos(np.radians(city.grid.south))


def _extent(city: City) -> Box:
    west, south, east, north = city.grid.bounds
    return west, east, south, north


def _cells(
    axes: Axes, values: np.ndarray, valid: np.ndarray, box: Box, cmap: str = AMOUNT, **colours: Any
) -> AxesImage:
    axes.set_facecolor(OUT_OF_REACH)
    return axes.imshow(
        np.ma.masked_where(~valid, values), extent=box, cmap=cmap, interpolation="nearest", **colours
    )


def _backdrop(axes: Axes, city: City, box: Box, ink: float, names: int, taken: Sequence[Any] = ()) -> None:
    """Streets, place names clear of the `taken` spots, and on named maps a scale bar and north arrow."""
    west, east, south, north = box
    axes.imshow((city.drawn_streets / 255) ** 2, extent=_extent(city), cmap=_INK, vmin=0, vmax=1, alpha=ink)
    squeeze = np.cos(np.radians(south))
    axes.set(xlim=(west, east), ylim=(south, north), xticks=[], yticks=[], aspect=1 / squeeze)
    axes.spines[:].set(visible=True, color="#999999", linewidth=0.5)
    if not names:
        return

    named: list[np.ndarray] = []
    for place in city.places:
        _, lat, lon = place
        spot = np.array([(lon - west) / (east - west), (lat - south) / (north - south)])
        crowded = any(
            (np.abs(spot - other) < (0.55, 0.035 if names > 5 else 0.1)).all() for other in [*named, *taken]
        )
        if len(named) < names and ((spot > 0.04) & (spot < 0.96)).all() and not crowded:
            named.append(spot)
            axes.plot(lon, lat, "ko", markersize=2.5, path_effects=_HALO)
            _write_name(axes, place, spot[0])
    across = (east - west) * squeeze * METRES_PER_DEGREE / 1000
    kilometres = float(f"{across / 5:.1g}")
    axes.plot(
        [0.05, 0.05 + kilometres / across], [0.03, 0.03], "k", transform=axes.transAxes, path_effects=_HALO
    )
    axes.text(0.05, 0.045, f"{kilometres:g} km   N↑", transform=axes.transAxes, **_LETTERING)


def _write_name(axes: Axes, place: Place, across: float) -> None:
    """Above the place, and turned inward if it lies near a side; `across` runs from 0 to 1."""
    side = "left" if across < 0.25 else "right" if across > 0.7 else "center"
    name = place.name.removeprefix("the ")
    name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
    at = place.lon, place.lat
    axes.annotate(name[:1].upper() + name[1:], at, (0, 3), textcoords="offset points", ha=side, **_LETTERING)
