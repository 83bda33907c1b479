"""What the studies share: trained strategies, and the states that they are examined in."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from xgail_lib import storage
from xgail_lib.results import Lab
from xgail_lib.taxi.city import City, load_city
from xgail_lib.taxi.evaluation import predict
from xgail_lib.taxi.grid import DIRECTIONS
from xgail_lib.taxi.nets import Policy
from xgail_lib.taxi.observations import Observer
from xgail_lib.taxi.strategy import Recipe, Strategy, load_strategy, strategy_path
from xgail_lib.taxi.training import train_into

SEEDS = [0, 1, 2, 3, 4]
STATES = 100
FILLS: dict[str, float | str] = {"zero": 0.0, "mean": "mean"}
EXAMPLE_TIME = "18:50"  # the time of the paper's own example


def seeds(lab: Lab) -> list[int]:
    return SEEDS[: lab.scaled(len(SEEDS), least=2)]


def trained(lab: Lab, city: City, recipe: Recipe) -> Strategy:
    """Train, unless an earlier study or an interrupted run already has."""
    recipe = replace(recipe, steps=lab.scaled(recipe.steps))
    folder = (
        lab.scratch / "taxi" / storage.fingerprint({}, {"city": city.fingerprint(), **asdict(recipe)})[:16]
    )
    if not strategy_path(folder).exists():
        train_into(folder, city, recipe, device=lab.device)
    return load_strategy(folder, device=lab.device)


def cost(strategies: Iterable[Strategy]) -> dict[str, Any]:
    """A `Result`'s seconds and hardware, where training is nearly all of the work."""
    logs = [strategy.log for strategy in strategies]
    hardware = "; ".join(sorted({log["hardware"] for log in logs}))
    return {"seconds": sum(log["seconds"] for log in logs), "hardware": hardware}


class Sample(NamedTuple):
    """The shipped policy, some test states, and its likeliest direction in each."""

    observe: Observer
    policy: Policy
    states: np.ndarray
    actions: np.ndarray


def sample(lab: Lab) -> Sample:
    city = load_city()
    observe, policy = Observer(city, lab.device), load_strategy(city=city, device=lab.device).policy
    states = city.sample_states(lab.scaled(STATES, least=2))
    return Sample(observe, policy, states, predict(policy, observe, states)[:, :DIRECTIONS].argmax(1))


class Example(NamedTuple):
    place: str
    state: int
    action: int


def examples(city: City) -> tuple[Example, Example]:
    """The named place with the most moves on training days, and the next that is over six cells from it.

    Each is taken on a weekday at 18:50, with the direction that drivers took most often there.
    """
    cells, (states, counts) = city.grid.cells, city.train
    ranked = []
    for place in city.places:
        state = city.state_at(place.name, EXAMPLE_TIME)
        moves = counts[states % cells == state % cells, :DIRECTIONS].sum(0)
        ranked.append((moves.sum(), Example(place.name, state, int(moves.argmax()))))
    first, *others = (example for _, example in sorted(ranked, reverse=True))

    def cells_apart(other: Example) -> int:
        return np.ptp(np.divmod(np.array([first.state, other.state]) % cells, city.grid.columns), 1).max()

    return first, next(other for other in others if cells_apart(other) > 6)
