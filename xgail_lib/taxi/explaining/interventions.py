"""Testing "drivers go toward X" by changing X on one side, and watching the chance of going that way."""

import numpy as np
import torch
from torch import Tensor

from xgail_lib.explain.models import Model, evaluating
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import REACH, WINDOW, Observer
from xgail_lib.taxi.world.grid import DIRECTIONS, action_of

SECTOR_REACH = 3  # cells
STATES_AT_ONCE = 8  # with all their nudges, these fit a processor's cache


def sectors(reach: int = SECTOR_REACH) -> np.ndarray:
    """(8, 15, 15): the cells within `reach` of the driver that lie in each direction."""
    down, across = np.indices((WINDOW, WINDOW)) - REACH
    near = np.maximum(np.abs(down), np.abs(across)) <= reach
    return near & (action_of(down, across) == np.arange(DIRECTIONS)[:, None, None])


def usual_swings(observe: Observer) -> np.ndarray:
    """(maps,): how far each map varies over the week in one cell, as a standard deviation.

    Cells count in proportion to the decisions taken in them.
    """
    decisions = observe.city.by_cell().sum(1)
    return np.average(observe.maps.std(0).reshape(-1, len(decisions)), 1, decisions)


def pulls(
    policy: Model, observe: Observer, states: np.ndarray, swings: np.ndarray | None = None
) -> np.ndarray:
    """(states, maps): how strongly each map draws a moving driver, in percentage points.

    One channel is set half a usual swing above, then below, its real value in one direction's sector.
    The pull is the resulting change in the chance of going that way given a move, averaged over directions.
    `swings` (maps,), in scaled units, replace the usual ones.
    """
    swings = usual_swings(observe) if swings is None else swings
    nudges = np.zeros((len(swings), DIRECTIONS, 1 + len(swings), WINDOW, WINDOW), np.float32)
    for index, swing in enumerate(swings):
        nudges[index, :, 1 + index] = sectors() * swing / 2  # channel 0 is not a map
    found = [torch.zeros(0, len(swings))]
    with evaluating(policy) as net, torch.no_grad():
        raising = torch.as_tensor(nudges, device=net.device)
        for start in range(0, len(states), STATES_AT_ONCE):
            some = states[start : start + STATES_AT_ONCE]
            seen = observe(some).to(net.device)
            valid = torch.as_tensor(observe.valid(some), device=net.device)
            raised = _chance_that_way(net, seen, valid, raising)
            lowered = _chance_that_way(net, seen, valid, -raising)
            found.append(100 * (raised - lowered).mean(-1).cpu())
    return torch.cat(found).numpy()


def _chance_that_way(policy: Model, seen: Tensor, valid: Tensor, nudges: Tensor) -> Tensor:
    """(states, channels, 8): the chance of each direction, once one channel is nudged in that direction."""
    on_streets = nudges.flatten(0, 1) * valid[:, None, None]  # (states, nudges, channels, 15, 15)
    nudged = (seen[:, None] + on_streets).clamp_(0, 1)
    chances = given_a_move(policy(nudged.flatten(0, 1)))
    by_nudge = chances.view(len(seen), len(nudges), DIRECTIONS, DIRECTIONS)  # nudged way, then chosen way
    return by_nudge.diagonal(dim1=2, dim2=3)
