"""A simulated city whose drivers follow a known rule, and the ordinary GPS files that they leave.

Four smooth random fields drift through the day, one behind each traffic channel: where passengers hail,
where fares go, how fast they are driven, and where jams hold taxis up. A fifth, the hidden field, shows in
no channel. As in a real city, the maps that are measured from the traces also record the drivers' choices.
"""

from collections.abc import Mapping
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
FIELD_WIDTH = 1.3  # cells
DOWNTOWN = np.array([1, 1, -1, 1])  # how `TRAFFIC` goes together: many pickups, heavy, slow, long waits
NOT_MOVED = DIRECTIONS  # the heading of a taxi that has only just begun its search

USUAL_HAIL = 0.12  # the chance of a passenger in a vacant minute
USUAL_HOLD = 0.15  # the chance of standing in traffic for a minute
USUAL_SPEED = 50 * 1000 / 60 / (GRID.cell_size * METRES_PER_DEGREE)  # of a fare: 50 km/h in cells a minute
FARE_MINUTES = (6, 16)
MEMORY_MINUTES = 15  # over which a cell's crowd of taxis is averaged
LEAST_FLEET = 400  # taxi-days; a smaller fleet is a sample of this many, whose other taxis are not logged


@dataclass(frozen=True)
class SimulatedCity:
    """A vacant driver who moves takes direction d with probability proportional to the exponential of

        (likes . fields + hidden * hidden field), averaged over the next `sight` cells that way
        + habit * the cell's own liking for d + momentum * cos(the turn from the last move to d).

    `likes` weigh `TRAFFIC`. Every field has a standard deviation of 1. By default drivers like pickups,
    dislike speed, and ignore volume and waiting.

    - `feedback`: at 1, pickups and volume rise wherever vacant taxis go. At 0 the city works against both,
      as no real one does: rivals share every passenger, and fares steer round the vacant taxis.
    - `sharing`: at 0 a passenger hails any taxi that passes, so twice the taxis make twice the pickups.
      At 1 rivals share a fixed number of passengers.
    - `correlation`: how far the four fields rise and fall together, as they do toward a downtown.
    - `likes_layer`: the weight of one more field, which no trace shows and `write_layer` gives as a layer.
    """

    seed: int = 0
    taxis: int = 300
    days: int = 5
    likes: tuple[float, float, float, float] = (0.8, 0.0, -0.8, 0.0)
    feedback: float = 1.0
    sharing: float = 0.5
    hidden: float = 0.5
    correlation: float = 0.0
    momentum: float = 1.0
    habit: float = 0.5
    sight: int = 2  # cells
    likes_layer: float = 0.0

    def __post_init__(self) -> None:
        if min(self.taxis, self.days, self.sight) < 1:
            raise InputError("A simulated city needs at least one taxi, one day and a sight of one cell.")
        if len(self.likes) != len(TRAFFIC):
            raise InputError(f"`likes` needs a number for each of {', '.join(TRAFFIC)}.")
        if not np.isfinite([*self.likes, self.hidden, self.momentum, self.habit, self.likes_layer]).all():
            raise InputError("The likes, `hidden`, `momentum` and `habit` must be finite numbers.")
        for dial in ("feedback", "sharing", "correlation"):
            if not 0 <= getattr(self, dial) <= 1:
                raise InputError(f"`{dial}` must be from 0 to 1, not {getattr(self, dial)}.")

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
        return _blend(self._key_fields, minute)[:-1]

    def hidden_field(self, minute: int) -> np.ndarray:
        """(16, 16): what drivers follow that no channel shows."""
        return _blend(self._key_fields, minute)[-1]

    def layer_field(self, minute: int) -> np.ndarray:
        """(16, 16): the field that `likes_layer` weighs."""
        return _blend(self._key_layer, minute)

    def rule(self, minute: int, change: np.ndarray | float = 0.0, heading: int | None = None) -> np.ndarray:
        """(cells, 8): the true chance of each direction given a move, with `change` added to the fields.

        `heading` is the direction of the taxi's last move, or None if its search has only just begun.
        """
        changed = np.tensordot(self.likes, np.broadcast_to(change, (len(TRAFFIC), SIDE, SIDE)), 1)
        appeal = _blend(self._key_appeal, minute) + self._ahead(changed)
        return softmax(appeal + self._habits + self._turns[NOT_MOVED if heading is None else heading], 1)

    def write(self, folder: Path | str) -> Path:
        """Write a CSV file for each day, with a fix a minute from each taxi, and return the folder."""
        import duckdb  # a machine that only trains need not have it

        folder = Path(folder)
        paths = [folder / f"simulated_day_{day + 1:02}.csv" for day in range(self.days)]
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} exists already. Choose an empty folder.")
        fixes = self._fixes()
        folder.mkdir(parents=True, exist_ok=True)
        with duckdb.connect() as database:
            for day, path in enumerate(paths):
                database.register("fixes", {name: column[day].ravel() for name, column in fixes.items()})
                database.table("fixes").write_csv(str(path), use_tmp_file=True)
        return folder

    def write_layer(self, path: Path | str) -> Path:
        """Write the extra field as a layer's CSV file, with a row for each cell and hour."""
        hour, cell = np.divmod(np.arange(24 * GRID.cells), GRID.cells)
        values = np.ravel([self.layer_field(60 * hour + 30) for hour in range(24)])
        if (path := Path(path)).exists():
            raise InputError(f"{path} exists already. Choose another name.")
        rows = np.column_stack([*GRID.centre(cell), hour, values])
        np.savetxt(path, rows, "%.6g", ",", header="lat,lon,hour,value", comments="")
        return path

    def prepare(self, layers: Mapping[str, Path] | None = None) -> City:
        """The city that the files of `write` would give, without writing them. `layers` are files by name."""
        from xgail_lib.taxi.preparing.prepare import Fixes, Settings, city_from_fixes

        by_taxi = {name: column.transpose(2, 0, 1).ravel() for name, column in self._fixes().items()}
        fixes = Fixes(**by_taxi | {"taxi": by_taxi["taxi"] - 1, "occupied": by_taxi["occupied"] > 0})
        where = {"bounds": GRID.bounds, "cell_size": GRID.cell_size, "places": self.places}
        return city_from_fixes(fixes, Settings(**where, layers=layers or {}))  # type: ignore[arg-type]

    @cached_property
    def _key_fields(self) -> np.ndarray:
        """(keys, 5, 16, 16): `TRAFFIC` and the hidden field, every `KEY_HOURS`."""
        smooth = _smooth_fields(np.random.default_rng([self.seed, 0]), len(TRAFFIC) + 2)
        own, common, hidden = np.split(smooth, [-2, -1], axis=1)
        shared = DOWNTOWN[:, None, None] * common
        traffic = np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared
        return np.concatenate([traffic, hidden], 1)

    @cached_property
    def _key_layer(self) -> np.ndarray:
        return _smooth_fields(np.random.default_rng([self.seed, 3]), 1)[:, 0]

    @cached_property
    def _key_appeal(self) -> np.ndarray:
        """(keys, cells, 8): the part of the rule that comes from the fields."""
        liked = np.einsum("f,kfrc->krc", [*self.likes, self.hidden], self._key_fields)
        return np.stack([self._ahead(field) for field in liked + self.likes_layer * self._key_layer])

    @cached_property
    def _habits(self) -> np.ndarray:
        """(cells, 8): each cell's own liking for each direction. No move leads off the grid."""
        liking = np.random.default_rng([self.seed, 2]).normal(size=(GRID.cells, DIRECTIONS))
        return np.where(GRID.neighbours()[:, :DIRECTIONS] >= 0, self.habit * liking, -np.inf)

    @cached_property
    def _turns(self) -> np.ndarray:
        """(9, 8): the pull of each heading on each direction. `NOT_MOVED` pulls nowhere."""
        angle = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
        return np.vstack([self.momentum * np.cos(angle[:, None] - angle), np.zeros(DIRECTIONS)])

    def _ahead(self, field: np.ndarray) -> np.ndarray:
        """(cells, 8): a field's mean over the next `sight` cells in each direction."""
        padded = np.pad(field, self.sight, mode="edge")
        row, column = (axis[:, None] + self.sight for axis in np.divmod(np.arange(GRID.cells), SIDE))
        down, across = STEPS[:DIRECTIONS].T
        distances = range(1, self.sight + 1)
        return np.mean([padded[row + far * down, column + far * across] for far in distances], 0)

    def _fixes(self) -> dict[str, np.ndarray]:
        """The columns of the GPS files, each (days, minutes, taxis)."""
        logged = self.days * self.taxis
        rows, columns, occupied = (
            part[:, :logged].reshape(MINUTES, self.days, self.taxis).swapaxes(0, 1) for part in self._drive()
        )
        day, minute, taxi = np.indices(occupied.shape, sparse=True)
        return {
            "taxi": np.broadcast_to(taxi + 1, occupied.shape),
            "time": np.broadcast_to(FIRST_DAY + 60 * (day * MINUTES + minute), occupied.shape),
            "lat": (GRID.south + (SIDE - rows) * GRID.cell_size).round(6),
            "lon": (GRID.west + columns * GRID.cell_size).round(6),
            "occupied": occupied,
        }

    def _drive(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Row, column and flag, each (minutes, taxi-days). Days are alike, so all are driven side by side."""
        rng, fleet = np.random.default_rng([self.seed, 1]), max(self.days * self.taxis, LEAST_FLEET)
        position, fare_left = rng.uniform(0, SIDE, (fleet, 2)), rng.integers(0, FARE_MINUTES[1], fleet)
        heading = np.full(fleet, NOT_MOVED)
        positions, occupied = np.empty((MINUTES, fleet, 2)), np.empty((MINUTES, fleet), np.int8)
        # Recent vacant taxis and moving taxis in each cell; 1 is the city's mean.
        rivals, traffic = np.ones(GRID.cells), np.ones(GRID.cells)
        # With all the feedback cancelled, rivals share every passenger.
        shared = 1 - self.feedback * (1 - self.sharing)
        for minute in range(MINUTES):
            positions[minute], occupied[minute] = position, fare_left > 0
            cell, vacant = _cell(position), fare_left == 0
            demand, volume, speed, jam = self.fields(minute).reshape(len(TRAFFIC), -1)
            held = rng.random(fleet) < np.minimum(USUAL_HOLD * np.exp(0.6 * jam), 0.7)[cell]
            rivals += (_crowd(cell[vacant]) - rivals) / MEMORY_MINUTES
            traffic += (_crowd(cell[~held]) - traffic) / MEMORY_MINUTES

            hail = np.minimum(USUAL_HAIL * np.exp(0.5 * demand) / (rivals + 0.03) ** shared, 0.8)
            # A hailed taxi stands for a minute, so that its first occupied fix lies where it was hailed.
            hailed = vacant & (rng.random(fleet) < hail[cell])
            seeking = np.flatnonzero(vacant & ~held & ~hailed)
            heading[seeking] = self._choose(minute, seeking, cell[seeking], heading[seeking], rng)
            within_cell = rng.uniform(0.3, 0.7, (len(seeking), 2))
            position[seeking] = position[seeking].astype(int) + STEPS[heading[seeking]] + within_cell

            # Fares take busy, fast streets. Without feedback they also fill in wherever traffic falls short.
            shortfall = 0.4 * volume - np.log(traffic + 0.06)
            wanted = self.feedback * (0.4 * volume + 0.2 * speed) + (1 - self.feedback) * 4 * shortfall
            riding = np.flatnonzero(~vacant & ~held)
            reach = USUAL_SPEED * np.exp(0.25 * speed)[cell[riding]]
            position[riding] = _ride(position[riding], reach, wanted, rng)

            fare_left = np.maximum(fare_left - 1, 0)
            fare_left[hailed], heading[hailed] = rng.integers(*FARE_MINUTES, hailed.sum()), NOT_MOVED
        return positions[..., 0], positions[..., 1], occupied

    def _choose(
        self, minute: int, driver: np.ndarray, cell: np.ndarray, heading: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A direction for each seeking taxi, drawn by `rule`. `driver` is its day * `taxis` + its number."""
        appeal = (_blend(self._key_appeal, minute) + self._habits)[cell] + self._turns[heading]
        return _draw(appeal, rng)


def _smooth_fields(rng: np.random.Generator, count: int) -> np.ndarray:
    """(keys, count, 16, 16): independent fields, each with mean 0 and standard deviation 1."""
    noise = rng.normal(size=(24 // KEY_HOURS, count, SIDE, SIDE))
    smooth = gaussian_filter(noise, FIELD_WIDTH, axes=(2, 3), mode="wrap")
    return (smooth - smooth.mean((2, 3), keepdims=True)) / smooth.std((2, 3), keepdims=True)


def _blend(keys: np.ndarray, minute: int) -> np.ndarray:
    """Between one key and the next, with weights that keep the variance."""
    key, share = divmod(minute / 60 / KEY_HOURS, 1)
    this, following = keys[int(key) % len(keys)], keys[(int(key) + 1) % len(keys)]
    return np.cos(share * np.pi / 2) * this + np.sin(share * np.pi / 2) * following


def _ride(
    position: np.ndarray, reach: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A minute's drive of `reach` cells, to one of four ends, the more wanted the likelier."""
    angle = rng.uniform(0, 2 * np.pi, len(position))
    down, across = reach * np.cos(angle), reach * np.sin(angle)
    rows = position[:, 0] + np.stack([down, across, -down, -across])
    columns = position[:, 1] + np.stack([across, -down, -across, down])
    ends = np.stack([rows, columns], -1).clip(0.01, SIDE - 0.01)
    off_the_grid = (ends[..., 0] != rows) | (ends[..., 1] != columns)
    chosen = _draw((wanted[_cell(ends)] - 100 * off_the_grid).T, rng)
    return ends[chosen, np.arange(len(position))]


def _draw(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, with the chances softmax(logits): the first to finish an exponential race."""
    return (logits - np.log(rng.standard_exponential(logits.shape))).argmax(1)


def _crowd(cells: np.ndarray) -> np.ndarray:
    """Taxis in each cell, over the city's mean."""
    return np.bincount(cells, minlength=GRID.cells) * GRID.cells / max(len(cells), 1)


def _cell(position: np.ndarray) -> np.ndarray:
    return position[..., 0].astype(int) * SIDE + position[..., 1].astype(int)
