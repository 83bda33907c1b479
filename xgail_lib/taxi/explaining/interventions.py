"""Testing "drivers go toward X" by changing X on one side, and watching the chance of going that way."""

import numpy as np
import torch

from xgail_lib.explain.models import Model, evaluating
from xgail_lib.taxi.learning.observations import REACH, TRAFFIC, WINDOW, Observer
from xgail_lib.taxi.world.grid import DIRECTIONS, action_of

SECTOR_REACH = 3  # cells


def sectors(reach: int = SECTOR_REACH) -> np.ndarray:
    """(8, 15, 15): the cells within `reach` of the driver that lie in each direction."""
    down, across = np.indices((WINDOW, WINDOW)) - REACH
    near = np.maximum(np.abs(down), np.abs(across)) <= reach
    return near & (action_of(down, across) == np.arange(DIRECTIONS)[:, None, None])


def usual_swings(observe: Observer) -> np.ndarray:
    """(4,): how far each traffic channel strays over the week in one cell, as a standard deviation.

    Cells count in proportion to the decisions taken in them.
    """
    states, counts = observe.city.train
    decisions = np.bincount(states % observe.city.grid.cells, counts.sum(1), observe.city.grid.cells)
    return np.average(observe.maps.std(0).reshape(len(TRAFFIC), -1), 1, decisions)


def pulls(
    policy: Model, observe: Observer, states: np.ndarray, swings: np.ndarray | None = None
) -> np.ndarray:
    """(states, 4): how strongly each traffic channel draws a moving driver, in percentage points.

    One channel is set half a usual swing above, then below, its real value in one direction's sector.
    The pull is the resulting change in the chance of going that way given a move, averaged over directions.
    `swings` (4,), in scaled units, replace the usual ones.
    """
    nudges = np.zeros((len(TRAFFIC), DIRECTIONS, 1 + len(TRAFFIC), WINDOW, WINDOW), np.float32)
    for channel, swing in enumerate(usual_swings(observe) if swings is None else swings):
        nudges[channel, :, 1 + channel] = sectors() * swing / 2
    found = []
    with evaluating(policy) as net, torch.no_grad():
        both_ways = torch.as_tensor(np.stack([nudges, -nudges]), device=net.device)
        for chunk in np.array_split(states, -(-len(states) * both_ways[..., 0, 0, 0].numel() // 256)):
            valid = torch.as_tensor(observe.valid(chunk), device=net.device)[:, None, None, None, None]
            seen = (observe(chunk).to(net.device)[:, None, None, None] + both_ways * valid).clamp_(0, 1)
            moves = net(seen.flatten(0, 3))[:, :DIRECTIONS].unflatten(0, seen.shape[:4])
            that_way = (moves / moves.sum(-1, keepdim=True)).diagonal(dim1=-2, dim2=-1)
            found.append(100 * (that_way[:, 0] - that_way[:, 1]).mean(-1))
    return torch.cat(found).cpu().numpy()
