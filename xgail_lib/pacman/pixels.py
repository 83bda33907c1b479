"""Object saliency for an agent that reads pixels: paint the object out of every frame that it sees."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.maze import LAYOUTS, SCREEN_WIDTH
from xgail_lib.pacman.saliency import Probe, cover
from xgail_lib.pacman.scene import FOOD, MAZE, SPRITES, GameObject, checked_ram, read_scene

SCREEN_SHAPE = (210, SCREEN_WIDTH, 3)
BACKGROUND = (0, 28, 136)
# By slot: the four ghosts while they are dangerous, then Pac-Man.
SPRITE_COLOURS = np.array([(180, 122, 48), (84, 184, 153), (198, 89, 179), (200, 72, 72), (210, 164, 74)])
_MARGIN = 3  # pixels; a screen shows the sprites where the RAM had them one frame earlier


def pixel_probe(model: Callable[[Tensor], Any], screens: Any, rams: Any, batch_size: int = 256) -> Probe:
    """Ask what a pixel network's Q would be without some objects.

    `screens` (T, 210, 160, 3) are the raw RGB frames behind one observation, and `rams` (T, 128) the RAM
    read with each. `model` maps a byte tensor (N, T, 210, 160, 3) to Q-values (N, actions), so it includes
    its own preprocessing, such as `atari_frames`. It is run twice more, to check that it is not random.
    """
    stack, memory = np.array(screens), checked_ram(rams, batch=True)
    if stack.dtype != np.uint8 or memory.ndim != 2 or stack.shape != (len(memory), *SCREEN_SHAPE):
        raise InputError(
            f"Expected raw RGB screens, (T, 210, 160, 3) bytes, and RAM (T, 128); got {stack.dtype} "
            f"{stack.shape} and {memory.shape}. Record them before any wrapper resizes or stacks them."
        )
    by_slot = [{item.slot: item for item in read_scene(ram).objects} for ram in memory]

    def painted_out(group: Sequence[GameObject]) -> np.ndarray:
        edited = stack.copy()
        for screen, maze, objects in zip(edited, memory[:, MAZE].tolist(), by_slot, strict=True):
            for item in group:
                if item.slot in objects:
                    screen[own_pixels(screen, maze, objects[item.slot])] = BACKGROUND
        return edited

    @torch.inference_mode()
    def q_without(groups: Sequence[Sequence[GameObject]]) -> np.ndarray:
        batches = (groups[start : start + batch_size] for start in range(0, len(groups), batch_size))
        outputs = [model(torch.from_numpy(np.stack([*map(painted_out, batch)]))) for batch in batches]
        if any(isinstance(output, tuple | dict) for output in outputs):
            raise InputError("The model must return (N, actions) alone. Pick the Q-values from its outputs.")
        q = torch.cat([torch.as_tensor(output).float().cpu() for output in outputs]).numpy()
        if q.ndim != 2 or len(q) != len(groups):
            raise InputError(f"The model must return (N, actions); for N = {len(groups)} it gave {q.shape}.")
        return q

    if not np.allclose(q_without([[]]), q_without([[]]), rtol=1e-5, atol=1e-6, equal_nan=True):
        raise InputError(
            "The model gave two answers for the same frames, so its saliency would be noise. "
            "Call model.eval() to switch off dropout, and return Q-values and not a sample."
        )
    return q_without


def own_pixels(
    screen: np.ndarray, maze: int, item: GameObject, margin: int = _MARGIN
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of an object's pixels, sparing the walls, dots and sprites that it overlaps."""
    x, y, width, height = item.box
    margin = margin if item.slot < SPRITES else 0
    rows, columns = np.mgrid[max(y - margin, 1) : y + height + margin, x - margin : x + width + margin]
    columns %= SCREEN_WIDTH
    patch = screen[rows, columns]
    scenery = (patch == screen[1, 0]).all(axis=-1) & _scenery(maze)[rows, columns]
    others = [BACKGROUND, *(colour for slot, colour in enumerate(SPRITE_COLOURS) if slot != item.slot)]
    not_ours = scenery | (patch[..., None, :] == np.array(others)).all(axis=-1).any(axis=-1)
    own = scenery if item.slot >= SPRITES else ~not_ours
    return rows[own], columns[own]


@cache
def _scenery(maze: int) -> np.ndarray:
    """Where the walls' colour can mean a wall, a dot or a pellet. Elsewhere it is a pear."""
    possible = np.ones(SCREEN_SHAPE[:2], bool)
    possible[2:170] = np.kron(np.isin(LAYOUTS[maze], ["#", "-"]), np.ones((12, 4), bool))
    for x, y, width, height in (item.box for item in FOOD):
        possible[y : y + height, x : x + width] = True
    return possible


def atari_frames(screens: Any, size: int = 84) -> Tensor:
    """DQN's usual preprocessing: (..., 210, 160, 3) bytes -> grey (..., size, size) floats from 0 to 255."""
    screens = screens if isinstance(screens, Tensor) else torch.from_numpy(np.array(screens))
    if screens.shape[-3:] != SCREEN_SHAPE:
        raise InputError(f"Expected raw RGB screens, (..., 210, 160, 3); got {tuple(screens.shape)}.")
    grey = sum(screens[..., band] * weight for band, weight in enumerate((0.299, 0.587, 0.114)))
    rows, columns = (
        cover(torch.arange(n), torch.ones(n), n, size).to(screens.device) for n in SCREEN_SHAPE[:2]
    )
    return rows.T @ grey @ columns
