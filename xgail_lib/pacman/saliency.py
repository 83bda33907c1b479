"""Object saliency (Wang and others, section 3.1): what Q would be if one object were not there."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.maze import MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.scene import KINDS, GameObject

# All that an explainer needs of an agent: for each group of objects, Q of every action with that group
# removed, as (groups, actions). `Agent.probe` and `pixel_probe` make one.
Probe = Callable[[Sequence[Sequence[GameObject]]], np.ndarray]

MAP_SIZE = 100
ROUNDING = 1e-6  # as a share of the scores: eight steps of single precision


@dataclass(frozen=True)
class Saliency:
    """`values[i]` is Q(without objects[i], action) - Q(action): negative for what the agent is glad of.

    A value nearer to zero than `rounding` may be rounding error, and its sign means nothing.
    """

    objects: tuple[GameObject, ...]
    values: np.ndarray
    action: int
    rounding: float = 0.0

    def maps(self, size: int = MAP_SIZE) -> np.ndarray:
        """The paper's (6, size, size) map of the maze, with one channel for each of `KINDS`."""
        boxes = torch.tensor([item.box for item in self.objects]).reshape(-1, 4)
        kinds = torch.tensor([KINDS.index(item.kind) for item in self.objects])
        return paint(boxes, kinds, torch.tensor(self.values).float(), len(KINDS), size).numpy()


def object_saliency(probe: Probe, objects: Iterable[GameObject], action: int | None = None) -> Saliency:
    """Q(s without o, a) - Q(s, a) for every object o, in one batch. `action` defaults to the greedy one."""
    objects = tuple(objects)
    q = probe([[], *([item] for item in objects)])
    action = int(q[0].argmax()) if action is None else action
    if action not in range(q.shape[1]) or not np.isfinite(q[0, action]):
        raise InputError(f"The agent has no finite Q for action {action} here. Its Q-values are {q[0]}.")
    return Saliency(objects, q[1:, action] - q[0, action], action, rounding_of(q[0]))


def rounding_of(scores: np.ndarray) -> float:
    """The least difference between such scores that means anything, in their own units."""
    return ROUNDING * float(np.abs(scores[np.isfinite(scores)]).max())


def paint(boxes: Tensor, channels: Tensor, values: Tensor, depth: int, size: int = MAP_SIZE) -> Tensor:
    """Fill boxes (..., N, 4) of the maze with values (..., N): (..., depth, size, size).

    A cell takes a value in proportion to how much of it the box covers. Overlapping boxes add.
    """
    x, y, width, height = boxes.float().unbind(-1)
    rows = cover(y, height, MAZE_HEIGHT, size)
    columns = cover(x, width, SCREEN_WIDTH, size) + cover(x - SCREEN_WIDTH, width, SCREEN_WIDTH, size)
    layers = (channels[..., None, :] == torch.arange(depth, device=boxes.device)[:, None]) * values[
        ..., None, :
    ]
    return torch.einsum("...cn,...nh,...nw->...chw", layers, rows, columns)


def cover(start: Tensor, length: Tensor, extent: int, cells: int) -> Tensor:
    """(..., cells): the share of each of the equal cells of [0, extent] that an interval covers."""
    edges = torch.arange(cells + 1, device=start.device) * (extent / cells)
    return (edges - start[..., None]).clamp(min=0).minimum(length[..., None]).diff() * (cells / extent)
