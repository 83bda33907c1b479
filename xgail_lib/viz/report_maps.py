"""The maps of a city's report, as panels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from xgail_lib.taxi.advising.advice import Advice
from xgail_lib.taxi.advising.drivers import Comparison
from xgail_lib.taxi.explaining.atlas import Spot
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import City
from xgail_lib.viz import advice, maps
from xgail_lib.viz.panels import Panel, make_panel
from xgail_lib.viz.style import SIGNED

WIDE = 3.8  # inches


def route(city: City, advised: Advice) -> Panel:
    def draw(axes: Axes) -> None:
        advice.draw_minutes(axes, city, advised.state, box=maps.box_round(city, advised.route), names=4)
        advice.draw_routes(axes, city, [advised])

    return make_panel("", draw, "minutes to a fare", width=2.2)


def best_drivers(city: City, comparison: Comparison) -> Panel:
    draw = partial(advice.draw_place_shares, city=city, comparison=comparison, label="")
    unit = "minutes more than the rest, in an hour's seeking"
    return make_panel("Where the top fifth seek", draw, unit, width=WIDE)


def seeking(city: City, numbered: Sequence[int]) -> Panel:
    draw = partial(maps.draw_seeking, city=city, numbered=numbered)
    return make_panel("Where vacant taxis are", draw, "decisions in each cell", width=WIDE)


def usual_maps(observe: Observer) -> list[Panel]:
    """Each map, averaged over the hours of the training data."""
    panels = []
    for channel, values in zip(observe.map_channels, observe.usual_maps, strict=True):
        draw = partial(maps.draw_city, city=observe.city, values=values, names=0, vmin=0, vmax=1)
        panels.append(_in_real_units(observe, channel, draw))
    return panels


def spot(observe: Observer, busy: Spot) -> dict[str, list[Panel]]:
    """What the taxi sees, what the policy responds to, and what would draw it most: a panel for each map."""
    state, sentence = busy.state, busy.sentence
    window = partial(maps.draw_window, observe=observe, state=state, action=sentence.direction)
    seen, change = observe(state).cpu().numpy(), 100 * (busy.ideal - observe.mean(state).cpu().numpy())
    effect = 100 * sentence.importance

    def draw_effect(axes: Axes, channel: int) -> None:
        window(axes, values=effect[channel], cmap=SIGNED, norm=_round_zero(effect))
        maps.draw_reasons(axes, observe.city, state, sentence, channel)

    rows: dict[str, list[Panel]] = {"seen": [], "effect": [], "ideal": []}
    for channel, about in zip(observe.map_channels, observe.city.channels, strict=True):
        names = 3 if channel == observe.map_channels[0] else 0
        draw_seen = partial(window, values=seen[channel], vmin=0, vmax=1, names=names)
        draw_ideal = partial(window, values=change[channel], cmap=SIGNED, norm=_round_zero(change))
        rows["seen"].append(_in_real_units(observe, channel, draw_seen))
        rows["effect"].append(make_panel(about.name, partial(draw_effect, channel=channel), "points"))
        rows["ideal"].append(make_panel(about.name, draw_ideal, "% of the map's scale"))
    return rows


def _in_real_units(observe: Observer, channel: int, draw: partial) -> Panel:
    about = observe.city.channels[channel - 1]
    return make_panel(about.name, draw, about.unit, partial(observe.in_units, channel))


def _round_zero(values: np.ndarray) -> Normalize:
    limit = float(np.abs(values).max()) or 1.0
    return Normalize(-limit, limit)
