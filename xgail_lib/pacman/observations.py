"""What the two agents see. Both get one view for each of the four moves, so that moves share weights."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from xgail_lib.pacman.maze import HEADINGS, SITE_CONTENTS, UNREACHABLE, atlas
from xgail_lib.pacman.scene import FRUIT_SLOT, GHOST_SLOTS, IS_PELLET, SITE_CENTRES, States

# An object's weight is shared between the two knots on either side of its distance, in nodes.
KNOTS = np.array([0, 4, 8, 13, 20, 30, 45, 70, 110, 200])
_LONGEST_DISTANCE = 512  # past any route, with the pen's delay added
_SOFT_BINS = np.stack(
    [np.interp(np.arange(_LONGEST_DISTANCE), KNOTS, one) for one in np.eye(len(KNOTS))], axis=1
)
_SOFT_BINS = (_SOFT_BINS * (np.arange(_LONGEST_DISTANCE) < UNREACHABLE)[:, None]).astype(np.float32)
HISTOGRAMS = (
    *("corridor", "surely safe corridor", "likely safe corridor", "dots", "safe dots", "pellets"),
    *("safe pellets", "approaching ghosts", "receding ghosts", "approaching edible ghosts"),
    *("receding edible ghosts", "fruit"),
)
SCALARS = (
    *("straight on", "turning back", "nearest food", "edible time left", "ghosts eaten", "kind of fruit"),
    *("between nodes", "dots left", "pellets left"),
)
FEATURES = len(HISTOGRAMS) * len(KNOTS) + len(SCALARS)
# Divisors that bring each scalar to about 0 to 1.
FAR_FOOD, MOST_GHOSTS_EATEN, LAST_FRUIT, LOG_OF_ALL_DOTS, PELLETS = 64, 3, 7, 5, 4
WAYS, MAZES = len(HEADINGS), 4
NEVER = 999  # nodes: the time that a harmless ghost takes to get anywhere
PEN_DOOR, PEN_HALF_WIDTH, PEN_FLOOR = (80, 56), 14, 100  # screen pixels
HEAD_START, PEN_DELAY = 4, 15  # nodes: the reach of a ghost's touch, and the time it takes to leave the pen

CHANNELS = (
    *("corridor", "dots", "pellets", "ghosts", "ghosts, next", "edible ghosts", "fruit", "pacman"),
    *("food, zoomed out", "edible ghosts, zoomed out"),
)
VIEW, BEHIND, ZOOM = 15, 3, 3  # tiles of 4 x 6 pixels
_TILE_ROWS, _TILE_COLUMNS = 27, 40
_TILE_SIZE, _TILE_ORIGIN = (4, 6), (0, 5)  # x and y, in screen pixels
BRIGHT, DIM = 255, 64  # an edible ghost fades from one to the other
_CORRIDOR, _DOTS, _PELLETS, _EDIBLE = map(CHANNELS.index, ("corridor", "dots", "pellets", "edible ghosts"))
_ZOOMED = CHANNELS.index("food, zoomed out")  # this channel and those after it


def distance_features(states: States) -> np.ndarray:
    """(B, 4, FEATURES): for each move, histograms of the maze distance to each kind of thing that way.

    A place is surely safe if she gets there before any ghost can, and likely safe if she gets there
    before any ghost that keeps going the way it faces.
    """
    tables, maze = atlas(), states.maze[:, None]
    sites = _sites()[0][states.maze]  # (B, S)
    nodes = tables.node(maze, states.centres)
    ghosts, facing = nodes[:, GHOST_SLOTS], states.ghost_headings
    x, y = np.moveaxis(states.centres[:, GHOST_SLOTS], -1, 0)
    door_x, door_y = PEN_DOOR
    in_pen = (abs(x - door_x) < PEN_HALF_WIDTH) & (y > door_y) & (y < PEN_FLOOR)
    delay = PEN_DELAY * in_pen
    ghosts = np.where(in_pen, tables.node(maze, np.array(PEN_DOOR)), ghosts)

    targets = np.concatenate([ghosts, tables.ahead[maze, ghosts, facing], nodes[:, [FRUIT_SLOT]]], axis=1)
    routes = tables.route[maze, states.spot[:, None], :, targets].swapaxes(1, 2).astype(np.int16)
    to_ghost_now, to_ghost_next, to_fruit = routes[..., :4], routes[..., 4:8], routes[..., 8:]
    to_ghost = to_ghost_now + delay[:, None]  # (B, move, ghost)
    approaching = to_ghost_next <= to_ghost_now
    to_site, ghost_to_site, ghost_onward = _site_distances()
    her_time = to_site[states.maze, states.spot]  # (B, move, S)
    handicap = (delay - HEAD_START + NEVER * ~states.dangerous).astype(np.int16)[..., None]
    ghost_time = ghost_to_site[maze, ghosts] + handicap  # (B, ghost, S)
    sure = her_time < ghost_time.min(axis=1, keepdims=True)
    head_on = np.where(approaching, to_ghost, NEVER).astype(np.int16)[..., None] + ghost_time[:, None]
    onward_time = (ghost_onward[maze, ghosts, facing] + handicap).min(axis=1, keepdims=True)
    likely = her_time < np.minimum(onward_time, head_on.min(axis=2))

    food = states.food[np.arange(len(maze))[:, None], sites][:, None]
    pellets = food & IS_PELLET[sites][:, None]
    dots = food ^ pellets
    of_sites = True, sure, likely, dots, dots & likely, pellets, pellets & likely
    danger, prey = states.dangerous[:, None], states.edible[:, None]
    of_ghosts = [kind & way for kind in (danger, prey) for way in (approaching, ~approaching)]
    histograms = [
        _stacked(of_sites, sure.shape) @ _SOFT_BINS.take(her_time, axis=0),
        _stacked(of_ghosts, to_ghost.shape) @ _SOFT_BINS.take(to_ghost, axis=0),
        _SOFT_BINS.take(to_fruit, axis=0) * states.fruit[:, None, None, None],
    ]
    turn = (np.arange(WAYS) - states.heading[:, None]) % WAYS
    straight_on, turning_back = turn == 0, turn == WAYS // 2
    nearest_food = np.where(food, her_time, UNREACHABLE).min(axis=2)
    of_game = [
        states.time_left,
        states.ghosts_eaten / MOST_GHOSTS_EATEN,
        states.fruit_type / LAST_FRUIT,
        states.spot != states.node,
    ]
    of_game += [np.log1p(dots.sum(axis=(1, 2))) / LOG_OF_ALL_DOTS, pellets.sum(axis=(1, 2)) / PELLETS]
    scalars = straight_on, turning_back, nearest_food / FAR_FOOD, *(x[:, None] for x in of_game)
    counts = np.log1p(np.concatenate(histograms, axis=2)).reshape(len(maze), WAYS, -1)
    return np.concatenate([counts, _stacked(scalars, turn.shape)], axis=2, dtype=np.float32)


def _stacked(parts: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    """Parts that broadcast to `shape`, as floats along a new third axis. It is quicker than `np.stack`."""
    stack = np.empty((*shape[:2], len(parts), *shape[2:]), np.float32)
    for index, part in enumerate(parts):
        stack[:, :, index] = part
    return stack


def object_channels(states: States) -> np.ndarray:
    """(B, 4, CHANNELS, VIEW, VIEW) bytes: one picture for each kind of object, turned so the move is up."""
    tables, count = atlas(), len(states.maze)
    frame = np.arange(count)[:, None]
    # The last row stays empty, and stands for everything above and below the maze.
    planes = np.zeros((count, len(CHANNELS), _TILE_ROWS + 1, _TILE_COLUMNS), np.uint8)

    def stamp(channel: str, tiles: np.ndarray, brightness: np.ndarray | int) -> None:
        where: Any = frame, tiles[..., 1].clip(0, _TILE_ROWS - 1), tiles[..., 0] % _TILE_COLUMNS
        np.maximum.at(planes[:, CHANNELS.index(channel)], where, np.asarray(brightness, np.uint8))

    sprites, her = _tile(states.centres), (tables.place[states.maze, states.spot] + (0, 1))[:, None] // 2
    planes[:, _CORRIDOR] = _corridor_tiles()[states.maze]
    column, row = _tile(SITE_CENTRES).T
    planes[:, np.where(IS_PELLET, _PELLETS, _DOTS), row, column] = BRIGHT * states.food
    ghosts = sprites[:, GHOST_SLOTS]
    stamp("ghosts", ghosts, BRIGHT * states.dangerous)
    stamp("ghosts, next", ghosts + HEADINGS[states.ghost_headings], BRIGHT * states.dangerous)
    stamp("edible ghosts", ghosts, (DIM + (BRIGHT - DIM) * states.time_left[:, None]) * states.edible)
    stamp("fruit", sprites[:, [FRUIT_SLOT]], BRIGHT * states.fruit[:, None])
    stamp("pacman", her + HEADINGS[states.heading][:, None], BRIGHT)  # the tile that she faces
    coarse = np.stack([planes[:, _DOTS] // 2 | planes[:, _PELLETS], planes[:, _EDIBLE]], axis=1)
    planes[:, _ZOOMED:, :-1] = ndimage.maximum_filter(coarse, ZOOM, axes=(2, 3))[:, :, :-1]

    windows = _windows()[her[:, 0, 1], her[:, 0, 0]]  # (B, zoom, move, VIEW, VIEW)
    flat = planes.reshape(count, len(CHANNELS), -1).transpose(0, 2, 1).copy()
    rows = frame[..., None, None]
    views = np.concatenate(
        [flat[rows, windows[:, 0], :_ZOOMED], flat[rows, windows[:, 1], _ZOOMED:]], axis=-1
    )
    return np.moveaxis(views, -1, 2)


def _tile(centres: np.ndarray) -> np.ndarray:
    return (centres - _TILE_ORIGIN) // _TILE_SIZE


@cache
def _corridor_tiles() -> np.ndarray:
    maze, row, column = np.nonzero(atlas().corridor)
    tiles = np.zeros((MAZES, _TILE_ROWS + 1, _TILE_COLUMNS), np.uint8)
    tiles[maze, (row + 1) // 2, column // 2] = BRIGHT
    return tiles


@cache
def _windows() -> np.ndarray:
    """(row, column, zoom, move, VIEW, VIEW): which tile each cell of each view shows."""
    forward, sideways = np.mgrid[VIEW - BEHIND - 1 : -BEHIND - 1 : -1, -(VIEW // 2) : VIEW // 2 + 1]
    steps = (
        forward[..., None] * HEADINGS[:, None, None]
        + sideways[..., None] * HEADINGS[[1, 2, 3, 0], None, None]
    )
    dx, dy = np.moveaxis(np.stack([steps, ZOOM * steps]), -1, 0)
    row, column = (axis.reshape(*axis.shape, 1, 1, 1, 1) for axis in np.indices((_TILE_ROWS, _TILE_COLUMNS)))
    inside = (row + dy >= 0) & (row + dy < _TILE_ROWS)
    inside[:, :, 1] &= ((column + dx >= 0) & (column + dx < _TILE_COLUMNS))[:, :, 1]  # only near tunnels wrap
    return (np.where(inside, row + dy, _TILE_ROWS) * _TILE_COLUMNS + (column + dx) % _TILE_COLUMNS).astype(
        np.int16
    )


@cache
def _sites() -> tuple[np.ndarray, np.ndarray]:
    """(4, S): each maze's sites and their nodes. Shorter lists end in sites that lie inside walls."""
    real = np.isin(SITE_CONTENTS, [".", "o"]).reshape(MAZES, -1)
    sites = np.argsort(~real, axis=1, kind="stable")[:, : real.sum(axis=1).max()]
    nodes = atlas().node(np.arange(MAZES)[:, None], SITE_CENTRES[sites])
    return sites, np.where(np.take_along_axis(real, sites, axis=1), nodes, -1)


@cache
def _site_distances() -> list[np.ndarray]:
    """The atlas's `route`, `distance` and `onward`, with sites for destinations."""
    tables = atlas()
    return [
        np.stack(
            [
                np.where(nodes >= 0, table[maze][..., nodes], UNREACHABLE)
                for maze, nodes in enumerate(_sites()[1])
            ]
        )
        for table in (tables.route, tables.distance, tables.onward)
    ]
