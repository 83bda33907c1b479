"""Cells, time slots and actions: the discrete world of the paper's section 3.2."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xgail_lib.errors import InputError

ACTIONS = (
    "north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west", "stay", "pickup"
)  # fmt: skip
DIRECTIONS, STAY, PICKUP = 8, 8, 9
# (rows, columns) moved by each action. Row 0 is the northernmost, as on a printed map.
STEPS = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (0, 0), (0, 0)])

SLOTS, SLOT_SECONDS = 288, 300
METRES_PER_DEGREE = 111_195.0
MAX_CELLS = 128 * 128
# A coordinate that lies on a cell's edge must not change cells through rounding.
EDGE = 1e-9


@dataclass(frozen=True)
class Grid:
    """Square cells of `cell_size` degrees, numbered row by row from the north-west corner."""

    west: float
    south: float
    cell_size: float
    rows: int
    columns: int

    @classmethod
    def covering(cls, bounds: tuple[float, float, float, float], cell_size: float) -> "Grid":
        """The smallest grid that starts at the south-west corner of (west, south, east, north)."""
        west, south, east, north = bounds
        if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
            raise InputError(f"Bounds {bounds} are not west, south, east, north in degrees.")
        if not 1e-5 <= cell_size <= 10:
            raise InputError(f"The cell size must be from 0.00001 to 10 degrees, not {cell_size}.")
        rows, columns = cls.shape_for(bounds, cell_size)
        if rows * columns > MAX_CELLS:
            raise InputError(
                f"A grid of {rows} by {columns} cells is past the limit of {MAX_CELLS:,}. "
                "Choose a larger --cell-size or tighter --bounds."
            )
        return cls(west, south, cell_size, rows, columns)

    @staticmethod
    def shape_for(bounds: tuple[float, float, float, float], cell_size: float) -> tuple[int, int]:
        west, south, east, north = bounds
        rows, columns = (int(np.ceil(side / cell_size - 1e-6)) for side in (north - south, east - west))
        return max(rows, 1), max(columns, 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        east, north = self.west + self.columns * self.cell_size, self.south + self.rows * self.cell_size
        return self.west, self.south, east, north

    @property
    def cell_metres(self) -> float:
        """The side of a square with the area of a cell."""
        return float(self.cell_size * METRES_PER_DEGREE * np.sqrt(np.cos(np.radians(self.south))))

    def holds(self, lat: Any, lon: Any) -> np.ndarray:
        """Whether each point is on the grid, whose southern and western edges belong to it."""
        west, south, east, north = (edge - EDGE * self.cell_size for edge in self.bounds)
        lat, lon = np.asarray(lat), np.asarray(lon)
        return (lat >= south) & (lat < north) & (lon >= west) & (lon < east)

    def cell_of(self, lat: Any, lon: Any) -> np.ndarray:
        """The cell of each point, or -1 outside the grid."""
        up = np.floor((np.asarray(lat) - self.south) / self.cell_size + EDGE).clip(0, self.rows - 1)
        column = np.floor((np.asarray(lon) - self.west) / self.cell_size + EDGE).clip(0, self.columns - 1)
        return np.where(self.holds(lat, lon), (self.rows - 1 - up) * self.columns + column, -1).astype(
            np.int64
        )

    def row_and_column(self, cell: Any) -> tuple[Any, Any]:
        row = cell // self.columns
        return row, cell - row * self.columns

    def centre(self, cell: Any) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and longitude of the middle of each cell."""
        row, column = self.row_and_column(np.asarray(cell))
        lat = self.south + (self.rows - row - 0.5) * self.cell_size
        return lat, self.west + (column + 0.5) * self.cell_size

    def neighbours(self) -> np.ndarray:
        """(cells, 10): the cell one step away by each action, or -1 off the grid."""
        row, column = np.divmod(np.arange(self.cells)[:, None], self.columns)
        row, column = row + STEPS[:, 0], column + STEPS[:, 1]
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        return np.where(inside, row * self.columns + column, -1)


def action_of(rows: Any, columns: Any) -> np.ndarray:
    """The compass point nearest to a displacement in cells, or STAY for none."""
    octant = np.rint(np.arctan2(columns, -np.asarray(rows)) / (np.pi / 4)).astype(np.int64) % DIRECTIONS
    return np.where((rows == 0) & (columns == 0), STAY, octant)


def metres(lat: Any, lon: Any, other_lat: Any, other_lon: Any) -> np.ndarray:
    """Distance on a locally flat Earth, which is good to 0.1% across a city."""
    north, east = (np.asarray(side, np.float32) for side in (other_lat - lat, other_lon - lon))
    east = east * np.cos(np.asarray(lat, np.float32) * np.float32(np.pi / 180))
    return np.float32(METRES_PER_DEGREE) * np.sqrt(north * north + east * east)
