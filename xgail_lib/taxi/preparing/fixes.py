"""Cleaning GPS fixes, and linking those that follow from one another."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.world.grid import Grid, metres

MAX_GAP_SECONDS = 600
MAX_SPEED = 200 / 3.6  # metres a second
GPS_NOISE_METRES = 50
MIN_FARE_SECONDS = 60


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
    dropped: dict[str, int]


def load_fixes(partition: Path) -> tuple[Fixes, list[str]]:
    """The fixes of one partition, and the id that each taxi number stands for."""
    from xgail_lib.taxi.reading import sql  # a machine that only trains need not have DuckDB

    with sql.connect(partition.parent) as database:
        database.execute(f"SET threads = 1; CREATE VIEW fixes AS FROM {sql.parquet(partition.iterdir())}")
        database.execute("CREATE TYPE id AS ENUM (SELECT DISTINCT taxi FROM fixes ORDER BY taxi)")
        ids = database.sql("SELECT enum_range(NULL::id)").fetchall()[0][0]
        columns = database.sql("SELECT enum_code(taxi::id), time, lat, lon, occupied FROM fixes").fetchnumpy()
    return Fixes(*map(np.asarray, columns.values())), ids


def clean(fixes: Fixes, grid: Grid) -> Trace:
    """Drop repeats, spikes and fixes off the grid, counting each; the order of rows does not matter."""
    unique = _one_per_stamp(fixes)
    same_taxi = unique.taxi[:-1] == unique.taxi[1:]
    jump = same_taxi & ~_can_drive(unique.take(slice(-1)), unique.take(slice(1, None)))
    spike = _spikes(unique, jump)
    inside = (grid.cell_of(unique.lat, unique.lon) >= 0)[~spike]

    # The way past a spike can be driven, or it would not be one.
    drivable = np.append(same_taxi & (~jump | spike[1:]), False)[: len(spike)]
    steady = np.flatnonzero(~spike)
    linked = drivable[steady]
    linked[:-1] &= (np.diff(unique.time[steady]) <= MAX_GAP_SECONDS) & inside[1:]
    kept, linked = unique.take(steady[inside]), linked[inside]
    dropped = {
        "repeated time stamp": len(fixes.time) - len(unique.time),
        "GPS spike": int(spike.sum()),
        "outside the bounds": int((~inside).sum()),
    }
    return Trace(kept._replace(occupied=_without_flickers(kept, linked)), linked, dropped)


def _one_per_stamp(fixes: Fixes) -> Fixes:
    """Sort by taxi and time. Of rows that share both, keep the least by flag and position."""
    key = (fixes.taxi.astype(np.int64) << 36) + fixes.time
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
    suspect = np.flatnonzero(jump[:-1] & jump[1:]) + 1
    spike = np.zeros(len(fixes.time), bool)
    for index in suspect[_can_drive(fixes.take(suspect - 1), fixes.take(suspect + 1))]:
        spike[index] = not spike[index - 1]
    return spike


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


def _can_drive(start: Fixes, end: Fixes) -> np.ndarray:
    reach = MAX_SPEED * (end.time - start.time) + GPS_NOISE_METRES
    return metres(start.lat, start.lon, end.lat, end.lon) <= reach
