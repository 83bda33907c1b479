"""States as single numbers. Nothing else knows how they are packed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xgail_lib.taxi.world.grid import SLOTS


@dataclass(frozen=True)
class StateSpace:
    """A state is `moment * cells + cell`, and a moment is a five-minute slot of one class of day.

    Each method takes and gives whole numbers, or NumPy arrays or tensors of them. Cell and moment are read
    as remainders, so a further factor, such as a heading, can go in front without moving them.
    """

    cells: int
    day_classes: int

    @property
    def moments(self) -> int:
        return self.day_classes * SLOTS

    @property
    def size(self) -> int:
        return self.moments * self.cells

    def pack(self, moment: Any, cell: Any) -> Any:
        return moment * self.cells + cell

    def at(self, day: Any, slot: Any, cell: Any) -> Any:
        """Slots past midnight wrap round, within the same class of day."""
        return self.pack(day * SLOTS + slot % SLOTS, cell)

    def week(self, cell: int) -> np.ndarray:
        """The states of one cell, at every moment."""
        return self.pack(np.arange(self.moments), cell)

    def cell(self, state: Any) -> Any:
        return state % self.cells

    def moment(self, state: Any) -> Any:
        return state // self.cells % self.moments

    def day(self, state: Any) -> Any:
        """The class of day."""
        return self.moment(state) // SLOTS

    def slot(self, state: Any) -> Any:
        return self.moment(state) % SLOTS
