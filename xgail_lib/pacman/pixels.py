"""Object saliency for an agent that reads pixels: paint the object out of every frame that it sees."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import RawFrame
from xgail_lib.pacman.frames import SCREEN_SHAPE
from xgail_lib.pacman.maze import LAYOUTS, MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.saliency import Probe
from xgail_lib.pacman.scene import CHERRY, EDIBLE_GHOST, FOOD, SPRITES, GameObject, checked_ram, read_scene

BACKGROUND = (0, 28, 136)
# By slot: the four ghosts while they are dangerous, then Pac-Man.
SPRITE_COLOURS = np.array([(180, 122, 48), (84, 184, 153), (198, 89, 179), (200, 72, 72), (210, 164, 74)])
NOBODY = -1
MARGIN = 3  # pixels; a screen shows the sprites where the RAM had them one frame earlier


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
    drawn_by = np.stack([owners(RawFrame(*frame)) for frame in zip(stack, memory, strict=True)])

    def painted_out(group: Sequence[GameObject]) -> np.ndarray:
        edited = stack.copy()
        edited[np.isin(drawn_by, [item.slot for item in group])] = BACKGROUND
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


def owners(frame: RawFrame) -> np.ndarray:
    """(210, 160): the slot of the object that each pixel shows, or NOBODY."""
    scene = read_scene(frame.ram)
    slots = np.where(_is(frame.screen, frame.screen[1, 0]), _food_slots(), NOBODY)
    slots[~np.isin(slots, [item.slot for item in scene.objects])] = NOBODY
    sprites = [item for item in scene.objects[:SPRITES] if item.slot < SPRITES]
    # Edible ghosts share a colour, and fruit has many, so these have the last word within their own boxes.
    nameless = [item for item in sprites if item.kind in (EDIBLE_GHOST, CHERRY)]
    for margin, items in ((MARGIN, sprites), (0, nameless)):
        for item in items:
            slots[own_pixels(frame.screen, scene.maze, item, margin)] = item.slot
    return slots


def own_pixels(
    screen: np.ndarray, maze: int, sprite: GameObject, margin: int = MARGIN
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a sprite's pixels, sparing the walls, dots and sprites that it overlaps."""
    x, y, width, height = sprite.box
    rows, columns = np.mgrid[max(y - margin, 1) : y + height + margin, x - margin : x + width + margin]
    columns %= SCREEN_WIDTH
    patch = screen[rows, columns]
    scenery = _is(patch, screen[1, 0]) & _scenery(maze)[rows, columns]
    others = np.array(
        [BACKGROUND, *(colour for slot, colour in enumerate(SPRITE_COLOURS) if slot != sprite.slot)]
    )
    own = ~scenery & ~_is(patch[..., None, :], others).any(axis=-1)
    return rows[own], columns[own]


def _is(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    red, green, blue = (pixels[..., band] == colour[..., band] for band in range(3))
    return red & green & blue


@cache
def _food_slots() -> np.ndarray:
    slots = np.full(SCREEN_SHAPE[:2], NOBODY, np.int16)
    for item in FOOD:
        x, y, width, height = item.box
        slots[y : y + height, x : x + width] = item.slot
    return slots


@cache
def _scenery(maze: int) -> np.ndarray:
    """Where the walls' colour can mean a wall, a dot or a pellet. Elsewhere it is a pear."""
    possible = np.ones(SCREEN_SHAPE[:2], bool)
    possible[2:170] = np.kron(np.isin(LAYOUTS[maze], ["#", "-"]), np.ones((12, 4), bool))
    return possible | (_food_slots() != NOBODY)


def steady_picture(frames: Sequence[RawFrame], margin: int = 0) -> np.ndarray:
    """The maze as in the first of some frames, (172, 160, 3), with every object showing.

    The console draws sprites by turns, so each is taken from its best frame, within `margin` of its box.
    """
    scenes, picture = [read_scene(frame.ram) for frame in frames], frames[0].screen.copy()
    for item in scenes[0].objects:
        x, y, width, height = item.box
        if item.slot < SPRITES:
            picture[own_pixels(picture, scenes[0].maze, item)] = BACKGROUND
        else:
            picture[y : y + height, x : x + width] = picture[1, 0]
    for item in (item for item in scenes[0].objects if item.slot < SPRITES):
        sightings = [
            (*own_pixels(frame.screen, scene.maze, other, margin), other.box, frame.screen)
            for scene, frame in zip(scenes, frames, strict=True)
            for other in scene.objects[:SPRITES]
            if other.slot == item.slot
        ]
        rows, columns, box, screen = max(sightings, key=lambda sighting: len(sighting[0]))
        moved = rows + item.box.y - box.y, (columns + item.box.x - box.x) % SCREEN_WIDTH
        picture[moved] = screen[rows, columns]
    return picture[:MAZE_HEIGHT]
