"""What the studies share: trained strategies, and the states that they are examined in."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.course.records import Lab
from xgail_lib.support import storage
from xgail_lib.taxi.learning.evaluation import predict
from xgail_lib.taxi.learning.nets import Policy
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import PRESETS, Recipe, recipe_for
from xgail_lib.taxi.learning.strategy import Strategy, load_strategy
from xgail_lib.taxi.learning.training import train_into
from xgail_lib.taxi.world.city import City, load_city
from xgail_lib.taxi.world.grid import DIRECTIONS

SEEDS = [0, 1, 2]
# The paper's methods are retested on a net that sees what the paper's saw.
PAPER_VIEW = "paper-observation"
PAPER_OBSERVATION = PRESETS[PAPER_VIEW]
STATES = 100
FILLS: dict[str, float | str] = {"zero": 0.0, "mean": "mean"}


def seeds(lab: Lab) -> list[int]:
    return SEEDS[: lab.scaled(len(SEEDS), least=2)]


def trained(lab: Lab, city: City, recipe: Recipe) -> Strategy:
    """Train for as long as suits the city, unless an earlier study or an interrupted run already has."""
    recipe = recipe_for(city, recipe)
    recipe = replace(recipe, steps=lab.scaled(recipe.steps))
    folder = (
        lab.scratch / "taxi" / storage.fingerprint({}, {"city": city.fingerprint(), **asdict(recipe)})[:16]
    )
    return train_into(folder, city, recipe, device=lab.device)


def cost(strategies: Iterable[Strategy]) -> dict[str, Any]:
    """A `Result`'s seconds and hardware, where training is nearly all of the work."""
    logs = [strategy.log for strategy in strategies]
    hardware = "; ".join(sorted({log["hardware"] for log in logs}))
    # Time by the clock, unless other programs had the processor for part of it.
    seconds = (min(log["seconds"], log.get("processor_seconds", np.inf)) for log in logs)
    return {"seconds": sum(seconds), "hardware": hardware}


class Sample(NamedTuple):
    """The shipped policy without heading, some test states, and its likeliest direction in each."""

    observe: Observer
    policy: Policy
    states: np.ndarray
    actions: np.ndarray


def sample(lab: Lab) -> Sample:
    city = load_city()
    observe, policy = (
        Observer(city, lab.device),
        load_strategy(None, PAPER_VIEW, city=city, device=lab.device).policy,
    )
    states = city.sample_states(lab.scaled(STATES, least=2))
    return Sample(observe, policy, states, predict(policy, observe, states)[:, :DIRECTIONS].argmax(1))
