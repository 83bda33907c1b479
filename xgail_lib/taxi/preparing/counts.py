"""Counting what taxis did. Every count is a whole number, so partitions add up exactly, in any order."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from xgail_lib.taxi.preparing.episodes import Decisions, Ticks, decide, pickup_fixes, resample, working
from xgail_lib.taxi.preparing.fixes import Trace, clean, load_fixes
from xgail_lib.taxi.preparing.overview import Overview
from xgail_lib.taxi.world.city import LONGEST_EPISODE, SLOTS_PER_PERIOD, SPLITS, TRAFFIC_SUMS, TRAIN
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP, SLOTS, metres
from xgail_lib.taxi.world.states import StateSpace

STANDING_SPEED = 3 / 3.6  # metres a second


@dataclass(frozen=True)
class Tally:
    """How often each key occurred, for keys too many to give each a counter."""

    keys: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray) -> "Tally":
        return cls(*np.unique(keys, return_counts=True))

    def __add__(self, other: "Tally") -> "Tally":
        at = np.searchsorted(self.keys, other.keys)
        new = np.append(self.keys, -1)[at] != other.keys
        counts = np.insert(self.counts, at[new], 0)
        counts[at + np.cumsum(new) - new] += other.counts
        return Tally(np.insert(self.keys, at[new], other.keys[new]), counts)


@dataclass(frozen=True)
class Statistics:
    """The counts of some taxis. Those behind the maps and the MDP come from training days alone."""

    dropped: dict[str, int]
    taxis: int
    pickups: int
    visits: np.ndarray  # (cells,) ticks of all taxis on all days
    traffic: np.ndarray  # (2, sums, periods * cells): the experts' and the other taxis'
    decisions: Tally  # (state * 3 + split) * 10 + action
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
    cells = overview.grid.cells
    is_expert = np.array([experts is None or name in experts for name in ids])
    moment, split = overview.calendar.look_up(ticks.time)
    decisions = decide(ticks, cell, at_work & is_expert[ticks.taxi], overview.grid)
    state = StateSpace(cells, day_classes).pack(moment, cell)[decisions.tick]
    return Statistics(
        dropped=trace.dropped,
        taxis=int(np.count_nonzero(np.bincount(trace.fixes.taxi))),
        pickups=len(pickup_fixes(trace)),
        visits=np.bincount(cell, minlength=cells),
        traffic=_traffic(
            trace, ticks, cell, moment, at_work & (split == TRAIN), is_expert, overview, day_classes
        ),
        decisions=Tally.of((state * len(SPLITS) + split[decisions.tick]) * len(ACTIONS) + decisions.action),
        starts=Tally.of(state[decisions.first & (split[decisions.tick] == TRAIN)]),
        **_dynamics(decisions, cell, split[decisions.tick], cells),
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


def _traffic(
    trace: Trace,
    ticks: Ticks,
    cell: np.ndarray,
    moment: np.ndarray,
    counted: np.ndarray,
    is_expert: np.ndarray,
    overview: Overview,
    day_classes: int,
) -> np.ndarray:
    size = day_classes * SLOTS // SLOTS_PER_PERIOD * overview.grid.cells

    def key(taxi: np.ndarray, moment: np.ndarray, cell: np.ndarray) -> np.ndarray:
        return ~is_expert[taxi] * size + moment // SLOTS_PER_PERIOD * overview.grid.cells + cell

    def total(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(keys, weights, 2 * size).reshape(2, size).astype(np.int64)

    tick = np.flatnonzero(counted & ticks.continues)
    where = key(ticks.taxi[tick], moment[tick], cell[tick])
    driven = np.rint(metres(ticks.lat[tick], ticks.lon[tick], ticks.lat[tick + 1], ticks.lon[tick + 1]))
    moving = driven >= STANDING_SPEED * ticks.step
    boarded = trace.fixes.take(pickup_fixes(trace))
    boarded_moment, boarded_split = overview.calendar.look_up(boarded.time)
    boarded_where = key(boarded.taxi, boarded_moment, overview.grid.cell_of(boarded.lat, boarded.lon))
    sums = {
        "pickups": total(boarded_where, boarded_split == TRAIN),
        "visits": total(where, cell[tick] != cell[tick + 1]),
        "metres": total(where, driven * moving),
        "moving": total(where, moving),
        "standing": total(where, ~moving),
    }
    return np.stack([sums[name] for name in TRAFFIC_SUMS], 1)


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
