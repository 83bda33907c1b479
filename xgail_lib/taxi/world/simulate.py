"""A simulated city whose drivers follow a known rule, and the ordinary GPS files that they leave.

Four smooth random fields drift through the day, one behind each traffic channel: where passengers hail,
where fares go, how fast they are driven, and where jams hold taxis up.
"""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import DIRECTIONS, METRES_PER_DEGREE, STEPS, Grid
from xgail_lib.taxi.world.places import Place

SIDE = 16
GRID = Grid(west=1.0, south=1.0, cell_size=0.005, rows=SIDE, columns=SIDE)  # open sea, so nobody's home
FIRST_DAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())  # a Monday
MINUTES = 24 * 60
KEY_HOURS = 3  # a field is drawn afresh this often, and blended in between
LOOK_AHEAD = (1, 2)  # cells
FARE_MINUTES = (6, 16)


@dataclass(frozen=True)
class SimulatedCity:
    """A vacant driver heads in direction d with probability proportional to exp(sum of like * field ahead).

    `likes` weigh `TRAFFIC`, each in standard deviations and averaged over the next two cells that way.
    By default drivers like pickups, dislike speed, and ignore volume and waiting.
    """

    seed: int = 0
    taxis: int = 300
    days: int = 5
    likes: tuple[float, float, float, float] = (0.8, 0.0, -0.8, 0.0)

    @property
    def places(self) -> tuple[Place, ...]:
        """Made-up names for nine districts."""
        names = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan", "Willow")
        cells = [row * SIDE + column for row in (2, 8, 13) for column in (2, 8, 13)]
        return tuple(
            Place(f"{name} Square", *map(float, GRID.centre(c))) for name, c in zip(names, cells, strict=True)
        )

    def fields(self, minute: int) -> np.ndarray:
        """(4, 16, 16): `TRAFFIC` at a minute of the day, with mean 0 and standard deviation near 1."""
        key, blend = divmod(minute / 60 / KEY_HOURS, 1)
        this, following = self._key_fields[int(key)], self._key_fields[(int(key) + 1) % len(self._key_fields)]
        return np.cos(blend * np.pi / 2) * this + np.sin(blend * np.pi / 2) * following

    def rule(self, minute: int, change: np.ndarray | float = 0.0) -> np.ndarray:
        """(cells, 8): the true chance of each direction given a move, with `change` added to the fields."""
        reach = max(LOOK_AHEAD)
        appeal = np.pad(np.tensordot(self.likes, self.fields(minute) + change, 1), reach, mode="edge")
        row, column = (axis[:, None] + reach for axis in np.divmod(np.arange(GRID.cells), SIDE))
        down, across = STEPS[:DIRECTIONS].T
        ahead = np.mean([appeal[row + far * down, column + far * across] for far in LOOK_AHEAD], 0)
        return softmax(np.where(self._open, ahead, -np.inf), 1)

    def write(self, folder: Path | str) -> Path:
        """Write a CSV file for each day, with a fix a minute from each taxi, and return the folder."""
        import duckdb  # a machine that only trains need not have it

        folder = Path(folder)
        paths = [folder / f"simulated_day_{day + 1:02}.csv" for day in range(self.days)]
        if min(self.taxis, self.days) < 1:
            raise InputError("A simulated city needs at least one taxi and one day.")
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} exists already. Choose an empty folder.")
        lat, lon, occupied = (part.reshape(MINUTES, self.days, self.taxis) for part in self._drive())
        minute, taxi = np.divmod(np.arange(MINUTES * self.taxis), self.taxis)
        folder.mkdir(parents=True, exist_ok=True)
        with duckdb.connect() as database:
            for day, path in enumerate(paths):
                columns = {"taxi": taxi + 1, "time": FIRST_DAY + 60 * (day * MINUTES + minute)}
                columns |= {"lat": lat[:, day].ravel().round(6), "lon": lon[:, day].ravel().round(6)}
                database.register("fixes", columns | {"occupied": occupied[:, day].ravel()})
                database.table("fixes").write_csv(str(path), use_tmp_file=True)
        return folder

    def prepare(self) -> City:
        """Write the raw files, and read them back as anybody's traces would be."""
        from xgail_lib.taxi.preparing.prepare import Settings, prepare_city

        with tempfile.TemporaryDirectory() as folder:
            settings = Settings(bounds=GRID.bounds, cell_size=GRID.cell_size, places=self.places)
            return prepare_city(self.write(folder), settings)

    @cached_property
    def _key_fields(self) -> np.ndarray:
        noise = np.random.default_rng([self.seed, 0]).normal(size=(24 // KEY_HOURS, len(TRAFFIC), SIDE, SIDE))
        smooth = gaussian_filter(noise, 1.3, axes=(2, 3), mode="wrap")
        return (smooth - smooth.mean((2, 3), keepdims=True)) / smooth.std((2, 3), keepdims=True)

    @cached_property
    def _open(self) -> np.ndarray:
        return GRID.neighbours()[:, :DIRECTIONS] >= 0

    def _drive(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Latitude, longitude and flag, each (minutes, days * taxis). Every day starts afresh."""
        rng, fleet = np.random.default_rng([self.seed, 1]), self.days * self.taxis
        position, fare_left = rng.uniform(0, SIDE, (fleet, 2)), rng.integers(0, FARE_MINUTES[1], fleet)
        positions, occupied = np.empty((MINUTES, fleet, 2)), np.empty((MINUTES, fleet), np.int8)
        # Recent vacant taxis and moving taxis in each cell; 1 is the whole fleet spread evenly.
        rivals, traffic = np.full(GRID.cells, 0.3), np.full(GRID.cells, 0.8)
        for minute in range(MINUTES):
            positions[minute], occupied[minute] = position, fare_left > 0
            cell, vacant = _cell(position), fare_left == 0
            demand, volume, speed, jam = self.fields(minute).reshape(len(TRAFFIC), -1)
            held = rng.random(fleet) < np.minimum(0.15 * np.exp(0.6 * jam[cell]), 0.7)
            for recent, counted in ((rivals, vacant), (traffic, ~held)):
                recent += (
                    np.bincount(cell[counted], minlength=GRID.cells) * GRID.cells / fleet - recent
                ) / 15

            # Rivals share a cell's passengers, so pickups follow demand and not where the taxis crowd.
            chance = np.minimum(0.065 * np.exp(0.5 * demand) / (rivals + 0.01), 0.8)
            hailed = vacant & (rng.random(fleet) < chance[cell])
            direction = (rng.random((fleet, 1)) > self.rule(minute)[cell].cumsum(1)[:, :-1]).sum(1)
            seeking = position.astype(int) + STEPS[direction] + rng.uniform(0.3, 0.7, (fleet, 2))
            # Likewise, fares make for cells that are short of their traffic.
            carrying = _ride(position, speed[cell], 0.4 * volume - np.log(traffic + 0.05), rng)

            moved = np.where(vacant[:, None], seeking, carrying).clip(0.01, SIDE - 0.01)
            # A hailed taxi stands for a minute, so that its first occupied fix lies where it was hailed.
            position = np.where((held | hailed)[:, None], position, moved)
            fare_left = np.where(hailed, rng.integers(*FARE_MINUTES, fleet), np.maximum(fare_left - 1, 0))
        lat = GRID.south + (SIDE - positions[..., 0]) * GRID.cell_size
        return lat, GRID.west + positions[..., 1] * GRID.cell_size, occupied


def _ride(position: np.ndarray, speed: np.ndarray, want: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A minute's drive at the local speed, toward the most wanted of four ends."""
    cells_a_minute = 50 * np.exp(0.25 * speed) / 60 * 1000 / (GRID.cell_size * METRES_PER_DEGREE)
    heading = rng.uniform(0, 2 * np.pi, len(position)) + np.arange(4)[:, None] * np.pi / 2
    ends = position + cells_a_minute[:, None] * np.stack([np.cos(heading), np.sin(heading)], -1)
    ashore = ends.clip(0.01, SIDE - 0.01)
    score = 4 * want[_cell(ashore)] + rng.gumbel(size=heading.shape) - 100 * (ends != ashore).any(-1)
    return ashore[score.argmax(0), np.arange(len(position))]


def _cell(position: np.ndarray) -> np.ndarray:
    return position[..., 0].astype(int) * SIDE + position[..., 1].astype(int)
