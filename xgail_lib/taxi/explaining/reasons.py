"""Which regions of the maps may be given as reasons for a move, and what to call them."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from scipy import ndimage

from xgail_lib.explain import Region
from xgail_lib.explain.sentences import octant
from xgail_lib.taxi.explaining.tastes import Taste, measure_tastes
from xgail_lib.taxi.learning.observations import REACH, WINDOW
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS
from xgail_lib.taxi.world.places import Place

NEAR = 2  # cells; a taste that shows only farther off gets the whole window
_DOWN, _ACROSS = np.indices((WINDOW, WINDOW)) - REACH
_BEARING = octant(_ACROSS, -_DOWN)
_DISTANCE = np.maximum(np.abs(_DOWN), np.abs(_ACROSS))


@lru_cache(maxsize=2)
def tastes_of(city: City) -> list[Taste]:
    """`measure_tastes`, which takes a second or so, kept for the next sentence about the same city."""
    return measure_tastes(city)


def proven_tastes(city: City, given: Mapping[str, int] | None = None) -> dict[int, tuple[int, int]]:
    """By channel: 1 if drivers go toward it or -1 if away, and within how many cells that shows."""
    number = {channel.name: index for index, channel in enumerate(city.channels, 1)}
    if given is not None:
        return {number[name]: (direction, REACH) for name, direction in given.items() if direction}
    return {
        number[taste.channel]: (taste.direction, NEAR if taste.reach == "near" else REACH)
        for taste in tastes_of(city)
        if taste.direction and taste.channel in number
    }


def zones(way: int, draws: bool, reach: int) -> list[np.ndarray]:
    """Where cells can be a reason to go this `way`: ahead if they draw drivers, and else aside or behind."""
    in_reach = (_DISTANCE > 0) & (reach >= _DISTANCE)
    if draws:
        return [in_reach & (way == _BEARING)]
    sides = [(way + turn) % DIRECTIONS for turn in range(2, DIRECTIONS - 1)]
    return [in_reach & (side == _BEARING) for side in sides]


def words_for(city: City) -> dict[int, list[str]]:
    """By channel, the words for a region above its usual level and for one below."""
    return {
        index: [f"unusually {words.removeprefix('the ')}" for words in (channel.high, channel.low)]
        for index, channel in enumerate(city.channels, 1)
    }


def whereabouts(region: Region, city: City, state: int) -> tuple[str, Place | None]:
    """By the nearest named place that lies the same way, in or beside the region; or else by the compass."""
    down, across = np.array(region.centre) - REACH
    bearing = octant(across, -down)
    same_way = (_BEARING - bearing + 1) % DIRECTIONS <= 2
    close = ndimage.binary_dilation(region.cells, np.ones((3, 3), bool)) & same_way & (_DISTANCE > 0)
    here = np.array(divmod(city.space.cell(state), city.grid.columns))
    distances = {}
    for place in city.places:
        offset = np.divmod(city.grid.cell_of(place.lat, place.lon), city.grid.columns) - here
        if np.abs(offset).max() <= REACH and close[tuple(offset + REACH)]:
            distances[place] = np.hypot(*(offset - (down, across)))
    if not distances:
        return f"to the {ACTIONS[bearing]}", None
    nearest = min(distances, key=distances.__getitem__)
    return f"round {nearest.name}", nearest
