"""Simpler ways to give advice, which value iteration has to beat."""

from collections.abc import Callable

import numpy as np

from xgail_lib.taxi.advising.adviser import Adviser, Plan
from xgail_lib.taxi.advising.counts import ANY_HEADING
from xgail_lib.taxi.advising.drivers import IS_TOP, moves_by_pool
from xgail_lib.taxi.advising.model import NO_ADVICE, PRIOR_VISITS
from xgail_lib.taxi.world.grid import metres
from xgail_lib.taxi.world.searches import FARE

Rival = Callable[[Plan], np.ndarray]  # the (cells, 10, 8) chances of each direction in a plan's period
HOTSPOTS = 5  # the best of 1, 3, 5, 10, 20 and 40 by the real searches of San Francisco's validation days


def the_advice(plan: Plan) -> np.ndarray:
    return plan.policy


def imitating_the_fleet(plan: Plan) -> np.ndarray:
    return plan.model.fleet


def imitating_the_top_fifth(adviser: Adviser) -> Rival:
    """The fleet's policy, tilted in each cell as the top fifth's moves were on the validation days."""
    moves = moves_by_pool(adviser.city)[:, 0]
    everyone = (moves.sum(0) + 0.1) / (moves.sum(0) + 0.1).sum(1, keepdims=True)
    tilt = (moves[IS_TOP].sum(0) + PRIOR_VISITS * everyone) / everyone

    def policy(plan: Plan) -> np.ndarray:
        tilted = plan.model.fleet * tilt[:, None]
        return tilted / tilted.sum(-1, keepdims=True)

    return policy


def heading_for_a_hotspot(adviser: Adviser, hotspots: int = HOTSPOTS) -> Rival:
    """Of the supported moves, the one that ends closest to any of the period's cells with the most fares."""
    grid = adviser.city.grid
    lat, lon = grid.centre(np.arange(grid.cells))

    def policy(plan: Plan) -> np.ndarray:
        fares = adviser.train.visits(plan.period).exits[:, ANY_HEADING, FARE]
        hot = np.argsort(-fares, kind="stable")[:hotspots]
        distance = metres(lat[:, None], lon[:, None], lat[hot], lon[hot]).min(1)
        after = plan.model.after_moving(np.broadcast_to(distance[:, None], plan.directions.shape))
        closest = np.where(plan.allowed, after[:, None], np.inf).argmin(-1)
        return plan.model.following(np.where(plan.allowed.any(-1), closest, NO_ADVICE))

    return policy


def turning_at_random(seed: int) -> Rival:
    """One supported move for each cell and heading, drawn by lot: advice that knows nothing."""

    def policy(plan: Plan) -> np.ndarray:
        lots = np.random.default_rng([seed, plan.period]).random(plan.allowed.shape) * plan.allowed
        return plan.model.following(np.where(plan.allowed.any(-1), lots.argmax(-1), NO_ADVICE))

    return policy
