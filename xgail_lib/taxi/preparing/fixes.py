"""Cleaning GPS fixes, and linking those that follow from one another."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.world.grid import Grid, metres

MAX_GAP_SECONDS = 600
OFF_DUTY_SECONDS = 3600  # a longer silence is time off, not lost driving
MAX_SPEED = 200 / 3.6  # metres a second
STANDING_SPEED = 3 / 3.6
GPS_NOISE_METRES = 50
MIN_FARE_SECONDS = 60
LOSSES = ("gaps of 10 to 60 minutes", "impossible jumps", "outside the bounds")


class Fixes(NamedTuple):
    """One entry for each fix. `taxi` is a number, and `time` is in Unix seconds."""

    taxi: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    occupied: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Fixes":
        return Fixes(*(column[which] for column in self))


@dataclass(frozen=True)
class Trace:
    """Clean fixes by taxi and time. `linked[i]` says that the taxi drove from fix i to fix i + 1."""

    fixes: Fixes
    linked: np.ndarray
    moving: np.ndarray  # it got to its next fix at 3 km/h or more, linked or not
    dropped: dict[str, int]
    seconds_lost: np.ndarray  # driving that could not be followed, by `LOSSES`

    @cached_property
    def pickups(self) -> np.ndarray:
        """The index of the first occupied fix of each fare."""
        occupied = self.fixes.occupied
        return np.flatnonzero(self.linked[:-1] & ~occupied[:-1] & occupied[1:]) + 1


def clean(fixes: Fixes, grid: Grid) -> Trace:
    """Drop repeats, spikes and fixes off the grid, counting each; the order of rows does not matter."""
    unique = _one_per_stamp(fixes)
    seconds, distance = _between(unique.take(slice(-1)), unique.take(slice(1, None)))
    same_taxi = unique.taxi[:-1] == unique.taxi[1:]
    jump = same_taxi & ~_can_drive(seconds, distance)
    spikes = _spikes(unique, jump)
    inside = grid.holds(unique.lat, unique.lon)
    keep = inside.copy()
    keep[spikes] = False

    # The step onto a spike becomes the step past it, which can be driven, or it would not be a spike.
    seconds[spikes - 1], distance[spikes - 1] = _between(unique.take(spikes - 1), unique.take(spikes + 1))
    inside[spikes] = inside[spikes + 1]
    jump[spikes - 1] = jump[spikes] = same_taxi[spikes] = False

    moving = same_taxi & (distance >= STANDING_SPEED * seconds)
    outside, gap = ~(inside[:-1] & inside[1:]), seconds > MAX_GAP_SECONDS
    linked = same_taxi & ~(outside | gap | jump)
    lost = np.flatnonzero(moving & ~linked)
    lost = lost[seconds[lost] <= OFF_DUTY_SECONDS]
    cause = np.where(outside[lost], 2, jump[lost])
    kept = unique.take(keep)
    linked, moving = (
        np.append(part, False)[: len(keep)][keep] for part in (linked, moving & ~outside & ~jump)
    )
    dropped = {
        "repeated time stamp": len(fixes.time) - len(keep),
        "GPS spike": len(spikes),
        "outside the bounds": len(keep) - len(spikes) - len(linked),
    }
    seconds_lost = np.bincount(cause, seconds[lost], len(LOSSES)).astype(np.int64)
    return Trace(
        kept._replace(occupied=_without_flickers(kept, linked)), linked, moving, dropped, seconds_lost
    )


def _one_per_stamp(fixes: Fixes) -> Fixes:
    """Sort by taxi and time. Of rows that share both, keep the least by flag and position."""
    key = (fixes.taxi.astype(np.int64) << 36) + fixes.time
    if (key[1:] > key[:-1]).all():
        return fixes
    order = np.argsort(key, kind="stable")
    key = key[order]
    repeat = np.zeros(len(key), bool)
    repeat[1:] = key[1:] == key[:-1]
    tied = np.flatnonzero(repeat | np.roll(repeat, -1))
    rivals = fixes.take(order[tied])
    order[tied] = order[tied][np.lexsort((rivals.lon, rivals.lat, rivals.occupied, key[tied]))]
    return fixes.take(order[~repeat])


def _spikes(fixes: Fixes, jump: np.ndarray) -> np.ndarray:
    """Fixes both reached and left impossibly fast, unless those are the ways from and to other spikes."""
    suspects = np.flatnonzero(jump[:-1] & jump[1:]) + 1
    spikes: list[int] = []
    for index in suspects[_can_drive(*_between(fixes.take(suspects - 1), fixes.take(suspects + 1)))].tolist():
        if not spikes or spikes[-1] != index - 1:
            spikes.append(index)
    return np.array(spikes, np.int64)


def _without_flickers(fixes: Fixes, linked: np.ndarray) -> np.ndarray:
    """The flag with fares of under a minute undone: they are slips of the meter, not passengers."""
    occupied = fixes.occupied.astype(bool)
    last = np.flatnonzero(~linked[:-1] | (occupied[:-1] != occupied[1:]))
    first, after = last[:-1] + 1, last[1:] + 1
    brief = fixes.time[after] - fixes.time[first] < MIN_FARE_SECONDS
    flicker = occupied[first] & linked[first - 1] & linked[after - 1] & brief
    if len(first):
        occupied[first[0] : after[-1]] &= ~np.repeat(flicker, after - first)
    return occupied


def _between(start: Fixes, end: Fixes) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and metres."""
    return (end.time - start.time).astype(np.float32), metres(start.lat, start.lon, end.lat, end.lon)


def _can_drive(seconds: np.ndarray, distance: np.ndarray) -> np.ndarray:
    return distance <= MAX_SPEED * seconds + GPS_NOISE_METRES
