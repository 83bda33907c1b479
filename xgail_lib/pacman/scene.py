"""From the console's 128 bytes of RAM to the objects on the screen, and back.

The addresses of the sprites' positions are findings of the OCAtari project (Delfosse and others, 2023).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.maze import HEADINGS, SCREEN_WIDTH, SITE_CONTENTS, SITE_X, SITE_Y, atlas

KINDS = ("ghost", "edible ghost", "cherry", "pellet", "dot", "pacman")  # the paper's order of priority
GHOST, EDIBLE_GHOST, CHERRY, PELLET, DOT, PACMAN = KINDS

MAZE, PHASE, HEADING, FIRST_DOTS, TIMER, PELLETS, EATEN, LIVES_AND_FRUIT = 0, 39, 56, 59, 116, 117, 119, 123
GHOST_STATES, SPRITE_X, SPRITE_Y, SCORE = slice(1, 5), slice(6, 12), slice(12, 18), slice(120, 123)
LAST_GHOST = 19  # game modes 1 to 3 have one to three ghosts; the rest still roam the RAM, undrawn
IN_PLAY, EYES_ONLY, EDIBLE = 255, 0x40, 0x80
PEN = (88, 80)  # x and y, as the RAM has them

# Every object has a slot for as long as it exists: four ghosts, Pac-Man, the fruit, then the 14 x 18 sites.
GHOST_SLOTS, PACMAN_SLOT, FRUIT_SLOT, SPRITES = slice(0, 4), 4, 5, 6
GHOST_COLOURS = ("orange", "cyan", "pink", "red")
SITE_CENTRES = np.stack(np.meshgrid(SITE_X, SITE_Y), axis=-1).reshape(-1, 2)
IS_PELLET = (SITE_CONTENTS[0] == "o").ravel()
_IS_SITE = np.isin(SITE_CONTENTS, [".", "o"]).reshape(4, -1)

# Where each site's bit lies. A row of dots takes three bytes, in the order that the console draws them.
_BYTE_IN_ROW = np.array([0, 1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1, 1, 2, 2, 2, 2, 0])
_BIT_IN_BYTE = np.array([6, 7, 5, 3, 1, 0, 2, 4, 6, 6, 4, 2, 0, 1, 3, 5, 7, 4])
_SITE_BYTE = (FIRST_DOTS + 3 * np.arange(14)[:, None] + _BYTE_IN_ROW).ravel()
_SITE_MASK = np.tile(1 << _BIT_IN_BYTE, 14).astype(np.uint8)
_SITE_BYTE[IS_PELLET], _SITE_MASK[IS_PELLET] = PELLETS, (32, 8, 16, 4)


class Move(IntEnum):
    """The four straight pushes of the joystick, numbered as Gymnasium's ALE/MsPacman-v5 numbers them."""

    UP, RIGHT, LEFT, DOWN = 1, 2, 3, 4

    @property
    def word(self) -> str:
        return self.name.lower()

    @property
    def vector(self) -> np.ndarray:
        """(dx, dy) on the screen, where y grows downward."""
        return HEADINGS[MOVES.index(self)]


MOVES = (Move.UP, Move.RIGHT, Move.DOWN, Move.LEFT)  # in the order of the game's own headings


class Box(NamedTuple):
    """Screen pixels. In a tunnel `x + width` can pass 160, and the rest shows at the left edge."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class GameObject:
    """One thing on the screen. Its `slot` identifies it from one frame to the next."""

    kind: str
    box: Box
    slot: int

    @cached_property
    def centre(self) -> tuple[float, float]:
        return self.box.x + self.box.width / 2, self.box.y + self.box.height / 2


@dataclass(frozen=True)
class Scene:
    """One frame. `playing` is false during the opening tune, a death and other pauses."""

    objects: tuple[GameObject, ...]
    pacman: GameObject
    heading: Move
    moves: tuple[Move, ...]
    maze: int
    playing: bool

    @property
    def others(self) -> tuple[GameObject, ...]:
        return tuple(item for item in self.objects if item.kind != PACMAN)

    @property
    def at_junction(self) -> bool:
        """Whether she has a choice besides going on and turning back."""
        return self.playing and len(self.moves) > 2

    def offsets(self, objects: Sequence[GameObject]) -> np.ndarray:
        """(N, 2): (dx, dy) in pixels from her centre to each object's, as it looks on the screen."""
        return centres(objects) - self.pacman.centre

    def within(self, radius: float) -> list[GameObject]:
        """The other objects whose centres lie at most `radius` pixels from hers, the nearest first."""
        others = self.others
        distances = np.hypot(*self.offsets(others).T)
        order = np.argsort(distances, kind="stable")
        return [others[index] for index in order[distances[order] <= radius].tolist()]


class States:
    """The same facts as arrays, for a batch of B frames at once: what the agents read."""

    def __init__(self, rams: np.ndarray) -> None:
        ghosts = rams[:, GHOST_STATES]
        self.maze = rams[:, MAZE].astype(int)
        self.centres = np.stack([rams[:, SPRITE_X], rams[:, SPRITE_Y]], axis=-1) + np.array([-8, 6])
        self.heading, self.ghost_headings = rams[:, HEADING] & 3, ghosts & 3
        self.in_game = np.arange(len(GHOST_COLOURS)) <= rams[:, [LAST_GHOST]]  # (B, 4)
        self.edible = self.in_game & (ghosts >= EDIBLE)
        self.dangerous = self.in_game & ~self.edible & (ghosts & 0xD0 != EYES_ONLY)
        self.fruit = rams[:, SPRITE_X.start + FRUIT_SLOT] > 0
        self.food = (rams[:, _SITE_BYTE] & _SITE_MASK > 0) & _IS_SITE[self.maze]  # (B, 252)
        self.time_left = (rams[:, TIMER] & 63) / 63 * self.edible.any(axis=1)
        self.ghosts_eaten = (rams[:, TIMER] >> 6) * self.edible.any(axis=1)
        self.fruit_type = rams[:, LIVES_AND_FRUIT] >> 4  # rises with the level

        # She decides for the turning that she is about to reach, or else for where she stands.
        tables = atlas()
        self.node = tables.node(self.maze, self.centres[:, PACMAN_SLOT], self.heading)
        self.spot = tables.turning[self.maze, self.node, self.heading]
        self.legal = tables.exits[self.maze, self.spot]  # (B, 4), in the order of MOVES


def read_scene(ram: Any) -> Scene:
    """The objects that 128 bytes of RAM describe, whether or not flicker hides them in this frame.

    Boxes are where the console draws the sprites on the next frame. A pair of eyes is no ghost.
    """
    ram = checked_ram(ram)
    state = States(ram[None])
    ghosts = np.where(state.edible[0], EDIBLE_GHOST, np.where(state.dangerous[0], GHOST, "")).tolist()
    kinds = [*ghosts, PACMAN, CHERRY if state.fruit[0] else ""]
    sprites = {
        slot: GameObject(kind, Box((x - 4) % SCREEN_WIDTH, y - 5, 8, 10), slot)
        for slot, (kind, (x, y)) in enumerate(zip(kinds, state.centres[0].tolist(), strict=True))
        if kind
    }
    return Scene(
        objects=(*sprites.values(), *(FOOD[site] for site in np.flatnonzero(state.food[0]).tolist())),
        pacman=sprites[PACMAN_SLOT],
        heading=MOVES[state.heading[0]],
        moves=tuple(move for move, is_open in zip(MOVES, state.legal[0], strict=True) if is_open),
        maze=int(ram[MAZE]),
        playing=bool(ram[PHASE] == IN_PLAY),
    )


def centres(objects: Sequence[GameObject]) -> np.ndarray:
    """(N, 2) screen pixels."""
    return np.array([axis for item in objects for axis in item.centre]).reshape(-1, 2)


def maze_distances(ram: Any, objects: Sequence[GameObject]) -> np.ndarray:
    """(4, N): nodes from Pac-Man to each object, leaving by each of `MOVES`; 255 through a wall."""
    tables, state = atlas(), States(checked_ram(ram)[None])
    return tables.route[state.maze[0], state.spot[0]][:, tables.node(state.maze, centres(objects))]


def without(ram: np.ndarray, groups: Sequence[Iterable[GameObject]]) -> np.ndarray:
    """One copy of `ram` for each group, (len(groups), 128), with that group gone and all else as it was."""
    rams = np.tile(ram, (len(groups), 1))
    pairs = [(row, item.slot) for row, group in enumerate(groups) for item in group]
    rows, slots = np.array(pairs, int).reshape(-1, 2).T
    ghost, fruit, food = slots < PACMAN_SLOT, slots == FRUIT_SLOT, slots >= SPRITES
    rams[rows[fruit], SPRITE_X.start + FRUIT_SLOT] = rams[rows[fruit], SPRITE_Y.start + FRUIT_SLOT] = 0
    sites = slots[food] - SPRITES
    np.bitwise_and.at(rams, (rows[food], _SITE_BYTE[sites]), ~_SITE_MASK[sites])
    gone = np.zeros((len(rams), len(GHOST_COLOURS)), bool)
    gone[rows[ghost], slots[ghost]] = True
    return without_ghosts(rams, gone)


def without_ghosts(rams: np.ndarray, gone: np.ndarray) -> np.ndarray:
    """A copy of (B, 128) in which the ghosts marked in (B, 4) are as if eaten: a pair of eyes in the pen."""
    rams = rams.copy()
    for addresses, value in zip((GHOST_STATES, SPRITE_X, SPRITE_Y), (EYES_ONLY, *PEN), strict=True):
        np.copyto(rams[:, addresses][:, GHOST_SLOTS], value, where=gone)
    return rams


def checked_ram(ram: Any, *, batch: bool = False) -> np.ndarray:
    """`ram` as bytes, or an error if it cannot be Ms. Pac-Man's. `batch` also allows (B, 128)."""
    cure = 'Pass env.unwrapped.ale.getRAM(), or an observation of ALE/MsPacman-v5 with obs_type="ram".'
    if isinstance(ram, tuple) and ram and isinstance(ram[-1], dict):
        raise InputError("This is all that env.reset() or env.step() returned. Pass its first item alone.")
    if isinstance(ram, Tensor):
        ram = ram.detach().cpu().float()
    try:
        values = np.frombuffer(ram, np.uint8) if isinstance(ram, bytes) else np.asarray(ram)
    except ValueError:
        raise InputError(f"RAM is 128 bytes, but this has rows of unequal shape. {cure}") from None
    if values.shape[-1:] != (128,) or values.ndim > 1 + batch:
        raise InputError(f"RAM is 128 bytes, but this has shape {values.shape}. {cure}")
    if values.dtype != np.uint8:
        if values.dtype.kind not in "iuf" or not np.isin(values, np.arange(256)).all():
            raise InputError(f"RAM holds whole numbers from 0 to 255, and this does not. {cure}")
        values = values.astype(np.uint8)
    x, y = values[..., SPRITE_X][..., :FRUIT_SLOT], values[..., SPRITE_Y][..., :FRUIT_SLOT]
    score = values[..., SCORE]
    sprites_in_maze = ((x >= 8) & (x <= 176) & (y >= 1) & (y <= 160)).all()
    decimal_score = ((score & 15 < 10) & (score >> 4 < 10)).all()
    if not (sprites_in_maze and decimal_score and (values[..., MAZE] < 4).all()):
        raise InputError(f"This is not Ms. Pac-Man's RAM: its maze, sprites or score are impossible. {cure}")
    return values


def _food(site: int) -> GameObject:
    x, y = SITE_CENTRES[site].tolist()
    if IS_PELLET[site]:  # the console draws those on the right one line higher
        return GameObject(PELLET, Box(x - 2, y - 5 - (x > SCREEN_WIDTH / 2), 4, 7), SPRITES + site)
    return GameObject(DOT, Box(x - 2, y - 1, 4, 2), SPRITES + site)


FOOD = [_food(site) for site in range(len(SITE_CENTRES))]
