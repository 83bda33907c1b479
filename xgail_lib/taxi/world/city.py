"""A prepared city: statistics summed over vehicles and days, which are all that learning needs."""

import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.shipped import data_dir
from xgail_lib.taxi.world.grid import SLOT_SECONDS, Grid
from xgail_lib.taxi.world.places import Place
from xgail_lib.taxi.world.states import StateSpace

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
TRAFFIC_SUMS = ("pickups", "visits", "metres", "moving", "standing")
SLOTS_PER_PERIOD = 6  # traffic is summed by the half hour
LONGEST_EPISODE = 120  # decisions; longer episodes are counted as this long
CITY_FILE = "city.npz"


class ActionCounts(NamedTuple):
    """How often each action was taken in each visited state: (n,) and (n, 10)."""

    states: np.ndarray
    counts: np.ndarray

    def where(self, keep: np.ndarray) -> "ActionCounts":
        return ActionCounts(self.states[keep], self.counts[keep])


@dataclass(frozen=True, eq=False)
class City:
    """A city's counts. A state is one number: get one from `state`, and take it apart with `space`."""

    grid: Grid
    step: int  # seconds between decisions
    day_classes: int  # 2 (weekday, weekend) or 7
    places: tuple[Place, ...]
    summary: dict[str, Any]  # what was read, dropped and counted
    train: ActionCounts
    validation: ActionCounts
    test: ActionCounts
    reachable: np.ndarray  # (rows, columns) bool
    depots: np.ndarray  # (rows, columns) bool
    streets: np.ndarray  # a finer picture of where taxis drive, 0 to 255
    # The rest comes from training days alone.
    traffic: np.ndarray  # (TRAFFIC_SUMS, day classes, 48 half hours, rows, columns)
    hours: np.ndarray  # (day classes, 48) hours of training data behind each half hour
    starts: np.ndarray  # (n, 2): state, and episodes that began in it
    moves: np.ndarray  # (n, 4): cell, action, next cell, and count
    stops: np.ndarray  # (cells,) searches broken off on arrival
    lengths: np.ndarray  # (3 splits, LONGEST_EPISODE + 1) episodes by number of decisions

    @property
    def space(self) -> StateSpace:
        return StateSpace(self.grid.cells, self.day_classes)

    def by_cell(self, split: str = "train") -> np.ndarray:
        """(cells, 10): how often each action was taken in each cell."""
        states, counts = getattr(self, split)
        cell = self.space.cell(states)
        return np.stack([np.bincount(cell, taken, self.grid.cells) for taken in counts.T], 1)

    def state(self, lat: float, lon: float, time: str, day: str = "wednesday") -> int:
        """The state at a point, a local time "HH:MM" and a day of the week."""
        cell = int(self.grid.cell_of(lat, lon))
        if cell < 0:
            west, south, east, north = self.grid.bounds
            raise InputError(
                f"{lat}, {lon} is outside the grid, which spans latitudes {south:g} to {north:g} and "
                f"longitudes {west:g} to {east:g}."
            )
        if not self.reachable.flat[cell]:
            raise InputError(f"Taxis do not reach the cell at {lat}, {lon}. Choose a point on a street.")
        clock = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", time.strip())
        if not clock:
            raise InputError(f"The time must be HH:MM on a 24-hour clock, not {time!r}.")
        if day.lower() not in WEEKDAYS:
            raise InputError(f"The day must be one of {', '.join(WEEKDAYS)}, not {day!r}.")
        slot = (int(clock[1]) * 3600 + int(clock[2]) * 60) // SLOT_SECONDS
        return self.space.at(day_class(WEEKDAYS.index(day.lower()), self.day_classes), slot, cell)

    def state_at(self, place: str, time: str, day: str = "wednesday") -> int:
        """The state at one of the city's named places."""
        for name, lat, lon in self.places:
            if name == place:
                return self.state(lat, lon, time, day)
        raise InputError(f"There is no place called {place!r}. See `city.places`.")

    def clock(self, state: int) -> str:
        minutes = self.space.slot(state) * SLOT_SECONDS // 60
        return f"{minutes // 60:02}:{minutes % 60:02}"

    def sample_states(self, count: int, seed: int = 0, split: str = "test") -> np.ndarray:
        """Distinct states, drawn in proportion to the decisions taken in them."""
        states, counts = getattr(self, split)
        order = np.argsort(np.random.default_rng(seed).exponential(size=len(states)) / counts.sum(1))
        return states[order[:count]]

    def fingerprint(self) -> str:
        """Changes with anything that learning depends on, which the summary is not."""
        arrays, header = self._contents()
        return storage.fingerprint(arrays, header | {"summary": None})

    def save(self, folder: Path | str) -> None:
        storage.save(Path(folder) / CITY_FILE, "prepared city", *self._contents())

    def _contents(self) -> tuple[storage.Arrays, storage.Header]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        for split in SPLITS:
            arrays[f"{split}/states"], arrays[f"{split}/counts"] = values[split]
        header = {name: values[name] for name in ("step", "day_classes", "places", "summary")}
        return {name: narrowest(array) for name, array in arrays.items()}, {
            "grid": asdict(self.grid),
            **header,
        }


def load_city(folder: Path | str | None = None) -> City:
    """Open a folder that `xgail prepare` wrote, or the shipped San Francisco."""
    arrays, header = storage.load(city_folder(folder) / CITY_FILE, "prepared city")
    arrays = {name: a.astype(np.int64) if a.dtype.kind == "u" else a for name, a in arrays.items()}
    splits = {
        name: ActionCounts(arrays.pop(f"{name}/states"), arrays.pop(f"{name}/counts")) for name in SPLITS
    }
    header |= {"grid": Grid(**header["grid"]), "places": tuple(Place(*place) for place in header["places"])}
    header.update(**splits, **arrays)
    return City(**header)


def city_folder(folder: Path | str | None = None) -> Path:
    return data_dir() / "taxi" if folder is None else Path(folder)


def day_class(weekday: int, day_classes: int) -> int:
    """Monday is 0. Two classes part weekdays from weekends; seven keep every day apart."""
    return weekday if day_classes == len(WEEKDAYS) else int(weekday >= 5)


def narrowest(array: np.ndarray) -> np.ndarray:
    """Counts in the smallest type that holds them."""
    return array.astype(np.min_scalar_type(array.max(initial=0))) if array.dtype.kind in "iu" else array
