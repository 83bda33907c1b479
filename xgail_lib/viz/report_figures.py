"""What a city's report shows, as figures for a notebook."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from xgail_lib.taxi.explaining.atlas import Spot
from xgail_lib.taxi.explaining.sentences import Sentence
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, SLOT_SECONDS
from xgail_lib.viz import maps
from xgail_lib.viz.style import PAGE_WIDTH


def overview(city: City, numbered: list[int]) -> Figure:
    """Where vacant taxis decide, with some states' cells `numbered`, beside what they decide."""
    height = np.clip(4.4 * maps.tallness(city) + 0.8, 3.2, 6)
    figure, axes = plt.subplot_mosaic("MA;MB", figsize=(PAGE_WIDTH, height), width_ratios=(1.3, 1))
    states, counts = city.train
    maps.draw_seeking(axes["M"], city, numbered, "decisions in each cell")
    maps.draw_actions(axes["A"], {"drivers": counts.sum(0) / counts.sum()}, "decisions (%)")
    axes["A"].tick_params("x", labelrotation=90)
    by_hour = np.bincount(city.space.slot(states) * SLOT_SECONDS // 3600, counts.sum(1), 24)
    axes["B"].bar(np.arange(24) + 0.5, 100 * by_hour / by_hour.sum(), 0.85)
    axes["B"].set(xlabel="local hour", ylabel="decisions (%)", xticks=range(0, 25, 6))
    return figure


def spot(observe: Observer, busy: Spot) -> Figure:
    """What the driver sees, what would draw the policy most, and what it responds to."""
    state, way = busy.state, busy.sentence.direction
    figure, panels = maps.channel_grid(
        ["Real traffic", "SpatialAM, change", "SpatialRISE"],
        titles=[about.name for about in observe.city.channels],
        extra=0.1,
    )
    maps.draw_traffic(panels[0], observe, state, observe(state), action=way, names=3)
    change = (busy.ideal - observe.mean(state).cpu().numpy())[1:]
    maps.draw_signed(panels[1], observe, state, 100 * change, "from the usual (% of scale)", action=way)
    draw_reasons(panels[2], observe, state, busy.sentence)
    return figure


def draw_reasons(panels: np.ndarray, observe: Observer, state: int, sentence: Sentence) -> None:
    """What each cell adds to a sentence's direction, with its reasons outlined and its places starred."""
    label = f"effect on {ACTIONS[sentence.direction]} (points)"
    maps.draw_signed(panels, observe, state, 100 * sentence.importance[1:], label)
    for axes, channel in zip(panels, observe.map_channels, strict=True):
        maps.draw_reasons(axes, observe.city, state, sentence, channel)
