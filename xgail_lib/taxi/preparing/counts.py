"""Counting what taxis did. Every count is a whole number, so partitions add up exactly, in any order."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from xgail_lib.taxi.preparing.episodes import (
    Decisions,
    Ticks,
    arrivals,
    decide,
    pickup_fixes,
    resample,
    working,
)
from xgail_lib.taxi.preparing.fixes import Trace, clean, load_fixes
from xgail_lib.taxi.preparing.overview import Overview
from xgail_lib.taxi.preparing.traffic import sum_traffic
from xgail_lib.taxi.world.city import (
    LONGEST_EPISODE,
    SLOTS_PER_PERIOD,
    SPLIT_OF_FOLD,
    SPLITS,
    TRAIN,
)
from xgail_lib.taxi.world.folds import CAB_FOLDS, pack_moves
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, PICKUP
from xgail_lib.taxi.world.states import StateSpace, standing_bin
from xgail_lib.taxi.world.tally import Tally


@dataclass(frozen=True)
class Statistics:
    """The counts of some taxis. Those behind the MDP come from training days alone."""

    dropped: dict[str, int]
    taxis: int
    pickups: int
    visits: np.ndarray  # (cells,) ticks of all taxis on all days
    traffic: Tally  # a row of SUMS by (experts or others, training days or others, half hour, cell)
    decisions: Tally  # by (split, state, action)
    with_heading: Tally  # the same, for states by half hour and arrival
    folds: Tally  # see `pack_moves`
    taxis_by_fold: np.ndarray  # (CAB_FOLDS,)
    starts: Tally  # state
    moves: Tally  # (cell * 10 + action) * cells + next cell
    stops: np.ndarray  # (cells,) searches broken off on arrival
    lengths: np.ndarray  # (3, LONGEST_EPISODE + 1) episodes by split and number of decisions

    def __add__(self, other: "Statistics") -> "Statistics":
        sums = {
            field.name: getattr(self, field.name) + getattr(other, field.name) for field in fields(self)[1:]
        }
        return Statistics({why: rows + other.dropped[why] for why, rows in self.dropped.items()}, **sums)


def count_partition(
    partition: Path, overview: Overview, step: int, day_classes: int, experts: Collection[str] | None
) -> Statistics:
    """Count one partition; `experts` are the taxis whose decisions count, or None for all."""
    trace, ticks, cell, at_work, ids = _drive(partition, overview, step)
    grid, space = overview.grid, StateSpace(overview.grid.cells, day_classes)
    is_expert = np.array([experts is None or name in experts for name in ids])
    moment, day_fold = overview.calendar.look_up(ticks.time)
    boarded = trace.fixes.take(pickup_fixes(trace))

    def traffic_key(
        taxi: np.ndarray, moment: np.ndarray, day_fold: np.ndarray, cell: np.ndarray
    ) -> np.ndarray:
        group = ~is_expert[taxi] * 2 + (SPLIT_OF_FOLD != TRAIN)[day_fold]
        return (group * space.moments + moment) // SLOTS_PER_PERIOD * grid.cells + cell

    boarded_cell = grid.cell_of(boarded.lat, boarded.lon)
    pickups = traffic_key(boarded.taxi, *overview.calendar.look_up(boarded.time), boarded_cell)
    decisions = decide(ticks, cell, at_work & is_expert[ticks.taxi], grid)
    state, fold = space.pack(moment[decisions.tick], cell[decisions.tick]), day_fold[decisions.tick]
    return Statistics(
        dropped=trace.dropped,
        taxis=int(np.count_nonzero(np.bincount(trace.fixes.taxi))),
        pickups=len(pickups),
        visits=np.bincount(cell, minlength=grid.cells),
        traffic=sum_traffic(ticks, cell, at_work, traffic_key(ticks.taxi, moment, day_fold, cell), pickups),
        **_choices(decisions, ticks, state, fold, space),
        **_dynamics(decisions, cell, SPLIT_OF_FOLD[fold], grid.cells),
    )


def occupied_shares(partition: Path, overview: Overview, step: int) -> dict[str, float]:
    """The share of its working time that each taxi spent with a passenger."""
    _, ticks, _, at_work, ids = _drive(partition, overview, step)
    worked, occupied = (np.bincount(ticks.taxi, part, len(ids)) for part in (at_work, ~ticks.vacant))
    return {name: occupied[taxi] / worked[taxi] for taxi, name in enumerate(ids) if worked[taxi]}


def _drive(
    partition: Path, overview: Overview, step: int
) -> tuple[Trace, Ticks, np.ndarray, np.ndarray, list[str]]:
    fixes, ids = load_fixes(partition)
    trace = clean(fixes, overview.grid)
    ticks = resample(trace, step)
    cell = overview.grid.cell_of(ticks.lat, ticks.lon)
    return trace, ticks, cell, working(ticks, cell, overview.depots), ids


def _choices(
    decisions: Decisions, ticks: Ticks, state: np.ndarray, day_fold: np.ndarray, space: StateSpace
) -> dict:
    split = SPLIT_OF_FOLD[day_fold]
    heading, stays = arrivals(decisions)
    coarse = space.at_half_hour(space.half_hour(state), space.cell(state))
    arrived = space.arriving(coarse, heading, standing_bin(stays * ticks.step))
    moved = np.flatnonzero(decisions.action < DIRECTIONS)
    mover = ticks.taxi[decisions.tick[moved]]
    cab_fold = _deal_cabs(mover, ticks.time[decisions.tick[moved]])
    moves = pack_moves(space, arrived[moved], decisions.action[moved], day_fold[moved], cab_fold[mover])
    return {
        "decisions": Tally.of((split * space.full_size + state) * len(ACTIONS) + decisions.action),
        "with_heading": Tally.of((split * space.full_size + arrived) * len(ACTIONS) + decisions.action),
        "folds": Tally.of(moves),
        "taxis_by_fold": np.bincount(cab_fold[np.bincount(mover) > 0], minlength=CAB_FOLDS),
        "starts": Tally.of(state[decisions.first & (split == TRAIN)]),
    }


def _deal_cabs(taxi: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Each taxi's fold, as good as random: the times of its moves decide it, not its name or its file."""
    prime = 1009
    return np.bincount(taxi, time % prime).astype(np.int64) % prime % CAB_FOLDS


def _dynamics(decisions: Decisions, cell: np.ndarray, split: np.ndarray, cells: int) -> dict:
    moved = (decisions.action != PICKUP) & (split == TRAIN)
    start, end = cell[decisions.tick[moved]], cell[decisions.tick[moved] + 1]
    length = np.flatnonzero(decisions.last) - np.flatnonzero(decisions.first) + 1
    by_split = split[decisions.first] * (LONGEST_EPISODE + 1) + np.minimum(length, LONGEST_EPISODE)
    return {
        "moves": Tally.of((start * len(ACTIONS) + decisions.action[moved]) * cells + end),
        "stops": np.bincount(end[decisions.last[moved]], minlength=cells),
        "lengths": np.bincount(by_split, minlength=len(SPLITS) * (LONGEST_EPISODE + 1)).reshape(
            len(SPLITS), -1
        ),
    }
