"""Counting how searches went and how they ended, for advice and for comparing drivers.

The tables of `world.searches` travel in one `Tally`. The high bits of a key name its table, and a count
holds both of a row's sums. Until all partitions are added up, nobody knows which cabs are in the top fifth,
so cabs are counted in groups of like score. `store_searches` pools the groups before anything is kept.
"""

from math import prod

import numpy as np

from xgail_lib.taxi.preparing.days import QUARTER, Calendar
from xgail_lib.taxi.preparing.episodes import Ticks
from xgail_lib.taxi.preparing.overview import Overview
from xgail_lib.taxi.world.city import TEST, TRAIN, VALIDATION
from xgail_lib.taxi.world.folds import FEWEST_TAXIS
from xgail_lib.taxi.world.grid import DIRECTIONS, Grid, action_of, metres
from xgail_lib.taxi.world.searches import (
    BROKEN_OFF,
    DAYS_PER_SPLIT,
    EXITS,
    FARE,
    HOURS_PER_PERIOD,
    POOLS_PER_SIDE,
    SLOTS_PER_HOUR,
    Axes,
    Columns,
    pack_table,
    rows_where,
    table_axes,
)
from xgail_lib.taxi.world.states import NO_HEADING
from xgail_lib.taxi.world.tally import Tally

QUEUE_SECONDS, QUEUE_METRES = 2 * 3600, 1000
SCORES = 100  # a cab's share of working time with a passenger is rounded down to a whole percentage
GROUPS = SCORES * POOLS_PER_SIDE
RANKED_AFTER_SECONDS = 4 * 3600  # of work on training days
KEY_BITS, STEP_BITS = 40, 34
LONGEST_BITS = 20  # no search lasts 2 ** 20 steps


def count_searches(
    ticks: Ticks, cell: np.ndarray, at_work: np.ndarray, overview: Overview, day_classes: int
) -> Tally:
    """Every table's sums for one partition. All taxis count, experts or not."""
    calendar = overview.calendar
    visit = find_visits(ticks, cell, at_work, overview.depots, overview.grid)
    quarter = np.searchsorted(calendar.quarters, visit["time"] // QUARTER)
    hours = calendar.moment // SLOTS_PER_HOUR
    visit |= {"period": (hours // HOURS_PER_PERIOD)[quarter], "split": calendar.split[quarter]}
    held_out = visit["split"] != TRAIN
    group = _groups(ticks, visit, calendar)
    ranked = {name: visit[name] for name in ("period", "cell", "exit", "steps", "split")}
    ranked |= {"pool": group[visit["taxi"]], "hour": hours[quarter]}
    ranked = rows_where(ranked, held_out & (ranked["pool"] >= 0))
    ranked |= {"fare": ranked["exit"] == FARE, "test": ranked["split"] == TEST}
    ending = {"steps": visit["later"] * held_out, "broken": visit["broken"] & held_out}
    rows: dict[str, tuple[Columns, np.ndarray | slice]] = {
        "exits": (visit | ending | {"day": _days(calendar)[quarter]}, slice(None)),
        "stays": (visit, slice(None)),
        "landings": (visit, visit["exit"] < DIRECTIONS),
        "pool_hours": (ranked, slice(None)),
        "pool_places": (ranked, slice(None)),
        "pool_moves": (ranked, ranked["exit"] < DIRECTIONS),
        "taxis": ({"pool": group, "steps": np.zeros_like(group)}, group >= 0),
    }
    axes = _axes(overview.grid.cells, day_classes)
    tallies = [_tally(axes[name], *rows[name]) for name in axes]
    keys = [number << KEY_BITS | tally.keys for number, tally in enumerate(tallies)]
    return Tally(np.concatenate(keys), np.concatenate([tally.counts for tally in tallies]))


def store_searches(searches: Tally, shared: np.ndarray, haunts: np.ndarray, day_classes: int) -> Columns:
    """`City.searches`, from the sum of every partition's `count_searches`, in the `shared` cells alone."""
    axes = _axes(len(shared), day_classes)
    starts = np.searchsorted(searches.keys, np.arange(len(axes) + 1) << KEY_BITS)
    tables = {
        name: Tally(searches.keys[start:end] % (1 << KEY_BITS), searches.counts[start:end])
        for name, start, end in zip(axes, starts, starts[1:], strict=False)
    }
    if haunts.any():
        tables["exits"] = _broken_off_at(haunts, tables["exits"], tables["landings"], axes)
    groups = tables.pop("taxis")
    taxis = np.bincount(groups.keys, groups.counts >> STEP_BITS, GROUPS)
    pool = pool_groups(taxis)
    by_pool = np.bincount(pool[pool >= 0], taxis[pool >= 0], 2 * POOLS_PER_SIDE)
    stored = {"taxis_by_pool": by_pool.astype(np.int64), "ranked_taxis": np.array([taxis.sum()], np.int64)}
    for name, table in tables.items():
        table = _in_cells(table, axes[name], shared)
        if "pool" in axes[name]:
            table = _pooled(table, pool, prod(axes[name].values()) // GROUPS)
        steps = None if name in ("landings", "pool_moves") else table.counts % (1 << STEP_BITS)
        stored |= pack_table(name, table.keys, table.counts >> STEP_BITS, steps)
    return stored


def find_visits(
    ticks: Ticks, cell: np.ndarray, at_work: np.ndarray, depots: np.ndarray, grid: Grid
) -> Columns:
    """One row for each stretch that a seeking taxi spent in one cell, in order."""
    silent = ~(ticks.continues | ticks.picks_up)  # no fix follows for a long time
    paused = ticks.vacant & (silent | ~at_work)
    queued = _queued(ticks, paused & ~depots[cell])
    seeking = ticks.vacant & ~paused | queued
    boards = ticks.picks_up | queued & silent & ~np.roll(ticks.vacant, -1)
    ends_search = boards | ~np.roll(seeking, -1)
    ends_visit = ends_search | (cell != np.roll(cell, -1))

    last = np.flatnonzero(seeking & ends_visit)
    first = np.flatnonzero(seeking & np.roll(ends_visit | ~seeking, 1))
    after = np.minimum(last + 1, len(cell) - 1)
    began, ended = ticks.time[first], np.where(silent[last], ticks.time[after], ticks.time[last] + ticks.step)
    here, there, closes = cell[last], cell[after], ends_search[last]
    way = np.where(closes, np.where(boards[last], FARE, BROKEN_OFF), _directions(here, there, grid))
    closing = np.flatnonzero(closes)
    end_of_search = np.repeat(closing, np.diff(closing, prepend=-1))
    return {
        "taxi": ticks.taxi[last],
        "time": began,
        "cell": here,
        "heading": np.minimum(np.roll(way, 1), NO_HEADING),
        "exit": way,
        "next_cell": there,
        "steps": (ended - began) // ticks.step,
        "later": (ended[end_of_search] - ended) // ticks.step,
        "broken": way[end_of_search] == BROKEN_OFF,
    }


def pool_groups(taxis: np.ndarray) -> np.ndarray:
    """The pool of each group of cabs, given the `taxis` in each; -1 for all if the fleet is too small."""
    better = np.cumsum(taxis[::-1])[::-1] - taxis
    top = better + taxis / 2 < taxis.sum() / 5
    lot = np.arange(GROUPS) % POOLS_PER_SIDE
    pool = np.full(GROUPS, -1)
    for first, side in ((0, top), (POOLS_PER_SIDE, ~top)):
        pool_of_lot, full, waiting = np.zeros(POOLS_PER_SIDE, np.int64), 0, 0
        for index, size in enumerate(np.bincount(lot[side], taxis[side], POOLS_PER_SIDE)):
            pool_of_lot[index], waiting = full, waiting + size
            if waiting >= FEWEST_TAXIS:
                full, waiting = full + 1, 0
        if full < 2:  # an interval over cabs needs two pools on each side
            return np.full(GROUPS, -1)
        pool[side] = first + np.minimum(pool_of_lot, full - 1)[lot[side]]
    return pool


def _queued(ticks: Ticks, paused: np.ndarray) -> np.ndarray:
    """The paused ticks that lead to a fare close by, as in an airport's queue. That time is spent seeking."""
    queued = np.zeros(len(paused), bool)
    fares = np.flatnonzero(~ticks.vacant[1:] & ticks.vacant[:-1]) + 1
    tick = np.flatnonzero(paused[: fares.max(initial=0)])
    fare = fares[np.searchsorted(fares, tick)]
    queued[tick] = (
        (ticks.taxi[fare] == ticks.taxi[tick])
        & (ticks.time[fare] - ticks.time[tick] <= QUEUE_SECONDS)
        & (metres(ticks.lat[tick], ticks.lon[tick], ticks.lat[fare], ticks.lon[fare]) <= QUEUE_METRES)
    )
    return queued


def _directions(cell: np.ndarray, next_cell: np.ndarray, grid: Grid) -> np.ndarray:
    """`action_of` each pair of cells, looked up, which is quicker than an arctangent for each."""
    rows, columns = np.ogrid[-grid.rows : grid.rows, -grid.columns : grid.columns]
    row, column = np.divmod(np.arange(grid.cells), grid.columns)
    place = row * 2 * grid.columns + column
    centre = grid.rows * 2 * grid.columns + grid.columns
    return action_of(rows, columns).ravel()[centre + place[next_cell] - place[cell]]


def _days(calendar: Calendar) -> np.ndarray:
    """The day of each quarter of an hour, numbered as `world.searches.DAYS` says."""
    day = np.zeros(len(calendar.split), np.int64)
    for split in (VALIDATION, TEST):
        inside = calendar.split == split
        turn = np.cumsum(np.diff(inside.astype(int), prepend=0) == 1) - 1
        turn *= calendar.dealt_by == "day"
        day[inside] = 1 + (split - 1) * DAYS_PER_SPLIT + turn[inside] % DAYS_PER_SPLIT
    return day


def _groups(ticks: Ticks, visit: Columns, calendar: Calendar) -> np.ndarray:
    """For each taxi, `score * POOLS_PER_SIDE + lot`, or -1 if it worked too little to be ranked and tested.

    The score comes from training days. The lot is as good as random, and is the same in any partition.
    """
    taxis = int(ticks.taxi.max(initial=0)) + 1
    if calendar.dealt_by != "day":  # a cab's luck outlasts half an hour, so only other days can test a rank
        return np.full(taxis, -1)
    goes_on = ticks.continues & (ticks.vacant == np.roll(ticks.vacant, -1))
    last = np.flatnonzero(~goes_on)  # of each fare, and of each stretch between fares
    length = np.diff(last, prepend=-1)
    trains = calendar.split[np.searchsorted(calendar.quarters, ticks.time[last] // QUARTER)] == TRAIN
    occupied = np.bincount(ticks.taxi[last], length * (trains & ~ticks.vacant[last]), taxis)
    by_split = np.bincount(
        visit["taxi"].astype(np.int64) * 2 + (visit["split"] != TRAIN), visit["steps"], 2 * taxis
    )
    seeking, held_out = by_split.reshape(taxis, 2).T
    score = occupied * SCORES // (occupied + seeking + 1)
    group = (score * POOLS_PER_SIDE + (occupied + held_out) % POOLS_PER_SIDE).astype(np.int64)
    return np.where(((occupied + seeking) * ticks.step >= RANKED_AFTER_SECONDS) & (held_out > 0), group, -1)


def _axes(cells: int, day_classes: int) -> dict[str, Axes]:
    return table_axes(cells, day_classes, pools=GROUPS) | {"taxis": {"pool": GROUPS}}


def _tally(axes: Axes, columns: Columns, chosen: np.ndarray | slice) -> Tally:
    """Add up the chosen visits that agree on every axis."""
    keys = np.zeros(len(columns["steps"]), np.int64)
    for axis, size in axes.items():
        keys *= size
        keys += columns[axis]
    # Sorting keys that carry their steps is several times quicker than sorting the steps by the keys.
    ordered = np.sort((keys << LONGEST_BITS | columns["steps"])[chosen])
    keys, steps = ordered >> LONGEST_BITS, ordered & (1 << LONGEST_BITS) - 1
    first = np.flatnonzero(np.diff(keys, prepend=-1) != 0)
    return Tally(keys[first], np.add.reduceat(steps | 1 << STEP_BITS, first))


def _broken_off_at(haunts: np.ndarray, exits: Tally, landings: Tally, axes: dict[str, Axes]) -> Tally:
    """Count a move that mostly ends in a haunt as a search broken off, since what came next is left out.

    Otherwise advice would go on sending taxis that way, toward a cell in which its model lets none arrive.
    """
    _, cell, way, next_cell = np.unravel_index(landings.keys, tuple(axes["landings"].values()))
    lead = np.zeros((len(haunts), EXITS), np.int64)  # of the moves into haunts over the others
    np.add.at(lead, (cell, way), np.where(haunts[next_cell], 1, -1) * (landings.counts >> STEP_BITS))
    shape = tuple(axes["exits"].values())
    rows = dict(zip(axes["exits"], np.unravel_index(exits.keys, shape), strict=True))
    cut = lead[rows["cell"], rows["exit"]] > 0
    rows["exit"] = np.where(cut, BROKEN_OFF, rows["exit"])
    rows["broken"] = np.where(cut, rows["day"] > 0, rows["broken"])
    counts = np.where(cut, exits.counts >> STEP_BITS << STEP_BITS, exits.counts)  # no steps follow
    keys, row = np.unique(np.ravel_multi_index(tuple(rows.values()), shape), return_inverse=True)
    sums = np.zeros(len(keys), np.int64)
    np.add.at(sums, row, counts)
    return Tally(keys, sums)


def _in_cells(table: Tally, axes: Axes, kept: np.ndarray) -> Tally:
    sizes = list(axes.values())
    for index, axis in enumerate(axes):
        if axis in ("cell", "next_cell"):
            table = table.where(kept[table.keys // prod(sizes[index + 1 :]) % len(kept)])
    return table


def _pooled(table: Tally, pool: np.ndarray, rows_per_pool: int) -> Tally:
    group, row = np.divmod(table.keys, rows_per_pool)
    kept = pool[group] >= 0
    sums = np.zeros(2 * POOLS_PER_SIDE * rows_per_pool, np.int64)
    np.add.at(sums, (pool[group] * rows_per_pool + row)[kept], table.counts[kept])
    return Tally(np.flatnonzero(sums), sums[sums > 0])
