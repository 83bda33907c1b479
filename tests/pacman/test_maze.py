from collections import deque

import numpy as np
import pytest

from xgail_lib.pacman.maze import HEADINGS, UNREACHABLE, atlas


def flood(corridor, source):
    """Plain breadth-first search on the picture, as an oracle."""
    found, queue = {source: 0}, deque([source])
    while queue:
        x, y = queue.popleft()
        for dx, dy in HEADINGS.tolist():
            place = ((x + dx) % 80, y + dy)
            if 0 <= place[1] < 53 and corridor[place[1], place[0]] and place not in found:
                found[place] = found[x, y] + 1
                queue.append(place)
    return found


@pytest.mark.parametrize("maze", range(4))
def test_distances_agree_with_a_plain_search(maze):
    tables = atlas()
    places = [tuple(place) for place in tables.place[maze, : tables.corridor[maze].sum()].tolist()]
    for source in range(0, len(places), 97):
        found = flood(tables.corridor[maze], places[source])
        assert tables.distance[maze, source, : len(places)].tolist() == [found[place] for place in places]


def test_tunnels_are_where_the_game_has_them():
    rows = [(3 * np.flatnonzero(corridor[:, 0]) + 2).tolist() for corridor in atlas().corridor]
    assert rows == [[50, 98], [62, 158], [98], [74, 98]]


def test_a_route_never_turns_back_or_leaves_through_a_wall():
    tables = atlas()
    here = tables.node(np.array(0), np.array([80, 104]))
    on_the_left = tables.ahead[0, here, 3]
    up, right, down, left = tables.route[0, here, :, on_the_left]
    assert (up, down, left) == (UNREACHABLE, UNREACHABLE, 1)
    assert right > 20
