"""States as single numbers. Nothing else knows how they are packed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, SLOTS

SLOTS_PER_PERIOD = 6  # five-minute slots in a half hour
# A heading is the direction of the last move of this search, or "none" before its first move.
HEADING_NAMES = (*ACTIONS[:DIRECTIONS], "none")
HEADINGS, NO_HEADING = len(HEADING_NAMES), DIRECTIONS
STANDING_SECONDS = (0, 60, 120, 240, 480)  # the longest wait in each bin but the last
STANDINGS = len(STANDING_SECONDS) + 1
ARRIVALS = 1 + HEADINGS * STANDINGS


def standing_bin(seconds: Any) -> Any:
    """The bin of the time spent in one cell since the last move, or since the search began."""
    return sum(1 * (seconds > longest) for longest in STANDING_SECONDS)


@dataclass(frozen=True)
class StateSpace:
    """A state is `(arrival * moments + moment) * cells + cell`.

    A moment is a five-minute slot of one class of day. The arrival says how the taxi came to be there: it
    is `1 + heading * 6 + standing`, or 0 in a plain state, which stands for all headings together.
    Each method takes and gives whole numbers, or NumPy arrays or tensors of them.
    """

    cells: int
    day_classes: int

    @property
    def moments(self) -> int:
        return self.day_classes * SLOTS

    @property
    def size(self) -> int:
        """The number of plain states, which come first."""
        return self.moments * self.cells

    @property
    def full_size(self) -> int:
        """The number of states, with a heading or without."""
        return ARRIVALS * self.size

    def pack(self, moment: Any, cell: Any) -> Any:
        return moment * self.cells + cell

    def at(self, day: Any, slot: Any, cell: Any) -> Any:
        """Slots past midnight wrap round, within the same class of day."""
        return self.pack(day * SLOTS + slot % SLOTS, cell)

    def at_half_hour(self, half_hour: Any, cell: Any) -> Any:
        """The plain state that stands for a whole half hour: the one in its middle."""
        return self.pack(half_hour * SLOTS_PER_PERIOD + SLOTS_PER_PERIOD // 2, cell)

    def week(self, cell: int) -> np.ndarray:
        """The plain states of one cell, at every moment."""
        return self.pack(np.arange(self.moments), cell)

    def plain(self, state: Any) -> Any:
        """The same place and moment, over all headings."""
        return state % self.size

    def with_arrival(self, state: Any, arrival: Any) -> Any:
        return arrival * self.size + self.plain(state)

    def arriving(self, state: Any, heading: Any, standing: Any = 0) -> Any:
        """The same place and moment, with this heading and this `standing_bin`."""
        return self.with_arrival(state, 1 + heading * STANDINGS + standing)

    def cell(self, state: Any) -> Any:
        return state % self.cells

    def moment(self, state: Any) -> Any:
        return state // self.cells % self.moments

    def day(self, state: Any) -> Any:
        """The class of day."""
        return self.moment(state) // SLOTS

    def slot(self, state: Any) -> Any:
        return self.moment(state) % SLOTS

    def half_hour(self, state: Any) -> Any:
        """Day class * 48 + the half hour of the day."""
        return self.moment(state) // SLOTS_PER_PERIOD

    def arrival(self, state: Any) -> Any:
        return state // self.size

    def heading(self, state: Any) -> Any:
        """An index into `HEADING_NAMES`, or -1 for a plain state."""
        return (self.arrival(state) - 1) // STANDINGS

    def standing(self, state: Any) -> Any:
        """The `standing_bin`, or -1 for a plain state."""
        arrival = self.arrival(state)
        return (arrival - 1) % STANDINGS - STANDINGS * (arrival == 0)
