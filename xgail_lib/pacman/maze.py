"""The four mazes, as pictures and as tables of walking distances.

Sprites move about 1.5 times faster up and down than across, so the maze is cut into nodes 2 pixels wide
and 3 high. One node is then one unit of travel time in any direction: a little under one agent step.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, sparse

# The left halves, side by side; a character is 4 x 12 pixels. "#" wall, "." dot, "o" pellet, "-" ghost pen.
_LEFT_HALVES = """
# . . . . # . . . . |# . . . . . . . . . |# . . . . . . # . . |# . . . . . . . . . |
# o ### . # . ######|# o ####### . ##### |# o ### . # . . . ##|# o # . ### . ######|
# . . . . . . . . . |# . . # . . . # . . |# . . . . # . # . . |# . # . . . . # . . |
### . # . ### . ####|### . # . # . # . ##|##### . ### . ##### |# . ### . # . # . ##|
  . . # . . . . . . |### . # . # . . . . |# . . . . . . . . . |# . . . . # . . . . |
### . ####### . ####|  . . . . ### . ####|# . ### . ### . ####|### . # . ### . ####|
  # . . . . . . #---|# . ### . . . . #---|# . # . . . # . #---|  . . # . . . . #---|
### . ####### . #---|# . ### . ### . #---|# . # . # . # . #---|####### . ### . #---|
  . . # . . . . . . |# . ### . # . . . . |  . . . # . . . . . |  . . # . # . . . . |
### . # . # . # . ##|# . . . . . . ######|##### . ### . # . ##|### . # . # . # . ##|
# . . . . # . # . . |##### . ### . # . . |# . . . . . . # . . |# . . . . . . # . . |
# . ### . # . . . ##|# . . . . # . . . # |# . # . ### . . . ##|# . # . ### . ##### |
# o ### . ##### . ##|# o ### . # . ##### |# o # . ### . # . ##|# o # . ### . # . . |
# . . . . . . . . . |  . . . . # . . . . |# . . . . . . # . . |# . . . . . . . . ##|
"""
_HALVES = np.array([[list(half) for half in line.split("|")[:4]] for line in _LEFT_HALVES.splitlines()[1:]])
LAYOUTS = np.concatenate([_HALVES, _HALVES[..., ::-1]], axis=-1).transpose(1, 0, 2)  # (4, 14, 40)

# A site is a place where a dot or a pellet can lie. Positions are centres, in screen pixels.
SITE_X = np.array([10 + 8 * column + 4 * (column > 8) for column in range(18)])
SITE_Y = 8 + 12 * np.arange(14)
SITE_CONTENTS = LAYOUTS[:, :, SITE_X // 4]  # (4, 14, 18)

SCREEN_WIDTH, MAZE_HEIGHT = 160, 172
NODE_ROWS, NODE_COLUMNS = 53, 80
HEADINGS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # (dx, dy) of the game's up, right, down, left
UNREACHABLE = 255
LOOK_AHEAD = 2  # nodes; she must push the stick before she reaches a turning, or she runs past it


@dataclass(frozen=True)
class Atlas:
    """Tables whose first axis is the maze. N counts nodes; headings and moves index `HEADINGS`."""

    corridor: np.ndarray  # (4, 53, 80) where a sprite's centre can be
    nearest: np.ndarray  # (4, 53, 80) the node nearest to each place
    place: np.ndarray  # (4, N, 2) the column and row of each node
    exits: np.ndarray  # (4, N, 4) whether a move is open
    ahead: np.ndarray  # (4, N, 4) the next node, or the same one before a wall
    turning: np.ndarray  # (4, N, 4) the turning within LOOK_AHEAD on a heading, or else the same node
    route: np.ndarray  # (4, N, 4, N) distance when leaving by a move and never turning back
    onward: np.ndarray  # (4, N, 4, N) the same after arriving on a heading: how ghosts travel
    distance: np.ndarray  # (4, N, N) shortest distance

    def node(self, maze: np.ndarray, centre: np.ndarray, heading: np.ndarray | None = None) -> np.ndarray:
        """The node nearest to pixel centres (..., 2); given a heading, never one that is already passed."""
        exact = (centre - (0, SITE_Y[0])) / (2, 3)
        rounded = np.rint(exact if heading is None else exact + 0.49 * HEADINGS[heading]).astype(int)
        return self.nearest[maze, rounded[..., 1].clip(0, NODE_ROWS - 1), rounded[..., 0] % NODE_COLUMNS]


@cache
def atlas() -> Atlas:
    """Build the tables of all four mazes, once."""
    corridors = [_corridor(layout) for layout in LAYOUTS]
    size = max(corridor.sum() for corridor in corridors)
    return Atlas(*map(np.stack, zip(*(_tables(corridor, size) for corridor in corridors), strict=True)))


def _corridor(layout: np.ndarray) -> np.ndarray:
    """Join the sites, and the open places on the middle line, wherever no wall lies between them."""
    stops = np.zeros((len(layout), NODE_COLUMNS), bool)
    stops[:, SITE_X // 2] = np.isin(layout[:, SITE_X // 4], [".", "o"])
    stops[:, NODE_COLUMNS // 2] = layout[:, 20] == " "
    corridor = np.zeros((NODE_ROWS, NODE_COLUMNS), bool)
    for row, walls in enumerate(np.repeat(layout == "#", 2, axis=1)):
        columns = np.flatnonzero(stops[row])
        for left, right in zip(columns, [*columns[1:], columns[0] + NODE_COLUMNS], strict=True):
            span = np.arange(left, right + 1) % NODE_COLUMNS  # the last span is the tunnel, if any
            corridor[4 * row, span] |= not walls[span].any()
        if row:
            corridor[4 * row - 4 : 4 * row + 1] |= stops[row - 1] & stops[row]
    return corridor


def _tables(corridor: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """One maze's entries of `Atlas`, padded with unconnected nodes to a common size."""
    rows, columns = np.nonzero(corridor)
    nodes = np.arange(size)
    number = np.full((NODE_ROWS + 1, NODE_COLUMNS), -1)  # the spare row lies above and below the maze
    number[rows, columns] = nodes[: len(rows)]
    nearest = number[*ndimage.distance_transform_edt(~corridor, return_distances=False, return_indices=True)]
    padding = ((0, size - len(rows)), (0, 0))
    place = np.pad(np.stack([columns, rows], axis=1), padding)
    beside = number[rows[:, None] + HEADINGS[:, 1], (columns[:, None] + HEADINGS[:, 0]) % NODE_COLUMNS]
    beside = np.pad(beside, padding, constant_values=-1)
    exits = beside >= 0
    ahead = np.where(exits, beside, nodes[:, None])

    turns = (exits[:, 0] | exits[:, 2]) & (exits[:, 1] | exits[:, 3])
    turning = np.tile(nodes[:, None], 4)
    for _ in range(LOOK_AHEAD):
        turning = np.where(turns[turning], turning, ahead[turning, np.arange(4)])
    turning = np.where(turns[turning], turning, nodes[:, None])

    route = _routes(exits, ahead)
    onward = np.stack([np.delete(route, (heading + 2) % 4, axis=1).min(axis=1) for heading in range(4)], 1)
    return corridor, nearest, place, exits, ahead, turning, route, onward, route.min(axis=1)


def _routes(exits: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Breadth-first search on the graph of (node, move) pairs, in which a U-turn is no edge."""
    node, move = np.nonzero(exits)
    follows = (ahead[node, move][:, None] == node) & (move[:, None] != (move + 2) % 4)
    hops = sparse.csgraph.shortest_path(sparse.csr_array(follows), unweighted=True)
    first_of_node = np.flatnonzero(np.diff(node, prepend=-1))
    route = np.full((len(exits), 4, len(exits)), UNREACHABLE, np.uint8)
    route[node, move, : len(first_of_node)] = np.minimum.reduceat(hops, first_of_node, 1).clip(0, UNREACHABLE)
    return route
