"""A first look at a sample of the taxis, which settles the step, the grid and the depots."""

import operator
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.days import QUARTER as QUARTER
from xgail_lib.taxi.preparing.days import Calendar as Calendar
from xgail_lib.taxi.preparing.episodes import cells_of, parked, resample
from xgail_lib.taxi.preparing.fixes import Fixes, clean
from xgail_lib.taxi.preparing.pooling import is_shared, sums_and_squares
from xgail_lib.taxi.preparing.scales import (
    WORLD,
    Survey,
    choose_grid,
    choose_step,
    is_sparse,
    lengthen_step,
    survey,
)
from xgail_lib.taxi.preparing.settings import Settings
from xgail_lib.taxi.world.folds import FEWEST_TAXIS
from xgail_lib.taxi.world.grid import Grid

SAMPLE_FIXES, SAMPLE_TAXIS = 600_000, 40  # the sample holds about this many of both, or more
DEPOT_SHARE, DEPOT_SECONDS = 0.01, 60_000  # the least vacant time in a depot
DEPOT_ODDS, DEPOT_PICKUP_RATE = 5, 0.25  # of being vacant, and for each vacant minute, against the city's

# Runs a job on the fixes and taxi ids of every partition, and gives the answers in any order.
ForEach = Callable[[Callable[[Fixes, list[str]], Any]], Iterable[Any]]


@dataclass(frozen=True)
class Overview:
    grid: Grid
    step: int
    interval: int | None  # the usual seconds between the fixes of a moving taxi
    calendar: Calendar
    depots: np.ndarray  # (cells,) bool
    pickups_missed: float = 0.0  # an estimate of their share, where fixes are sparse


def look_over(for_each: ForEach, rows: int, calendar: Calendar, settings: Settings) -> Overview:
    """`rows` is the number of fixes in all partitions together."""
    found = reduce(operator.add, for_each(partial(_survey, rows=rows, settings=settings)))
    step = choose_step(found.interval, settings.step)
    if not settings.bounds and not len(found.seen.keys):
        raise InputError("The traces hold no fix that can be used.")
    grid = choose_grid(found, step, settings.bounds, settings.cell_size, settings.places)
    if not settings.step and not settings.cell_size:
        step = lengthen_step(found, step, grid)
    use_of_cells = sum(for_each(partial(_use_of_cells, rows=rows, grid=grid, step=step)))
    missed = found.pickups_missed if is_sparse(found.interval) else 0.0
    return Overview(grid, step, found.interval, calendar, _depots(np.asarray(use_of_cells), step), missed)


def _sample(fixes: Fixes, ids: list[str], rows: int) -> Fixes:
    """Whole taxis, drawn by their ids, so that it does not matter how they were dealt to partitions."""
    edges = np.searchsorted(fixes.taxi, np.arange(len(ids) + 1, dtype=fixes.taxi.dtype))
    chance = np.maximum(SAMPLE_FIXES, SAMPLE_TAXIS * np.diff(edges)) / rows
    drawn = np.array([zlib.crc32(name.encode(errors="replace")) / 2**32 for name in ids]) < chance
    return fixes if drawn.all() else fixes.take(np.flatnonzero(np.repeat(drawn, np.diff(edges))))


def _survey(fixes: Fixes, ids: list[str], rows: int, settings: Settings) -> Survey:
    area = WORLD
    if settings.bounds:
        area = Grid(*settings.bounds[:2], WORLD.cell_size, *Grid.shape_for(settings.bounds, WORLD.cell_size))
    return survey(clean(_sample(fixes, ids, rows), area), with_places=not settings.bounds)


def _use_of_cells(fixes: Fixes, ids: list[str], rows: int, grid: Grid, step: int) -> np.ndarray:
    """(4, cells): vacant steps and their squares by taxi, occupied steps and pickups, leaving out parking."""
    ticks = resample(clean(_sample(fixes, ids, rows), grid), step)
    cell, awake = cells_of(ticks, grid), ~parked(ticks)
    vacant = awake & ticks.vacant
    others = [
        np.bincount(cell[awake & part], minlength=grid.cells) for part in (~ticks.vacant, ticks.picks_up)
    ]
    return np.vstack([sums_and_squares(ticks.taxi[vacant], cell[vacant], grid.cells), *others])


def _depots(use_of_cells: np.ndarray, step: int) -> np.ndarray:
    """Cells where many taxis spend much vacant time, and few carry or find a passenger."""
    vacant, _, occupied, pickups = use_of_cells.astype(float)
    crowded = vacant >= max(DEPOT_SHARE * vacant.sum(), DEPOT_SECONDS / step)
    few_fares = vacant / (occupied + 1) >= DEPOT_ODDS * vacant.sum() / (occupied.sum() + 1)
    few_pickups = pickups * vacant.sum() < DEPOT_PICKUP_RATE * pickups.sum() * vacant
    return crowded & few_fares & few_pickups & is_shared(use_of_cells[:2], FEWEST_TAXIS)
