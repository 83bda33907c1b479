"""The pictures of a city's report. Chapters 12 and 13 show them too."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from xgail_lib.taxi.explaining.atlas import Spot
from xgail_lib.taxi.explaining.findings import Finding
from xgail_lib.taxi.explaining.sentences import Sentence
from xgail_lib.taxi.learning.fit import Fit
from xgail_lib.taxi.learning.observations import Observer, traffic_maps
from xgail_lib.taxi.learning.strategy import Strategy
from xgail_lib.taxi.world.channels import TRAFFIC, TRAFFIC_CHANNELS, UNITS
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, SLOT_SECONDS
from xgail_lib.viz import maps
from xgail_lib.viz.style import BLUE, GREY, PAGE_WIDTH, YELLOW


def overview(city: City, numbered: list[int]) -> Figure:
    """Where vacant taxis decide, with some states' cells `numbered`, beside what they decide."""
    height = np.clip(4.4 * _tallness(city) + 0.8, 3.2, 6)
    figure, axes = plt.subplot_mosaic("MA;MB", figsize=(PAGE_WIDTH, height), width_ratios=(1.3, 1))
    states, counts = (
        np.concatenate(parts) for parts in zip(city.train, city.validation, city.test, strict=True)
    )
    slot, cell = city.space.slot(states), city.space.cell(states)
    decisions = np.bincount(cell, counts.sum(1), city.grid.cells).clip(1)
    badges = np.stack(city.grid.centre(city.space.cell(np.array(numbered, int))), 1)
    room = np.array([0.035 * city.grid.rows, 0.2 * city.grid.columns]) * city.grid.cell_size
    clear = tuple(place for place in city.places if not (abs(badges - place[1:]) < room).all(1).any())
    maps.draw_city(
        axes["M"], replace(city, places=clear), decisions, label="decisions in each cell", norm=LogNorm()
    )
    for number, (lat, lon) in enumerate(badges, 1):
        badge = {"boxstyle": "circle,pad=0.15", "facecolor": BLUE, "edgecolor": "white"}
        axes["M"].text(
            lon, lat, str(number), color="white", size=7, weight="bold", ha="center", va="center", bbox=badge
        )
    maps.draw_actions(axes["A"], {"drivers": counts.sum(0) / counts.sum()}, "decisions (%)")
    axes["A"].tick_params("x", labelrotation=90)
    by_hour = np.bincount(slot * SLOT_SECONDS // 3600, counts.sum(1), 24)
    axes["B"].bar(np.arange(24) + 0.5, 100 * by_hour / by_hour.sum(), 0.85)
    axes["B"].set(xlabel="local hour", ylabel="decisions (%)", xticks=range(0, 25, 6))
    return figure


def traffic(observe: Observer) -> Figure:
    """The four channels, averaged over the hours of the training data."""
    city = observe.city
    hours = np.repeat(city.hours, len(observe.maps) // city.hours.size)
    means = np.tensordot(hours / hours.sum(), traffic_maps(city).reshape(observe.maps.shape), 1)
    rows = 1 if _tallness(city) > 1.2 else 2
    height = rows * (PAGE_WIDTH * rows / 4 * min(_tallness(city), 2) + 0.8)
    figure, panels = plt.subplots(rows, 4 // rows, figsize=(PAGE_WIDTH, height))
    for axes, name, unit, values in zip(panels.flat, TRAFFIC, UNITS, means, strict=True):
        low, high = np.quantile(values[city.reachable], [0.02, 0.998 if name in TRAFFIC[:2] else 0.98])
        wide = name in TRAFFIC[:2] and high > 30 * low
        norm = LogNorm(max(low, high / 1000), high, clip=True) if wide else Normalize(low, high)
        maps.draw_city(axes, city, values.clip(1e-9), label=unit, norm=norm, names=0)
        axes.set_title(name)
    return figure


def fit(strategy: Strategy, scores: Fit) -> Figure:
    figure, (learning, final) = plt.subplots(1, 2, figsize=(PAGE_WIDTH, 2.3))
    learning.plot(strategy.log["steps"], strategy.log["validation_nll"], marker=".")
    learning.set(xlabel="training step", ylabel="validation NLL (nats)", title="While learning")
    names, values = list(scores.scores), [both[0] for both in scores.scores.values()]
    final.scatter(values, names, color=[BLUE] + [GREY] * (len(names) - 1), zorder=2)
    final.set(
        xlabel="test NLL (nats; lower is better)",
        title="On held-out decisions",
        ylim=(len(names) - 0.5, -0.5),
    )
    final.grid(axis="y", color="#e5e5e5")
    return figure


def spot(observe: Observer, busy: Spot) -> Figure:
    """What the driver sees, what would draw the policy most, and what it responds to."""
    state, way = busy.state, busy.sentence.direction
    figure, panels = maps.channel_grid(["Real traffic", "SpatialAM, change", "SpatialRISE"], extra=0.1)
    maps.draw_traffic(panels[0], observe, state, observe(state), action=way, names=3)
    change = (busy.ideal - observe.mean(state).cpu().numpy())[1:]
    maps.draw_signed(panels[1], observe, state, 100 * change, "from the usual (% of scale)", action=way)
    draw_reasons(panels[2], observe, state, busy.sentence)
    return figure


def draw_reasons(panels: np.ndarray, observe: Observer, state: int, sentence: Sentence) -> None:
    """SpatialRISE for a sentence's direction, with the regions that it names outlined, and places starred."""
    label = f"effect on {ACTIONS[sentence.direction]} (points)"
    maps.draw_signed(panels, observe, state, 100 * sentence.importance[1:], label)
    for clause in sentence.clauses:
        axes = panels[TRAFFIC_CHANNELS.index(clause.subject.channel)]
        for colour, width in (("k", 2.4), (YELLOW, 1.3)):
            pen = {"color": colour, "linewidth": width, "capstyle": "projecting"}
            maps.draw_clusters(axes, observe.city, state, clause.subject.cells - 1, least=1, **pen)
        for name, lat, lon in observe.city.places:
            if clause.subject.where == f"round {name}":
                axes.plot(lon, lat, "*", color=YELLOW, markersize=7, markeredgecolor="k", markeredgewidth=0.5)


def findings(tested: list[Finding]) -> Figure:
    figure, axes = plt.subplots(figsize=(PAGE_WIDTH, 2.2))
    for which, (name, colour) in enumerate((("learned policy", BLUE),)):
        mean, low, high = np.array([finding.pull for finding in tested]).T
        rows = np.arange(len(tested)) + (which - 0.5) / 4
        axes.errorbar(
            mean, rows, xerr=(mean - low, high - mean), fmt="o", color=colour, label=name, markersize=4
        )
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(tested)), [finding.channel for finding in tested])
    axes.set(xlabel="← repels     pull (percentage points)     draws →", ylim=(len(tested) - 0.5, -0.5))
    figure.legend(loc="outside right upper")
    return figure


def _tallness(city: City) -> float:
    return city.grid.rows / city.grid.columns / np.cos(np.radians(city.grid.south))
