"""Stage 1: raw traces in, a `City` out."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.counts import Statistics, count_partition, occupied_shares
from xgail_lib.taxi.preparing.executors import Workers, open_workers
from xgail_lib.taxi.preparing.fixes import MAX_GAP_SECONDS
from xgail_lib.taxi.preparing.overview import QUARTER, Overview, grid_for, look_over
from xgail_lib.taxi.preparing.totals import add_up
from xgail_lib.taxi.reading import ReadOptions, Traces, read_traces
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, SPLITS, SUMS, TRAFFIC_SUMS, TRAIN, ActionCounts, City
from xgail_lib.taxi.world.folds import pool_cab_folds, unpack_moves
from xgail_lib.taxi.world.grid import ACTIONS, SLOTS, Grid
from xgail_lib.taxi.world.places import Place, check_places
from xgail_lib.taxi.world.roads import cells_on_roads, read_roads
from xgail_lib.taxi.world.states import StateSpace
from xgail_lib.taxi.world.tally import Tally

FIFTHS = ("top-fifth", "bottom-fifth")
TICKS_PER_REQUIRED_VISIT = 500_000


@dataclass(frozen=True)
class Settings:
    """How to turn traces into decisions. What is left as None is chosen from the data.

    `drivers` names the experts: None for the whole fleet, some taxi ids, or "top-fifth" or "bottom-fifth"
    by share of working time occupied. The traffic maps then come from the other taxis.
    """

    bounds: tuple[float, float, float, float] | None = None  # west, south, east, north
    cell_size: float | None = None  # degrees
    step: int = 60  # seconds between decisions
    day_classes: int = 2
    holidays: tuple[date, ...] = ()  # counted as Sundays
    drivers: str | Sequence[str] | None = None
    places: tuple[Place, ...] = ()
    roads: Path | None = None  # GeoJSON; without it, a cell is reachable if taxis visit it

    def __post_init__(self) -> None:
        if not (isinstance(self.step, int) and 5 <= self.step <= 600):
            raise InputError(f"The step must be a whole number of seconds from 5 to 600, not {self.step}.")
        if self.day_classes not in (2, 7):
            raise InputError(f"There can be 2 day classes (weekday, weekend) or 7, not {self.day_classes}.")


def prepare_city(
    sources: Any,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    *,
    progress: bool = False,
) -> City:
    """Sum GPS fixes into a city, from files, folders or archives, or from a pandas or Polars frame.

    `prepare_into` also saves the city, resumes after a kill and can use a cluster.
    """
    settings = settings or Settings()
    check_settings(settings)
    with tempfile.TemporaryDirectory(prefix="xgail-") as name, open_workers(None, Path(name)) as workers:
        traces = read_traces(sources, options or ReadOptions(), Path(name), progress=progress)
        return count_city(traces, settings, workers, progress=progress)


def check_settings(settings: Settings) -> None:
    """Refuse at once whatever can be refused without reading the traces."""
    if settings.roads:
        read_roads(Path(settings.roads))
    if settings.bounds:
        check_places(settings.places, grid_for(settings.bounds, settings.cell_size))
    elif settings.cell_size is not None:
        Grid.covering((0, 0, 1e-5, 1e-5), settings.cell_size)


def count_city(
    traces: Traces,
    settings: Settings,
    workers: Workers,
    *,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> City:
    """Look over the partitions, count each one, and add the counts up."""
    overview = look_over(
        traces.partitions,
        traces.timezone,
        bounds=settings.bounds,
        cell_size=settings.cell_size,
        day_classes=settings.day_classes,
        holidays=settings.holidays,
    )
    check_places(settings.places, overview.grid)
    on_road = cells_on_roads(read_roads(Path(settings.roads)), overview.grid) if settings.roads else None
    experts = None
    if settings.drivers is not None:
        parts = workers.map(
            partial(occupied_shares, overview=overview, step=settings.step), traces.partitions
        )
        experts = _choose_experts(
            settings.drivers, {taxi: s for _, part in parts for taxi, s in part.items()}
        )
    count = partial(
        count_partition,
        overview=overview,
        step=settings.step,
        day_classes=settings.day_classes,
        experts=experts,
    )
    totals = add_up(count, traces.partitions, workers, checkpoint, progress)
    return _assemble(totals, overview, traces, settings, on_road, experts)


def _choose_experts(drivers: str | Sequence[str], shares: dict[str, float]) -> frozenset[str]:
    if drivers in FIFTHS:
        ranked = sorted(shares, key=lambda taxi: (shares[taxi], taxi), reverse=drivers == "top-fifth")
        return frozenset(ranked[: max(1, len(ranked) // 5)])
    named = frozenset([drivers] if isinstance(drivers, str) else map(str, drivers))
    if missing := sorted(named - shares.keys()):
        raise InputError(f"No taxi on the grid is called {missing[0]!r}. Give ids as the traces spell them.")
    return named


def _assemble(
    totals: Statistics,
    overview: Overview,
    traces: Traces,
    settings: Settings,
    on_road: np.ndarray | None,
    experts: frozenset[str] | None,
) -> City:
    grid, calendar = overview.grid, overview.calendar
    space = StateSpace(grid.cells, settings.day_classes)
    dropped = {why: rows for why, rows in (traces.dropped | totals.dropped).items() if rows}
    rows_kept = traces.rows_read - sum(dropped.values())
    if not rows_kept:
        raise InputError("No fix lies inside the bounds. They are given as west, south, east, north.")
    if not totals.pickups:
        lost = "".join(f"; {why}: {rows:,}" for why, rows in dropped.items())
        raise InputError(
            f"The traces hold no pickup: no taxi goes from vacant to occupied within {MAX_GAP_SECONDS} "
            f"seconds (taxis: {totals.taxis:,}; rows kept: {rows_kept:,}{lost}). {' '.join(traces.notes)} "
            "Check that the taxi is no row or trip number (--columns), that times are not rounded, and which "
            "value means vacant (--vacant)."
        )
    visited = totals.visits >= max(1, totals.visits.sum() // TICKS_PER_REQUIRED_VISIT)
    reachable = visited if on_road is None else on_road
    splits = _by_split(totals.decisions, reachable, space)
    action_counts = sum(part.counts.sum(0) for part in splits.values())
    if not np.any(action_counts):
        raise InputError(
            "The chosen taxis never seek a passenger on a reachable cell, so there is nothing to learn."
        )

    periods = (settings.day_classes, SLOTS // SLOTS_PER_PERIOD)
    traffic, held_out_traffic = _traffic_sums(totals.traffic, (*periods, *grid.shape))
    folds = totals.folds.where(reachable[unpack_moves(space, totals.folds).cell])
    hours, held_out_hours = (
        np.bincount(calendar.moment // SLOTS_PER_PERIOD, days, np.prod(periods)).reshape(periods)
        * QUARTER
        / 3600
        for days in (calendar.split == TRAIN, calendar.split != TRAIN)
    )
    origin, destination = np.divmod(totals.moves.keys, grid.cells)
    summary = {
        "rows_read": traces.rows_read,
        "rows_kept": rows_kept,
        "dropped": dropped,
        "taxis": int(totals.taxis),
        "experts": int(totals.taxis) if experts is None else len(experts),
        "pickups": totals.pickups,
        "decisions": int(np.sum(action_counts)),
        "action_counts": np.asarray(action_counts).tolist(),
        "decisions_off_reachable_cells": int(totals.decisions.counts.sum() - np.sum(action_counts)),
        "timezone": traces.timezone,
        "days": dict(zip(SPLITS, calendar.days, strict=True)),
        "dealt_by": calendar.dealt_by,
    }
    return City(
        grid,
        settings.step,
        settings.day_classes,
        settings.places,
        summary,
        **splits,
        reachable=reachable.reshape(grid.shape),
        depots=overview.depots.reshape(grid.shape),
        streets=overview.streets,
        traffic=traffic[: len(TRAFFIC_SUMS)],
        hours=hours,
        starts=np.stack([totals.starts.keys, totals.starts.counts], 1)[
            reachable[space.cell(totals.starts.keys)]
        ],
        moves=np.stack([*np.divmod(origin, len(ACTIONS)), destination, totals.moves.counts], 1),
        stops=totals.stops,
        lengths=totals.lengths,
        with_heading=_by_split(totals.with_heading, reachable, space),
        folds=pool_cab_folds(folds, totals.taxis_by_fold),
        more_traffic=traffic[len(TRAFFIC_SUMS) :],
        held_out_traffic=held_out_traffic,
        held_out_hours=held_out_hours,
    )


def _by_split(decisions: Tally, reachable: np.ndarray, space: StateSpace) -> dict[str, ActionCounts]:
    split, choice = np.divmod(decisions.keys, space.full_size * len(ACTIONS))
    kept = reachable[space.cell(choice // len(ACTIONS))]
    return {
        name: ActionCounts.of(Tally(choice, decisions.counts).where(kept & (split == index)))
        for index, name in enumerate(SPLITS)
    }


def _traffic_sums(traffic: Tally, shape: tuple[int, ...]) -> np.ndarray:
    """(training days or others, SUMS, *shape): the other taxis' sums if there are any, else the experts'."""
    group, place = np.divmod(traffic.keys, np.prod(shape))
    of_others, held_out = np.divmod(group, 2)
    chosen = of_others == of_others[held_out == 0].max(initial=0)
    sums = np.zeros((2, len(SUMS), np.prod(shape)), np.int64)
    sums[held_out[chosen], :, place[chosen]] = traffic.counts[chosen]
    return sums.reshape(2, len(SUMS), *shape)
