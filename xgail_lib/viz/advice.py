"""Pictures of advice, and of how the best drivers differ from the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from xgail_lib.errors import InputError
from xgail_lib.taxi.advising.advice import Advice, minutes_saved
from xgail_lib.taxi.advising.adviser import adviser_for
from xgail_lib.taxi.advising.counts import ANY_HEADING, period_of
from xgail_lib.taxi.advising.drivers import Comparison
from xgail_lib.taxi.advising.model import NO_ADVICE
from xgail_lib.taxi.advising.wording import name_of_period
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import STEPS
from xgail_lib.viz.maps import Box, box_round, draw_city, tallness
from xgail_lib.viz.route_names import name_routes
from xgail_lib.viz.style import BLUE, GREY, PAGE_WIDTH, SIGNED

_HALO = [patheffects.withStroke(linewidth=4.5, foreground="white")]


def plot_advice(city: City, advice: Advice) -> Figure:
    """The advised route from one place, over the minutes that the fleet needs from each cell."""
    figure = Figure(figsize=(3.6, 4.6), layout="constrained")
    axes = figure.subplots()
    draw_minutes(axes, city, advice.state, box=box_round(city, advice.route), names=5)
    draw_routes(axes, city, [advice])
    return figure


def plot_advice_map(city: City, state: int, routes: Sequence[Advice] = ()) -> Figure:
    """At the hours of `state`: the fleet's minutes to a fare under any `routes`, and each cell's advice."""
    period = int(period_of(city, state))
    adviser = adviser_for(city)
    figure = Figure(figsize=(PAGE_WIDTH, _height(city)), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_minutes(left, city, state)
    draw_routes(left, city, routes)
    directions = adviser.plan(period).directions[:, ANY_HEADING]
    advised = np.flatnonzero((directions != NO_ADVICE) & city.reachable.ravel())
    saved = np.full(city.grid.cells, np.nan)
    saved[advised] = minutes_saved(adviser, period)[0, advised, ANY_HEADING]
    draw_city(right, city, saved, label="minutes sooner with the advice", names=0, cmap="GnBu", vmin=0)
    if len(advised):
        lat, lon = city.grid.centre(advised)
        down, across = (
            STEPS[directions[advised]].T / np.hypot(*STEPS[directions[advised]].T)
        ) * city.grid.cell_size
        right.quiver(
            lon, lat, across, -down, angles="xy", scale_units="xy", scale=1.3, pivot="middle", width=0.004
        )
    left.set_title(f"As the fleet drives: {name_of_period(city, period)}")
    right.set_title("The advised direction")
    return figure


def plot_comparison(city: City, comparison: Comparison) -> Figure:
    """Where the top fifth spend more or less of their seeking time, and what their gain is made of."""
    parts = {
        "in all": comparison.gap,
        "when they seek": comparison.when,
        "where they seek": comparison.where,
        "how they seek there": comparison.how,
    }
    if comparison.why_not:
        raise InputError(comparison.text)
    figure = Figure(figsize=(PAGE_WIDTH, _height(city)), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_place_shares(left, city, comparison)
    left.set_title("Where the top fifth seek")
    mean, low, high = np.array(list(parts.values())).T
    right.bar(
        [name.replace(" ", "\n", name != "in all") for name in parts],
        mean,
        yerr=[mean - low, high - mean],
        color=[GREY, BLUE, BLUE, BLUE],
    )
    right.axhline(0, color="k", linewidth=0.8)
    right.set(ylabel="minutes saved for each fare", title="What their gain is made of", box_aspect=1)
    return figure


def draw_minutes(axes: Axes, city: City, state: int, *, box: Box | None = None, names: int = 9) -> None:
    """The minutes to a fare from each cell, when driving as the fleet does at the hours of `state`."""
    minutes = adviser_for(city).plan(int(period_of(city, state))).model.usual_minutes[:, ANY_HEADING]
    low, high = np.quantile(minutes[city.reachable.ravel()], [0, 0.98])
    draw_city(
        axes, city, minutes, label="minutes to a fare", names=names, box=box, norm=LogNorm(low, high * 1.01)
    )
    bar = axes.images[0].colorbar
    assert bar is not None
    ticks = sorted({float(f"{tick:.2g}") for tick in np.geomspace(low * 1.05, high / 1.05, 5)})
    bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
    bar.ax.xaxis.set_minor_locator(NullLocator())


def draw_routes(axes: Axes, city: City, routes: Sequence[Advice]) -> None:
    """Each route as a line from a dot to an arrow, over whatever map is there. Several are numbered.

    Its destination is ringed and named, and the map's other names give way to the routes.
    """
    name_routes(axes, routes)
    for number, advice in enumerate(routes, 1):
        lat, lon = np.array(advice.route).T
        axes.plot(lon, lat, color=BLUE, linewidth=2, path_effects=_HALO, scalex=False, scaley=False)
        if len(lat) > 1:
            arrow = {"arrowstyle": "-|>", "color": BLUE, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 13}
            axes.annotate("", (lon[-1], lat[-1]), (lon[-2], lat[-2]), arrowprops=arrow)
        dot = {"boxstyle": "circle,pad=0.2", "facecolor": BLUE, "edgecolor": "white"}
        label = str(number) if len(routes) > 1 else "  "
        axes.text(
            lon[0], lat[0], label, color="white", fontsize=8, ha="center", va="center", bbox=dot, zorder=5
        )


def draw_place_shares(axes: Axes, city: City, comparison: Comparison, **options: Any) -> None:
    """Red where the top fifth spend more of their seeking time than the rest. `options` go to `draw_city`."""
    shares = np.ma.masked_invalid(np.array(comparison.place_shares, float)).compressed()
    label, limit = "minutes more than the rest, in an hour's seeking", 1.0
    if len(shares):
        limit = np.quantile(np.abs(shares), 0.99)  # or one queue would wash out all the rest
        label += f"\n(cells reach {shares.min():+.2f} and {shares.max():+.2f})".replace("-", "−")
    options = {"label": label, **options}
    colours = colormaps[SIGNED]
    colours.colorbar_extend = "both"  # type: ignore[assignment]
    draw_city(axes, city, comparison.place_shares, cmap=colours, norm=CenteredNorm(0, limit), **options)


def _height(city: City) -> float:
    """Inches for two maps side by side, with their titles and colour bars."""
    return float(np.clip(PAGE_WIDTH / 2 * tallness(city), 2.5, 5.6) + 1)
