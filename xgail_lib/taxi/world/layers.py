"""A user's own map, such as rain, events or prices, on the cells and half hours of a usual week."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    values: np.ndarray  # (day classes, 48 half hours, rows, columns), in the file's own unit

    @property
    def varies(self) -> bool:
        """A taste for a layer that never changes cannot be told from a place's habit."""
        return bool((self.values != self.values[:1, :1]).any())
