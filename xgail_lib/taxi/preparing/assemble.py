"""From the counts of the whole fleet to a `City`, leaving out the places that too few taxis share."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.counts import (
    LOSSES_OF_TAXIS,
    PICKUPS_WITHOUT_DECISION,
    USES_OF_TIME,
    Statistics,
)
from xgail_lib.taxi.preparing.days import QUARTER, Calendar
from xgail_lib.taxi.preparing.fixes import MAX_GAP_SECONDS
from xgail_lib.taxi.preparing.overview import Overview
from xgail_lib.taxi.preparing.pooling import (
    MOST_IN_HAUNTS,
    TAXIS_PER_CELL,
    TAXIS_PER_STREET,
    draw_streets,
    is_haunt,
    is_shared,
    taxis_needed,
)
from xgail_lib.taxi.preparing.searches import store_searches
from xgail_lib.taxi.preparing.settings import Settings
from xgail_lib.taxi.world.city import SPLITS, SUMS, TRAFFIC_SUMS, TRAIN, ActionCounts, City
from xgail_lib.taxi.world.folds import cell_of_moves, pool_cab_folds
from xgail_lib.taxi.world.grid import ACTIONS, SLOTS
from xgail_lib.taxi.world.states import SLOTS_PER_PERIOD, StateSpace
from xgail_lib.taxi.world.tally import Tally

TICKS_PER_REQUIRED_VISIT = 500_000
_USED = Tally.of(np.zeros(0, np.int64))


class Source(NamedTuple):
    """What reading the traces found."""

    rows_read: int
    dropped: dict[str, int]
    timezone: str
    notes: list[str]


def assemble(
    totals: Statistics,
    overview: Overview,
    source: Source,
    settings: Settings,
    on_road: np.ndarray | None,
    experts: int | None,
) -> City:
    grid, calendar = overview.grid, overview.calendar
    space = StateSpace(grid.cells, settings.day_classes)
    summary = _summary(totals, overview, source)
    experts = experts or totals.taxis

    visits, visitors = totals.visits
    by_cell = np.bincount(
        space.cell(totals.decisions.keys // len(ACTIONS)), totals.decisions.counts, grid.cells
    )
    needed = taxis_needed(visitors, by_cell)
    shared, resting = visitors >= needed, min(needed, (experts + 1) // 2)
    haunts, about_haunts = _haunts(totals, shared, by_cell, experts)
    shared &= ~haunts
    reachable = shared & (visits >= visits.sum() // TICKS_PER_REQUIRED_VISIT) if on_road is None else on_road
    counted = reachable & shared
    all_decisions = totals.decisions.counts.sum()
    # The tallies are as large as the city that they become, so each is let go once it is used.
    searches = store_searches(totals.searches, shared, haunts, settings.day_classes)
    totals = replace(totals, searches=_USED)
    folds = totals.folds.where(counted[cell_of_moves(space, totals.folds)])
    totals = replace(totals, folds=_USED)
    splits = _by_split(totals.decisions, counted, space)
    totals = replace(totals, decisions=_USED)
    with_heading = _by_split(totals.with_heading, counted, space)
    totals = replace(totals, with_heading=_USED)
    action_counts = np.sum([part.counts.sum(0) for part in splits.values()], 0)
    if not action_counts.any():
        raise InputError(
            "The chosen taxis never seek a passenger on a reachable cell, so there is nothing to learn."
        )
    summary |= {
        "experts": experts,
        "taxis_per_cell": needed,
        "decisions": int(action_counts.sum()),
        "action_counts": action_counts.tolist(),
        "decisions_off_reachable_cells": int(all_decisions - by_cell[haunts].sum() - action_counts.sum()),
        **about_haunts,
    }
    traffic, held_out_traffic = _traffic_sums(
        totals.traffic, shared, (settings.day_classes, -1, *grid.shape), space
    )
    return City(
        grid,
        overview.step,
        settings.day_classes,
        settings.places,
        summary,
        train=splits["train"],
        validation=splits["validation"],
        test=splits["test"],
        reachable=reachable.reshape(grid.shape),
        depots=overview.depots.reshape(grid.shape),
        streets=draw_streets(totals.streets),
        traffic=traffic[: len(TRAFFIC_SUMS)],
        hours=_hours(calendar, calendar.split == TRAIN, settings.day_classes),
        starts=_starts(totals, counted, is_shared(totals.starts_after_rest, resting), space),
        moves=_moves(totals.moves, shared),
        stops=totals.stops[0] * (shared & is_shared(totals.stops, resting)),
        lengths=totals.lengths,
        with_heading=with_heading,
        folds=pool_cab_folds(folds, totals.taxis_by_fold),
        more_traffic=traffic[len(TRAFFIC_SUMS) :],
        held_out_traffic=held_out_traffic,
        held_out_hours=_hours(calendar, calendar.split != TRAIN, settings.day_classes),
        searches=searches,
        taxis_per_street=TAXIS_PER_STREET,
    )


def _summary(totals: Statistics, overview: Overview, source: Source) -> dict[str, Any]:
    """The account of rows, taxis and time, or a refusal if nothing is left to learn from."""
    dropped = {why: rows for why, rows in (source.dropped | totals.dropped).items() if rows}
    rows_kept = source.rows_read - sum(dropped.values())
    if not rows_kept:
        raise InputError("No fix lies inside the bounds. They are given as west, south, east, north.")
    if not totals.pickups:
        lost = "".join(f"; {why}: {rows:,}" for why, rows in dropped.items())
        raise InputError(
            f"The traces hold no pickup: no taxi goes from vacant to occupied within {MAX_GAP_SECONDS} "
            f"seconds (taxis: {totals.taxis:,}; rows kept: {rows_kept:,}{lost}). {' '.join(source.notes)} "
            "Check that the taxi is no row or trip number (--columns), that times are not rounded, and which "
            "value means vacant (--vacant)."
        )
    taxis_lost = zip(LOSSES_OF_TAXIS, totals.taxis_lost.tolist(), strict=True)
    undecided = zip(PICKUPS_WITHOUT_DECISION, totals.pickups_without_decision.tolist(), strict=True)
    seconds = zip(USES_OF_TIME, totals.seconds.tolist(), strict=True)
    return {
        "rows_read": source.rows_read,
        "rows_kept": rows_kept,
        "dropped": dropped,
        "taxis": totals.taxis,
        "taxis_lost": {why: taxis for why, taxis in taxis_lost if taxis},
        "hours": {use: round(spent / 3600, 3) for use, spent in seconds if spent},
        "interval": overview.interval,
        "step": overview.step,
        "pickups": totals.pickups,
        "pickups_without_decision": {why: pickups for why, pickups in undecided if pickups},
        "timezone": source.timezone,
        "days": dict(zip(SPLITS, overview.calendar.days, strict=True)),
        "dealt_by": overview.calendar.dealt_by,
    } | ({"pickups_missed": round(overview.pickups_missed, 3)} if overview.pickups_missed else {})


def _haunts(
    totals: Statistics, shared: np.ndarray, decisions: np.ndarray, experts: int
) -> tuple[np.ndarray, dict[str, int]]:
    """The `shared` cells to leave out as one taxi's haunts, and what the summary says of them."""
    haunts = shared & is_haunt(totals.seeking, totals.most_by_one).any(0)
    if not haunts.any():
        return haunts, {}
    if experts < TAXIS_PER_CELL or decisions[haunts].sum() > MOST_IN_HAUNTS * decisions.sum():
        return np.zeros_like(haunts), {"haunts_kept": int(haunts.sum())}
    return haunts, {"haunts_left_out": int(haunts.sum()), "decisions_in_haunts": int(decisions[haunts].sum())}


def _by_split(decisions: Tally, counted: np.ndarray, space: StateSpace) -> dict[str, ActionCounts]:
    firsts = np.arange(len(SPLITS) + 1) * space.full_size * len(ACTIONS)
    edges = np.searchsorted(decisions.keys, firsts)
    splits = {}
    for name, first, start, end in zip(SPLITS, firsts, edges, edges[1:], strict=False):
        part = Tally(decisions.keys[start:end] - first, decisions.counts[start:end])
        splits[name] = ActionCounts.of(part.where(counted[space.cell(part.keys // len(ACTIONS))]))
    return splits


def _traffic_sums(
    traffic: Tally, shared: np.ndarray, shape: tuple[int, ...], space: StateSpace
) -> np.ndarray:
    """(training days or others, SUMS, *shape): the other taxis' sums if there are any, else the experts'."""
    places = space.size // SLOTS_PER_PERIOD
    group, place = np.divmod(traffic.keys, places)
    of_others, held_out = np.divmod(group, 2)
    chosen = (of_others == of_others[held_out == 0].max(initial=0)) & shared[place % space.cells]
    sums = np.zeros((2, len(SUMS), places), np.int64)
    sums[held_out[chosen], :, place[chosen]] = traffic.counts[chosen]
    return sums.reshape(2, len(SUMS), *shape)


def _hours(calendar: Calendar, chosen: np.ndarray, day_classes: int) -> np.ndarray:
    quarters = np.bincount(
        calendar.moment // SLOTS_PER_PERIOD, chosen, day_classes * SLOTS // SLOTS_PER_PERIOD
    )
    return quarters.reshape(day_classes, -1) * QUARTER / 3600


def _starts(
    totals: Statistics, counted: np.ndarray, many_rest_here: np.ndarray, space: StateSpace
) -> np.ndarray:
    state, after_rest = np.divmod(totals.starts.keys, 2)
    kept = counted[space.cell(state)] & ((after_rest == 0) | many_rest_here[space.cell(state)])
    starts = Tally.of(state[kept], totals.starts.counts[kept])
    return np.stack([starts.keys, starts.counts], 1)


def _moves(moves: Tally, shared: np.ndarray) -> np.ndarray:
    cell, action, next_cell = np.unravel_index(moves.keys, (len(shared), len(ACTIONS), len(shared)))
    return np.stack([cell, action, next_cell, moves.counts], 1)[shared[cell] & shared[next_cell]]
