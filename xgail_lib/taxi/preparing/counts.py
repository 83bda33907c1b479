"""Counting what taxis did. Every count is a whole number, so partitions add up exactly, in any order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from xgail_lib.taxi.preparing.episodes import Decisions, Ticks, arrivals, cells_of, decide, parked, resample
from xgail_lib.taxi.preparing.fixes import LOSSES, Fixes, Trace, clean
from xgail_lib.taxi.preparing.overview import Overview
from xgail_lib.taxi.preparing.pooling import distinct_taxis, most_by_one_taxi, street_taxis, sums_and_squares
from xgail_lib.taxi.preparing.searches import count_searches
from xgail_lib.taxi.preparing.traffic import sum_traffic
from xgail_lib.taxi.world.city import LONGEST_EPISODE, SPLIT_OF_FOLD, SPLITS, TRAIN
from xgail_lib.taxi.world.folds import CAB_FOLDS, pack_moves
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, PICKUP
from xgail_lib.taxi.world.states import SLOTS_PER_PERIOD, StateSpace, standing_bin
from xgail_lib.taxi.world.tally import Tally

USES_OF_TIME = ("seeking", "occupied", "parked", "at a depot", *LOSSES)
LOSSES_OF_TAXIS = ("never on the grid", "never seen seeking")
PICKUPS_WITHOUT_DECISION = ("search under one step", "after parking", "at a depot")


@dataclass(frozen=True)
class Statistics:
    """The counts of some taxis. Those behind the MDP come from training days alone."""

    dropped: dict[str, int]
    taxis: int  # with a fix on the grid
    pickups: int
    taxis_lost: np.ndarray  # by `LOSSES_OF_TAXIS`
    pickups_without_decision: np.ndarray  # by `PICKUPS_WITHOUT_DECISION`
    seconds: np.ndarray  # by `USES_OF_TIME`
    visits: np.ndarray  # (2, cells): the ticks of taxis that are not parked, and the number of those taxis
    seeking: np.ndarray  # (groups, cells) seconds: of all taxis, and of the experts if they were chosen
    most_by_one: np.ndarray  # the most that one taxi has of those. Partitions join by their maximum
    streets: np.ndarray  # the number of taxis in each pixel
    traffic: Tally  # a row of SUMS by (experts or others, training days or others, half hour, cell)
    decisions: Tally  # by (split, state, action)
    with_heading: Tally  # the same, for states by half hour and arrival
    folds: Tally  # see `pack_moves`
    taxis_by_fold: np.ndarray  # (CAB_FOLDS,)
    starts: Tally  # by (state, whether the search follows a rest and not a fare)
    starts_after_rest: np.ndarray  # `sums_and_squares` by cell
    moves: Tally  # by (cell, action, next cell)
    stops: np.ndarray  # `sums_and_squares` of the searches broken off on arrival in each cell
    lengths: np.ndarray  # (3, LONGEST_EPISODE + 1) episodes by split and number of decisions
    searches: Tally  # see `count_searches`

    @classmethod
    def total(cls, parts: Sequence["Statistics"]) -> "Statistics":
        def add(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if name == "dropped":
                return {why: sum(value[why] for value in values) for why in values[0]}
            if name == "most_by_one":
                return np.max(values, 0)
            return Tally.total(values) if isinstance(values[0], Tally) else sum(values)

        return cls(*(add(field.name) for field in fields(cls)))

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics.total([self, other])


@dataclass(frozen=True)
class Driving:
    """Some taxis' trace on the city's grid and clock. The arrays have an entry for each tick."""

    trace: Trace
    ticks: Ticks
    cell: np.ndarray
    parked: np.ndarray
    at_work: np.ndarray  # neither parked, nor vacant at a depot
    moment: np.ndarray
    day_fold: np.ndarray

    @classmethod
    def of(cls, fixes: Fixes, overview: Overview) -> "Driving":
        trace = clean(fixes, overview.grid)
        ticks = resample(trace, overview.step)
        cell, is_parked = cells_of(ticks, overview.grid), parked(ticks)
        at_work = ~(is_parked | (ticks.vacant & overview.depots[cell]))
        return cls(trace, ticks, cell, is_parked, at_work, *overview.calendar.look_up(ticks.time))


def count_taxis(
    fixes: Fixes, ids: list[str], overview: Overview, day_classes: int, experts: Collection[str] | None
) -> Statistics:
    """Count one partition; `experts` are the taxis whose decisions count, or None for all."""
    driving, grid = Driving.of(fixes, overview), overview.grid
    ticks, cell, space = driving.ticks, driving.cell, StateSpace(grid.cells, day_classes)
    is_expert = np.array([experts is None or name in experts for name in ids], bool)
    decisions = decide(ticks, cell, driving.at_work & is_expert[ticks.taxi], grid)
    state = space.pack(driving.moment[decisions.tick], cell[decisions.tick])
    day_fold = driving.day_fold[decisions.tick]
    awake = ~driving.parked
    taxis = _count_runs(driving.trace.fixes.taxi)
    seekers = _count_runs(ticks.taxi[ticks.vacant & driving.at_work & (ticks.continues | ticks.picks_up)])
    return Statistics(
        dropped=driving.trace.dropped,
        taxis=taxis,
        pickups=len(driving.trace.pickups),
        taxis_lost=np.array([_count_runs(fixes.taxi) - taxis, taxis - seekers]),
        pickups_without_decision=_pickups_without_decision(driving),
        seconds=_uses_of_time(driving),
        visits=np.stack(
            [
                np.bincount(cell[awake], minlength=grid.cells),
                distinct_taxis(ticks.taxi[awake], cell[awake], grid.cells),
            ]
        ),
        **_seeking(driving, None if experts is None else is_expert, grid.cells),
        streets=street_taxis(driving.trace, grid),
        traffic=_traffic(driving, is_expert, overview, space),
        searches=count_searches(ticks, cell, driving.at_work, overview, day_classes),
        **_choices(decisions, ticks, state, day_fold, space),
        **_dynamics(decisions, driving, state, SPLIT_OF_FOLD[day_fold], grid.cells),
    )


def occupied_shares(fixes: Fixes, ids: list[str], overview: Overview) -> dict[str, float]:
    """The share of its working time that each taxi spent with a passenger."""
    driving = Driving.of(fixes, overview)
    ticks, at_work = driving.ticks, driving.at_work
    worked, occupied = (
        np.bincount(ticks.taxi, part, len(ids)) for part in (at_work, at_work & ~ticks.vacant)
    )
    return {name: occupied[taxi] / worked[taxi] for taxi, name in enumerate(ids) if worked[taxi]}


def _count_runs(taxi: np.ndarray) -> int:
    return int(np.count_nonzero(taxi[1:] != taxi[:-1])) + bool(len(taxi))


def _pickups_without_decision(driving: Driving) -> np.ndarray:
    seen = np.flatnonzero(driving.ticks.picks_up & driving.ticks.vacant)
    after_parking, not_at_work = (
        np.count_nonzero(driving.parked[seen]),
        np.count_nonzero(~driving.at_work[seen]),
    )
    return np.array([len(driving.trace.pickups) - len(seen), after_parking, not_at_work - after_parking])


def _uses_of_time(driving: Driving) -> np.ndarray:
    vacant, at_work = driving.ticks.vacant, driving.at_work
    uses = (at_work & vacant, at_work & ~vacant, driving.parked, ~at_work & ~driving.parked)
    followed = [np.count_nonzero(use & driving.ticks.continues) * driving.ticks.step for use in uses]
    return np.array([*followed, *driving.trace.seconds_lost])


def _seeking(driving: Driving, is_expert: np.ndarray | None, cells: int) -> dict[str, Any]:
    ticks = driving.ticks
    seeks = ticks.vacant & driving.at_work
    groups = [seeks] if is_expert is None else [seeks, seeks & is_expert[ticks.taxi]]
    sightings = [(ticks.taxi[group], driving.cell[group]) for group in groups]
    return {
        "seeking": ticks.step * np.array([np.bincount(cell, minlength=cells) for _, cell in sightings]),
        "most_by_one": ticks.step * np.array([most_by_one_taxi(*seen, cells) for seen in sightings]),
    }


def _traffic(driving: Driving, is_expert: np.ndarray, overview: Overview, space: StateSpace) -> Tally:
    def key(taxi: np.ndarray, moment: np.ndarray, day_fold: np.ndarray, cell: np.ndarray) -> np.ndarray:
        group = (~is_expert * 2)[taxi] + (SPLIT_OF_FOLD != TRAIN)[day_fold]
        return (group * space.moments + moment) // SLOTS_PER_PERIOD * space.cells + cell

    boarded = driving.trace.fixes.take(driving.trace.pickups)
    boarded_cell = overview.grid.cell_of(boarded.lat, boarded.lon)
    pickups = key(boarded.taxi, *overview.calendar.look_up(boarded.time), boarded_cell)
    of_ticks = key(driving.ticks.taxi, driving.moment, driving.day_fold, driving.cell)
    return sum_traffic(driving.ticks, driving.cell, driving.at_work, of_ticks, pickups)


def _choices(
    decisions: Decisions, ticks: Ticks, state: np.ndarray, day_fold: np.ndarray, space: StateSpace
) -> dict[str, Any]:
    split_offset = SPLIT_OF_FOLD[day_fold] * space.full_size
    heading, stays = arrivals(decisions)
    coarse = space.at_half_hour(space.half_hour(state), space.cell(state))
    arrived = space.arriving(coarse, heading, standing_bin(stays * ticks.step))
    moved = np.flatnonzero(decisions.action < DIRECTIONS)
    mover = ticks.taxi[decisions.tick[moved]]
    cab_fold = _deal_cabs(mover, ticks.time[decisions.tick[moved]])
    moves = pack_moves(space, arrived[moved], decisions.action[moved], day_fold[moved], cab_fold[mover])
    return {
        "decisions": Tally.of((split_offset + state) * len(ACTIONS) + decisions.action),
        "with_heading": Tally.of((split_offset + arrived) * len(ACTIONS) + decisions.action),
        "folds": Tally.of(moves),
        "taxis_by_fold": np.bincount(cab_fold[np.bincount(mover) > 0], minlength=CAB_FOLDS),
    }


def _deal_cabs(taxi: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Each taxi's fold, as good as random: the times of its moves decide it, not its name or its file."""
    prime = 1009
    return np.bincount(taxi, time % prime).astype(np.int64) % prime % CAB_FOLDS


def _dynamics(
    decisions: Decisions, driving: Driving, state: np.ndarray, split: np.ndarray, cells: int
) -> dict[str, Any]:
    ticks, cell = driving.ticks, driving.cell
    moved = np.flatnonzero((decisions.action != PICKUP) & (split == TRAIN))
    tick = decisions.tick[moved]
    broken_off = tick[decisions.last[moved]] + 1

    first, last = np.flatnonzero(decisions.first), np.flatnonzero(decisions.last)
    by_split = split[first] * (LONGEST_EPISODE + 1) + np.minimum(last - first + 1, LONGEST_EPISODE)
    first = first[split[first] == TRAIN]
    opening = decisions.tick[first]
    after_fare = ticks.continues[opening - 1] & (~ticks.vacant[opening - 1] | ticks.picks_up[opening - 1])
    rested = opening[~(after_fare & driving.at_work[opening - 1])]
    return {
        "starts": Tally.of(state[first] * 2 + np.isin(opening, rested)),
        "starts_after_rest": sums_and_squares(ticks.taxi[rested], cell[rested], cells),
        "moves": Tally.of((cell[tick] * len(ACTIONS) + decisions.action[moved]) * cells + cell[tick + 1]),
        "stops": sums_and_squares(ticks.taxi[broken_off], cell[broken_off], cells),
        "lengths": np.bincount(by_split, minlength=len(SPLITS) * (LONGEST_EPISODE + 1)).reshape(
            len(SPLITS), -1
        ),
    }
