"""Sums over real searches, from which advice is learned and tested, and drivers are compared.

A search is cut into *visits*. A visit begins when a seeking taxi enters a cell, and has one of ten exits:
a move in one of eight directions, a fare, or the search being broken off. Every table here is sparse, and
holds two sums in each row: a number of visits, and a number of time steps.
"""

import numpy as np

from xgail_lib.taxi.world.city import City, narrowest
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOTS
from xgail_lib.taxi.world.states import HEADINGS

BROKEN_OFF, FARE, EXITS = DIRECTIONS, DIRECTIONS + 1, DIRECTIONS + 2
HOURS_PER_PERIOD = 4
PERIODS_PER_DAY = 24 // HOURS_PER_PERIOD
SLOTS_PER_HOUR = SLOTS // 24
# Day 0 is all training days together. The next ten are validation days, and the last ten test days;
# a split with more than ten days deals them among its ten.
DAYS_PER_SPLIT = 10
DAYS = 1 + 2 * DAYS_PER_SPLIT
POOLS_PER_SIDE = 10  # pools of cabs: first those of the top fifth, then those of the rest

Columns = dict[str, np.ndarray]
Axes = dict[str, int]


def table_axes(cells: int, day_classes: int, pools: int = 2 * POOLS_PER_SIDE) -> dict[str, Axes]:
    """What tells the rows of each table apart, and how many values each of those columns can take."""
    place = {"period": day_classes * PERIODS_PER_DAY, "cell": cells}
    return {
        # Its steps run from the end of a visit to the end of its search, and `broken` says that the search
        # ended without a fare. Both are 0 on training days. All other steps are those of the visits.
        "exits": {**place, "heading": HEADINGS, "exit": EXITS, "broken": 2, "day": DAYS},
        "stays": {"split": 3, **place, "heading": HEADINGS},
        "landings": {"split": 3, "cell": cells, "exit": DIRECTIONS, "next_cell": cells},
        # These count ranked cabs, on validation and test days alone.
        "pool_hours": {"pool": pools, "hour": day_classes * 24, "fare": 2},
        "pool_places": {"pool": pools, **place, "fare": 2},
        "pool_moves": {"pool": pools, "test": 2, "cell": cells, "exit": DIRECTIONS},
    }


def pack_table(name: str, keys: np.ndarray, visits: np.ndarray, steps: np.ndarray | None) -> Columns:
    """Arrays for `City.searches`. Gaps between keys, and bytes of like weight together, compress best."""
    arrays = {"gaps": np.diff(keys, prepend=0), "visits": visits, "steps": steps}
    narrow = {part: narrowest(array) for part, array in arrays.items() if array is not None}
    return {
        f"{name}/{part}": np.stack([(array >> 8 * byte).astype(np.uint8) for byte in range(array.itemsize)])
        for part, array in narrow.items()
    }


def read_table(city: City, name: str) -> Columns:
    """One table of a city that has `searches`: its axes, "visits" and "steps", as columns."""
    assert city.searches is not None
    columns = {
        part: 256 ** np.arange(len(planes)) @ planes
        for part in ("gaps", "visits", "steps")
        if (planes := city.searches.get(f"{name}/{part}")) is not None
    }
    axes = table_axes(city.grid.cells, city.day_classes)[name]
    indices = np.unravel_index(np.cumsum(columns.pop("gaps")), tuple(axes.values()))
    return dict(zip(axes, indices, strict=True)) | columns


def rows_where(columns: Columns, keep: np.ndarray) -> Columns:
    rows = np.flatnonzero(keep)
    return {name: column[rows] for name, column in columns.items()}


def split_of_day(day: np.ndarray) -> np.ndarray:
    return -(-day // DAYS_PER_SPLIT)
