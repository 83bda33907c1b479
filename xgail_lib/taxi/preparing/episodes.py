"""From a clean trace to decisions taken at a fixed time step, and the episodes that they form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xgail_lib.taxi.preparing.fixes import GPS_NOISE_METRES, Trace
from xgail_lib.taxi.world.grid import PICKUP, STAY, Grid, action_of, metres
from xgail_lib.taxi.world.states import NO_HEADING

PARKED_SECONDS, PARKED_METRES = 20 * 60, 150
PARKING_CHECK_SECONDS = 120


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

    def apart(self, these: np.ndarray | slice, those: np.ndarray | slice) -> np.ndarray:
        """The metres between two sets of ticks."""
        return metres(self.lat[these], self.lon[these], self.lat[those], self.lon[those])

    @cached_property
    def driven(self) -> np.ndarray:
        """The metres to the next tick, which mean something only where the drive `continues`."""
        return np.append(self.apart(slice(-1), slice(1, None)), np.float32(0))[: len(self.time)]


@dataclass(frozen=True)
class Decisions:
    """The decisions of passenger-seeking episodes, in order."""

    tick: np.ndarray
    action: np.ndarray
    first: np.ndarray  # opens its episode
    last: np.ndarray  # closes it, with a pickup or because the search was broken off


def resample(trace: Trace, step: int) -> Ticks:
    """Interpolate along linked fixes, so that decisions do not depend on how often the GPS reports."""
    fixes, linked = trace.fixes, trace.linked
    next_tick = (fixes.time + (step - 1)) // step
    count = np.diff(next_tick, append=0)
    ends = np.flatnonzero(~linked)  # the last fix of each drive
    count[ends] = fixes.time[ends] % step == 0
    ticks_so_far = np.cumsum(count)

    before = np.repeat(np.arange(len(count)), count)
    after = before + linked[before]
    time = (np.arange(len(before)) + (next_tick - ticks_so_far + count)[before]) * step
    start = fixes.time[before]
    share = (time - start) / np.maximum(fixes.time[after] - start, 1)

    def interpolate(axis: np.ndarray) -> np.ndarray:
        origin = axis[before]
        return origin + share * (axis[after] - origin)

    continues = np.ones(len(time), bool)
    ticks_at_ends = ticks_so_far[ends]
    continues[ticks_at_ends[ticks_at_ends > 0] - 1] = False
    # A pickup belongs to the last tick before it, if its drive has had one.
    ticks_before_pickup = ticks_so_far[trace.pickups - 1]
    ticks_before_drive = np.append(0, ticks_at_ends)[np.searchsorted(ends, trace.pickups)]
    picks_up = np.zeros(len(time), bool)
    picks_up[ticks_before_pickup[ticks_before_pickup > ticks_before_drive] - 1] = True
    lat, lon = interpolate(fixes.lat), interpolate(fixes.lon)
    return Ticks(step, fixes.taxi[before], time, lat, lon, ~fixes.occupied[before], continues, picks_up)


def cells_of(ticks: Ticks, grid: Grid) -> np.ndarray:
    """Each tick's cell. A taxi that stands on a cell's edge stays on one side, whatever its GPS says."""
    cell = grid.cell_of(ticks.lat, ticks.lon)
    noise = min(GPS_NOISE_METRES, grid.cell_metres / 4)
    stood = np.roll(ticks.continues & (ticks.driven < noise), 1)
    stopped_at = _latest(~stood)
    crossed = np.flatnonzero(cell != cell[stopped_at])
    held = crossed[ticks.apart(crossed, stopped_at[crossed]) < noise]
    cell[held] = cell[stopped_at[held]]
    return cell


def parked(ticks: Ticks) -> np.ndarray:
    """True while a taxi keeps within 150 metres of one spot for 20 minutes or more, with its flag unchanged.

    Silences count toward that time, since many receivers report seldom, or never, while the engine is off.
    """
    if not len(ticks.time):
        return np.zeros(0, bool)
    same_spell = (ticks.taxi[:-1] == ticks.taxi[1:]) & (ticks.vacant[:-1] == ticks.vacant[1:])
    spell_ends = np.append(
        np.flatnonzero(~same_spell | (ticks.driven[:-1] > 2 * PARKED_METRES)), len(ticks.time) - 1
    )
    spell_starts = np.append(0, spell_ends[:-1] + 1)
    is_long = ticks.time[spell_ends] - ticks.time[spell_starts] >= PARKED_SECONDS
    lengths = spell_ends - spell_starts + 1

    # Follow the taxi on from each tick of the long spells, until it has left the spot or the time is up.
    start = np.flatnonzero(np.repeat(is_long, lengths))
    limit = np.repeat(spell_ends[is_long], lengths[is_long])
    has_time = ticks.time[limit] - ticks.time[start] >= PARKED_SECONDS
    start, reached, limit = start[has_time], start[has_time], limit[has_time]
    parked_until = np.full(len(ticks.time), -1, np.int32)
    while len(start):
        reached = np.minimum(reached + max(1, PARKING_CHECK_SECONDS // ticks.step), limit)
        near = ticks.apart(start, reached) <= PARKED_METRES
        time_is_up = ticks.time[reached] - ticks.time[start] >= PARKED_SECONDS
        parked_until[start[near & time_is_up]] = reached[near & time_is_up]
        undecided = near & ~time_is_up
        start, reached, limit = start[undecided], reached[undecided], limit[undecided]
    return np.maximum.accumulate(parked_until) >= np.arange(len(parked_until))


def decide(ticks: Ticks, cell: np.ndarray, at_work: np.ndarray, grid: Grid) -> Decisions:
    """Read an action from each tick of a vacant, working taxi whose next step is known."""
    decides = ticks.vacant & at_work & (ticks.picks_up | ticks.continues)
    tick = np.flatnonzero(decides)
    following = tick + ticks.continues[tick]
    here, there = cell[tick], cell[following]
    moved = np.flatnonzero(here != there)
    (row, column), (next_row, next_column) = (grid.row_and_column(ends[moved]) for ends in (here, there))
    action = np.full(len(tick), STAY)
    action[moved] = action_of(next_row - row, next_column - column)
    action[ticks.picks_up[tick]] = PICKUP
    last = (action == PICKUP) | ~decides[following]
    return Decisions(tick, action, first=np.roll(last, 1), last=last)


def arrivals(decisions: Decisions) -> tuple[np.ndarray, np.ndarray]:
    """Before each decision: the last move of its search, and the number of stays since that move."""
    previous = np.roll(decisions.action, 1)
    previous[decisions.first] = NO_HEADING
    arrived = _latest(decisions.first | (previous != STAY))
    return previous[arrived], np.arange(len(arrived)) - arrived


def steps_since(event: np.ndarray) -> np.ndarray:
    """How many entries back the latest True lies: 0 where `event` is True."""
    return np.arange(len(event)) - _latest(event)


def _latest(event: np.ndarray) -> np.ndarray:
    """The index of the latest True, at or before each entry."""
    return np.maximum.accumulate(np.arange(len(event)) * event)
