"""A prepared city: statistics summed over vehicles and days, which are all that learning needs."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.shipped import data_dir
from xgail_lib.taxi.world.channels import CHANNELS, Channel
from xgail_lib.taxi.world.folds import FoldedMoves, unpack_moves
from xgail_lib.taxi.world.grid import ACTIONS, SLOT_SECONDS, Grid
from xgail_lib.taxi.world.layers import Layer
from xgail_lib.taxi.world.packing import narrowest as narrowest
from xgail_lib.taxi.world.packing import pack, unpack
from xgail_lib.taxi.world.places import Place
from xgail_lib.taxi.world.states import HEADING_NAMES, StateSpace, standing_bin
from xgail_lib.taxi.world.states import SLOTS_PER_PERIOD as SLOTS_PER_PERIOD
from xgail_lib.taxi.world.tally import Tally

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
SPLIT_OF_FOLD = np.array([TRAIN, TEST, TRAIN, VALIDATION, TRAIN] * 2)  # by fold of days
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
TRAFFIC_SUMS = ("pickups", "visits", "metres", "moving", "standing")
# Steps spent seeking; then the sums above for occupied taxis alone, and for those well into a fare.
MORE_SUMS = ("seeking", *(f"{who}_{name}" for who in ("occupied", "midfare") for name in TRAFFIC_SUMS[1:]))
SUMS = TRAFFIC_SUMS + MORE_SUMS
MIDFARE_SECONDS = 300
LONGEST_EPISODE = 120  # decisions; longer episodes are counted as this long
CITY_FILE = "city.npz"
_ARRAYS = ("reachable", "depots", "streets", "traffic", "hours", "starts", "moves", "stops", "lengths")
_MORE_ARRAYS = ("more_traffic", "held_out_traffic", "held_out_hours")


class ActionCounts(NamedTuple):
    """How often each action was taken in each visited state: (n,) and (n, 10)."""

    states: np.ndarray
    counts: np.ndarray

    def where(self, keep: np.ndarray) -> "ActionCounts":
        return ActionCounts(self.states[keep], self.counts[keep])

    @classmethod
    def of(cls, decisions: Tally) -> "ActionCounts":
        """From a tally of `state * 10 + action`."""
        state, action = np.divmod(decisions.keys, len(ACTIONS))
        is_new = np.diff(state, prepend=-1) != 0
        counts = np.zeros((np.count_nonzero(is_new), len(ACTIONS)), np.int64)
        counts[np.cumsum(is_new) - 1, action] = decisions.counts
        return cls(state[is_new], counts)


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
    streets: np.ndarray  # a finer picture of where taxis drive, 0 to 255; draw `drawn_streets`
    # These come from training days alone.
    traffic: np.ndarray  # (TRAFFIC_SUMS, day classes, 48 half hours, rows, columns)
    hours: np.ndarray  # (day classes, 48) hours of training data behind each half hour
    starts: np.ndarray  # (n, 2): state, and episodes that began in it
    moves: np.ndarray  # (n, 4): cell, action, next cell, and count
    stops: np.ndarray  # (cells,) searches broken off on arrival
    lengths: np.ndarray  # (3 splits, LONGEST_EPISODE + 1) episodes by number of decisions
    # A city of format 1 has none of the rest.
    with_heading: dict[str, ActionCounts] | None = None  # each split again, by half hour and arrival
    folds: Tally | None = None  # see `moves_by_fold`
    more_traffic: np.ndarray | None = None  # MORE_SUMS, laid out as `traffic`
    held_out_traffic: np.ndarray | None = None  # SUMS again, from the validation and test days together
    held_out_hours: np.ndarray | None = None  # laid out as `hours`
    searches: dict[str, np.ndarray] | None = None  # the tables of `world.searches`
    layers: tuple[Layer, ...] = ()  # the user's own maps
    taxis_per_street: int = 0  # the fewest distinct taxis behind any lit pixel of `streets`

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The four maps of traffic, and then the layers."""
        names = (layer.name for layer in self.layers)
        return (
            *CHANNELS,
            *(Channel(name, "its own units", 1.0, f"low {name}", f"high {name}") for name in names),
        )

    @property
    def drawn_streets(self) -> np.ndarray:
        """The picture that may be shown. That of format 1 counted fixes, and so could show a home."""
        return self.streets if self.taxis_per_street else np.zeros_like(self.streets)

    @property
    def space(self) -> StateSpace:
        return StateSpace(self.grid.cells, self.day_classes)

    def by_cell(self, split: str = "train") -> np.ndarray:
        """(cells, 10): how often each action was taken in each cell."""
        states, counts = getattr(self, split)
        cell = self.space.cell(states)
        return np.stack([np.bincount(cell, taken, self.grid.cells) for taken in counts.T], 1)

    def total(self, name: str, held_out: bool = False) -> np.ndarray:
        """(day classes, 48, rows, columns): one of `SUMS`, over the training days or over all the others."""
        if name not in SUMS:
            raise InputError(f"The sums are {', '.join(SUMS)}; there is no {name!r}.")
        if name in TRAFFIC_SUMS and not held_out:
            return self.traffic[TRAFFIC_SUMS.index(name)]
        sums, names = (self.held_out_traffic, SUMS) if held_out else (self.more_traffic, MORE_SUMS)
        if sums is None:
            raise InputError("An earlier release prepared this city, with fewer sums. Prepare it again.")
        return sums[names.index(name)]

    def moves_by_fold(self) -> FoldedMoves | None:
        """The moves of all splits, by fold of days and fold of cabs. See `SPLIT_OF_FOLD`."""
        return None if self.folds is None else unpack_moves(self.space, self.folds)

    def state(
        self,
        lat: float,
        lon: float,
        time: str,
        day: str = "wednesday",
        *,
        heading: str | None = None,
        standing: float = 0,
    ) -> int:
        """The state at a point, a local time "HH:MM" and a day of the week.

        `heading` is the way that the taxi last moved, such as "north-east", or "none" if it has not moved
        since its search began. `standing` is the seconds that it has spent in its cell since then.
        Without a heading, the state stands for all taxis at that place and time.
        """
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
        plain = self.space.at(day_class(WEEKDAYS.index(day.lower()), self.day_classes), slot, cell)
        if not standing >= 0:
            raise InputError(f"The time spent standing must be 0 seconds or more, not {standing}.")
        if heading is None:
            if standing:
                raise InputError('A time spent standing needs a heading, if only "none".')
            return plain
        return self.space.arriving(plain, _heading_number(heading), standing_bin(standing))

    def state_at(
        self,
        place: str,
        time: str,
        day: str = "wednesday",
        *,
        heading: str | None = None,
        standing: float = 0,
    ) -> int:
        """The state at one of the city's named places."""
        for name, lat, lon in self.places:
            if name == place:
                return self.state(lat, lon, time, day, heading=heading, standing=standing)
        raise InputError(f"There is no place called {place!r}. See `city.places`.")

    def days_of(self, day_class: int) -> str:
        """A class of day in words, such as "weekends" or "Mondays"."""
        names = ["weekdays", "weekends"] if self.day_classes == 2 else [f"{day.title()}s" for day in WEEKDAYS]
        return names[day_class]

    def clock(self, state: int) -> str:
        minutes = self.space.slot(state) * SLOT_SECONDS // 60
        return f"{minutes // 60:02}:{minutes % 60:02}"

    def sample_states(self, count: int, seed: int = 0, split: str = "test") -> np.ndarray:
        """Distinct states, drawn in proportion to the decisions taken in them."""
        states, counts = getattr(self, split)
        order = np.argsort(np.random.default_rng(seed).exponential(size=len(states)) / counts.sum(1))
        return states[order[:count]]

    def fingerprint(self) -> str:
        """Changes with the decisions, maps and places that a strategy is learned from."""
        arrays, header = self._learned_from()
        if self.taxis_per_street:  # strategies of format 1 know their city by its picture too
            del arrays["streets"]
        return storage.fingerprint(arrays, header | {"summary": None})

    def save(self, folder: Path | str) -> None:
        arrays, header = self._learned_from()
        more = {name: getattr(self, name) for name in _MORE_ARRAYS}
        arrays |= {name: narrowest(array) for name, array in more.items() if array is not None}
        arrays |= {f"searches/{name}": narrowest(array) for name, array in (self.searches or {}).items()}
        if self.folds is not None:
            arrays["folds/states"], arrays["folds/counts"] = self.folds.keys, narrowest(self.folds.counts)
        header |= {"summary": self.summary, "taxis_per_street": self.taxis_per_street}
        storage.save(Path(folder) / CITY_FILE, "prepared city", pack(arrays), header)

    def _learned_from(self) -> tuple[storage.Arrays, storage.Header]:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        tables = {split: getattr(self, split) for split in SPLITS}
        tables |= {f"with_heading/{split}": table for split, table in (self.with_heading or {}).items()}
        for name, table in tables.items():
            arrays[f"{name}/states"], arrays[f"{name}/counts"] = table
        header = {name: getattr(self, name) for name in ("step", "day_classes", "places")}
        if self.layers:
            arrays |= {f"layer/{number}": layer.values for number, layer in enumerate(self.layers)}
            header["layers"] = [layer.name for layer in self.layers]
        return {name: narrowest(array) for name, array in arrays.items()}, header | {
            "grid": asdict(self.grid)
        }


def load_city(folder: Path | str | None = None) -> City:
    """Open a folder that `xgail prepare` wrote, or the shipped San Francisco."""
    arrays, header = storage.load(city_folder(folder) / CITY_FILE, "prepared city")
    arrays = unpack(arrays)

    def table(name: str) -> ActionCounts:
        return ActionCounts(**storage.under(name, arrays))

    header |= {split: table(split) for split in SPLITS}
    if storage.under("with_heading", arrays):
        header["with_heading"] = {split: table(f"with_heading/{split}") for split in SPLITS}
    if storage.under("folds", arrays):
        header["folds"] = Tally(*table("folds"))
    header["searches"] = storage.under("searches", arrays) or None
    header["layers"] = tuple(
        Layer(name, arrays[f"layer/{number}"]) for number, name in enumerate(header.get("layers", ()))
    )
    header |= {"grid": Grid(**header["grid"]), "places": tuple(Place(*place) for place in header["places"])}
    header.update({name: array for name, array in arrays.items() if "/" not in name})
    return City(**header)


def city_folder(folder: Path | str | None = None) -> Path:
    return data_dir() / "taxi" if folder is None else Path(folder)


def day_class(weekday: int, day_classes: int) -> int:
    """Monday is 0. Two classes part weekdays from weekends; seven keep every day apart."""
    return weekday if day_classes == len(WEEKDAYS) else int(weekday >= 5)


def _heading_number(heading: str) -> int:
    """Spelt "north-east", "North East" or "northeast"."""
    names = [name.replace("-", "") for name in HEADING_NAMES]
    spelt = re.sub(r"[-_ ]", "", str(heading).lower())
    if spelt not in names:
        raise InputError(f"The heading must be one of {', '.join(HEADING_NAMES)}, not {heading!r}.")
    return names.index(spelt)
