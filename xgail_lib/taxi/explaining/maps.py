"""Stage 3 for taxis: the explainers, with this observation's channels, reachable cells and thresholds."""

from typing import Any

import numpy as np

from xgail_lib import explain
from xgail_lib.errors import InputError
from xgail_lib.explain.models import Model
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.grid import SLOTS

# SpatialRISE as published (A.3), and as we recommend it after testing on planted models.
AS_PUBLISHED: dict[str, Any] = {
    "threshold": (0.8, 0.75, 0.45, 0.5),
    "sampler": "spatial",
    "baseline": 0.0,
    "estimator": "eq11",
}
RECOMMENDED: dict[str, Any] = AS_PUBLISHED | {
    "sampler": "mixed",
    "baseline": "mean",
    "estimator": "controlled",
}
LAYER_THRESHOLD = 0.8


def ideal_traffic(
    model: Model, observe: Observer, states: Any, actions: Any, **options: Any
) -> explain.Maximum:
    """SpatialAM for one state or many, from the mean observation at each."""
    mean, valid = observe.mean(states), observe.valid(states)
    return explain.spatial_am(model, mean, actions, channels=observe.map_channels, valid=valid, **options)


def ideal_moment(
    model: Model, observe: Observer, state: int, action: int, *, times: int = 24, **options: Any
) -> tuple[int, explain.Maximum]:
    """SpatialAM over the time of day too, as in section 6.2.3. Returns the state at that time, and its maps.

    A gradient would lead the time's six sines and cosines to values that no clock shows. So this solves
    eq. 7 at `times` evenly spaced times of the state's day, and keeps the best.
    """
    if times not in range(1, SLOTS + 1):
        raise InputError(f"times must be a whole number from 1 to {SLOTS}, not {times}.")
    space = observe.city.space
    day = space.at(space.day(state), np.arange(times) * SLOTS // times, space.cell(state))
    states = space.with_arrival(day, space.arrival(state))
    found = ideal_traffic(model, observe, states, action, **options)
    best = found.history.max(1).argmax()
    output, realness = float(found.output[best]), float(found.realness[best])
    fields = found.observation[best], output, realness, found.history[best], found.mean[best], found.bounds
    return int(states[best]), explain.Maximum(*fields)


def important_traffic(
    model: Model, observe: Observer, state: int, observation: Any = None, **options: Any
) -> explain.Importance:
    """SpatialRISE, by default as recommended, on a state's real observation or on another at that place."""
    seen = observe(state) if observation is None else observation
    defaults = {} if options.get("sampler") == "adaptive" else RECOMMENDED  # which draws no random masks
    settings = {"channels": observe.map_channels, "valid": observe.valid(state), **defaults, **options}
    if settings.get("threshold") is AS_PUBLISHED["threshold"]:  # it has none for the city's own layers
        settings["threshold"] += (LAYER_THRESHOLD,) * len(observe.city.layers)
    return explain.spatial_rise(model, seen, **settings)
