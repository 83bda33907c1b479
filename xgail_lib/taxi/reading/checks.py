"""Do the taxis move as the reading implies? These catch files whose usual conventions do not hold."""

from typing import NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.partitions import Rows
from xgail_lib.taxi.world.grid import metres

LINKED_SECONDS = 600  # fixes further apart say nothing of how a taxi moved
STILL_SPEED, DRIVING_SPEED, TOP_SPEED = 0.5, 2, 60  # metres a second
STUCK_SECONDS = 2 * 3600


class Steps(NamedTuple):
    """Pairs of fixes that follow one another closely in one taxi's trace."""

    start: Rows
    end: Rows
    seconds: np.ndarray
    metres: np.ndarray

    @classmethod
    def of(cls, rows: Rows, every: int = 1) -> "Steps":
        start, end = rows.take(slice(0, -1, every)), rows.take(slice(1, None, every))
        linked = (start.taxi == end.taxi) & (end.time - start.time <= LINKED_SECONDS)
        start, end = start.take(linked), end.take(linked)
        return cls(start, end, end.time - start.time, metres(start.lat, start.lon, end.lat, end.lon))

    def leaping(self, taxis: int, among: np.ndarray | bool = True, least: int = 10) -> np.ndarray:
        """Which taxis leap to and fro in a fifth of their moves, as two vehicles under one id do."""
        whole_minutes = not (self.start.time[:100] % 60).any()  # then one stamp may hide a minute's drive
        too_far = self.metres > np.maximum(500 + TOP_SPEED * self.seconds, 1500 * whole_minutes)
        leaps, moves = (
            np.bincount(self.start.taxi, far & among, taxis) for far in (too_far, self.metres > 0)
        )
        return (leaps >= least) & (leaps > moves / 5)

    def stillness(self, kinds: int, counted: np.ndarray) -> np.ndarray:
        """(kinds, 2): the `counted` taxis' steps within each kind of row that move, and that do not."""
        keys = 2 * self.start.kind + (self.metres < STILL_SPEED * self.seconds)
        steady = (self.start.kind == self.end.kind) & (self.seconds > 0) & counted[self.start.taxi]
        return np.bincount(keys[steady], minlength=2 * kinds).reshape(kinds, 2)

    def drive_for_hours(self, taxis: int) -> np.ndarray:
        driving = self.seconds * (self.metres > DRIVING_SPEED * self.seconds)
        return np.bincount(self.start.taxi, driving, taxis) >= STUCK_SECONDS


def check_flag_direction(steps: np.ndarray, names: list[str], is_stated: bool) -> None:
    """Taxis wait and park when vacant. `steps` counts by file, flag, and moving or still."""
    size, total = steps.sum((1, 2)), steps.sum(0)
    inverted = _waits_when_occupied(steps, 50)
    if _some_wait_when_occupied(steps) and _some_wait_when_occupied(steps[:, ::-1]):
        raise InputError(
            f"The flag seems to mean opposite things in different files: in {inverted.sum():,} of them, such "
            f"as {names[(size * inverted).argmax()]}, taxis wait when occupied and drive when vacant. Call "
            "the column `empty` in the files where 1 means vacant. If all files are alike, say so by giving "
            "both --vacant and --occupied."
        )
    if not is_stated and _waits_when_occupied(total, 500):
        vacant, occupied = total[:, 1] / total.sum(1)
        raise InputError(
            f"The flag may be inverted: taxis stand still in {occupied:.0%} of the steps read as occupied "
            f"and {vacant:.0%} of those read as vacant, and it is vacant taxis that wait. Say which value "
            "means vacant: --vacant 1, or --vacant 0."
        )


def _some_wait_when_occupied(steps: np.ndarray) -> bool:
    """In one long file, or in so many short ones that it is no chance."""
    pooled = steps[_waits_when_occupied(steps, 50)].sum((0, 2))
    are_many = pooled.min() >= 300 and pooled.sum() > 0.03 * steps.sum()
    return bool(are_many or _waits_when_occupied(steps, 500).any())


def _waits_when_occupied(steps: np.ndarray, least: int) -> np.ndarray:
    vacant, occupied = (steps[..., 1] / np.maximum(steps.sum(-1), 1)).T
    return (steps.sum(-1).min(-1) >= least) & (occupied > 1.3 * vacant + 0.05)


def check_taxis_overlap(spans: np.ndarray, example: str) -> None:
    """A fleet's taxis are out together. If files named for taxis take turns, they are one taxi's files."""
    first, last = np.sort(spans, 0).T
    together = (np.arange(len(first)) + 1 - np.searchsorted(last, first, "right")).max()
    if len(first) >= 3 and 2 * together <= len(first):
        raise InputError(
            f"The files' names give {len(first):,} taxis, such as {example!r}, but at most {together:,} "
            "drive in any one period, so a taxi seems to have several files. Say which part of a name is "
            "the taxi, as in --id-pattern '^[^_]+', or give --id-pattern '.+' if it is all of it."
        )
