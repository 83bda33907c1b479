"""From a clean trace to decisions taken at a fixed time step, and the episodes that they form."""

from dataclasses import dataclass

import numpy as np

from xgail_lib.taxi.preparing.fixes import Trace
from xgail_lib.taxi.world.grid import PICKUP, STAY, Grid, action_of
from xgail_lib.taxi.world.states import NO_HEADING

PARKED_SECONDS = 20 * 60


@dataclass(frozen=True)
class Ticks:
    """Where each taxi was whenever the clock showed a multiple of `step` seconds."""

    step: int
    taxi: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    vacant: np.ndarray
    continues: np.ndarray  # the next tick belongs to the same unbroken drive
    picks_up: np.ndarray  # a passenger gets in before the next tick


@dataclass(frozen=True)
class Decisions:
    """The decisions of passenger-seeking episodes, in order."""

    tick: np.ndarray
    action: np.ndarray
    first: np.ndarray  # opens its episode
    last: np.ndarray  # closes it, with a pickup or because the search was broken off


def pickup_fixes(trace: Trace) -> np.ndarray:
    """The index of the first occupied fix of each fare."""
    occupied = trace.fixes.occupied
    return np.flatnonzero(trace.linked[:-1] & ~occupied[:-1] & occupied[1:]) + 1


def resample(trace: Trace, step: int) -> Ticks:
    """Interpolate along linked fixes, so that decisions do not depend on how often the GPS reports."""
    fixes, linked = trace.fixes, trace.linked
    following = np.arange(len(linked)) + linked
    next_tick = -(-fixes.time // step)
    count = np.where(linked, next_tick[following] - next_tick, fixes.time % step == 0)
    ticks_so_far = np.cumsum(count)

    before = np.repeat(np.arange(len(count)), count)
    after = following[before]
    time = (np.arange(len(before)) + (next_tick - ticks_so_far + count)[before]) * step
    share = (time - fixes.time[before]) / np.maximum(fixes.time[after] - fixes.time[before], 1)
    lat, lon = (axis[before] + share * (axis[after] - axis[before]) for axis in (fixes.lat, fixes.lon))

    drive = np.cumsum(~linked) - ~linked
    continues = np.diff(drive[before], append=-1) == 0
    boarding = pickup_fixes(trace)
    boarding = boarding[ticks_so_far[boarding - 1] > 0]
    last_tick = ticks_so_far[boarding - 1] - 1
    picks_up = np.zeros(len(time), bool)
    picks_up[last_tick[drive[before[last_tick]] == drive[boarding]]] = True
    return Ticks(step, fixes.taxi[before], time, lat, lon, ~fixes.occupied[before], continues, picks_up)


def working(ticks: Ticks, cell: np.ndarray, depots: np.ndarray) -> np.ndarray:
    """False while a taxi is vacant but not seeking: at a depot, or 20 minutes and more in one cell."""
    lingers = ticks.continues & ticks.vacant & np.roll(ticks.vacant, -1) & (cell == np.roll(cell, -1))
    stays = np.diff(np.flatnonzero(~lingers), prepend=-1)
    parked = np.repeat((stays - 1) * ticks.step >= PARKED_SECONDS, stays)
    return ~(parked | (ticks.vacant & depots[cell]))


def decide(ticks: Ticks, cell: np.ndarray, at_work: np.ndarray, grid: Grid) -> Decisions:
    """Read an action from each tick of a vacant, working taxi whose next minute is known."""
    decides = ticks.vacant & at_work & (ticks.picks_up | ticks.continues)
    tick = np.flatnonzero(decides)
    following = tick + ticks.continues[tick]
    row, column = np.divmod(cell[tick], grid.columns)
    next_row, next_column = np.divmod(cell[following], grid.columns)
    action = np.where(ticks.picks_up[tick], PICKUP, action_of(next_row - row, next_column - column))
    last = (action == PICKUP) | ~decides[following]
    return Decisions(tick, action, first=np.roll(last, 1), last=last)


def arrivals(decisions: Decisions) -> tuple[np.ndarray, np.ndarray]:
    """Before each decision: the last move of its search, and the number of stays since that move."""
    previous = np.where(decisions.first, NO_HEADING, np.roll(decisions.action, 1))
    stays = steps_since(decisions.first | (previous != STAY))
    return previous[np.arange(len(stays)) - stays], stays


def steps_since(event: np.ndarray) -> np.ndarray:
    """How many entries back the latest True lies: 0 where `event` is True."""
    index = np.arange(len(event))
    return index - np.maximum.accumulate(index * event)
