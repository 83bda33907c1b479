"""A city's sums over searches, laid out as the arrays that a model of one period of the week needs."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from xgail_lib.taxi.world.city import SPLITS, City
from xgail_lib.taxi.world.grid import DIRECTIONS, PICKUP, STAY
from xgail_lib.taxi.world.searches import (
    EXITS,
    FARE,
    HOURS_PER_PERIOD,
    PERIODS_PER_DAY,
    SLOTS_PER_HOUR,
    Columns,
    read_table,
    rows_where,
    split_of_day,
)
from xgail_lib.taxi.world.states import HEADINGS, NO_HEADING

ANY_HEADING = HEADINGS  # an extra row after the nine headings, for all of them together
IMAGINED_MOVES = 0.1  # to the next cell, so that every direction leads somewhere


class Visits(NamedTuple):
    """Sums over the visits to each cell, with each heading and with `ANY_HEADING`."""

    exits: np.ndarray  # (cells, 10, EXITS)
    minutes: np.ndarray  # (cells, 10)


class SearchCounts:
    """The searches of some splits. A city of format 1 has no headings, so each gets the sums of all."""

    def __init__(self, city: City, *splits: str) -> None:
        self.city, self.splits = city, splits

    def starts(self, period: int) -> np.ndarray:
        """(cells, 10): the searches that began in a period. Format 1 knows only those of training days."""
        starts = np.zeros((self.city.grid.cells, HEADINGS + 1))
        starts[:, NO_HEADING] = self._starts[period]
        return starts

    def exits(self, period: int) -> Columns:
        """A period's rows of the table "exits"."""
        return _in_period(self._exits, period)

    def visits(self, period: int | None = None) -> Visits:
        """The visits of one period, or of the whole week."""
        exits, stays = (
            rows if period is None else _in_period(rows, period) for rows in (self._exits, self._stays)
        )
        shape = {"cell": self.city.grid.cells, "heading": HEADINGS + 1}
        found = Visits(
            total(exits, shape | {"exit": EXITS}, exits["visits"]),
            total(stays, shape, stays["steps"]) * self.city.step / 60,
        )
        for sums in found:
            headings = ANY_HEADING if self.city.searches is not None else slice(None)
            sums[:, headings] = sums.sum(1, keepdims=self.city.searches is None)
        return found

    @cached_property
    def week(self) -> Visits:
        return self.visits()

    @cached_property
    def landing(self) -> sparse.csr_array:
        """The chance that a move ends in each cell, from (cell, direction) to (next cell, direction)."""
        grid = self.city.grid
        if self.city.searches is None:
            moves = self.city.moves[self.city.moves[:, 1] < DIRECTIONS]
            rows = dict(zip(("cell", "exit", "next_cell", "visits"), moves.T, strict=True))
        else:
            rows = self._of_splits("landings")
        neighbours, own = grid.neighbours()[:, :DIRECTIONS], np.arange(grid.cells)[:, None]
        imagined = np.where((neighbours >= 0) & self.city.reachable.flat[neighbours], neighbours, own)
        move = np.concatenate([rows["cell"] * DIRECTIONS + rows["exit"], np.arange(imagined.size)])
        end = np.concatenate([rows["next_cell"], imagined.ravel()]) * DIRECTIONS + move % DIRECTIONS
        count = np.concatenate([rows["visits"], np.full(imagined.size, IMAGINED_MOVES)])
        chance = count / np.bincount(move, count)[move]
        return sparse.csr_array((chance, (move, end)), shape=(imagined.size, imagined.size))

    @cached_property
    def days(self) -> np.ndarray:
        """The days that are counted apart, numbered as in `world.searches`."""
        return np.flatnonzero(np.bincount(self._exits.get("day", np.zeros(0, int))))

    @cached_property
    def _starts(self) -> np.ndarray:
        if self.city.searches is None:
            state, count = self.city.starts.T
            rows = {
                "period": period_of(self.city, state),
                "cell": self.city.space.cell(state),
                "visits": count,
            }
        else:
            rows = rows_where(self._stays, self._stays["heading"] == NO_HEADING)
        return total(rows, {"period": len(periods(self.city)), "cell": self.city.grid.cells}, rows["visits"])

    @cached_property
    def _exits(self) -> Columns:
        """The rows of the table "exits", or what the decisions of a format 1 city can tell of them."""
        if self.city.searches is not None:
            return self._of_splits("exits")
        rows = rows_where(self._decisions, self._decisions["action"] != STAY)
        return rows | {"exit": np.where(rows["action"] == PICKUP, FARE, rows["action"])}

    @cached_property
    def _stays(self) -> Columns:
        if self.city.searches is None:
            return self._decisions
        rows = self._of_splits("stays")
        order = np.argsort(rows["period"], kind="stable")
        return {name: column[order] for name, column in rows.items()}

    @cached_property
    def _decisions(self) -> Columns:
        tables = [getattr(self.city, split) for split in self.splits]
        states, counts = (np.concatenate(parts) for parts in zip(*tables, strict=True))
        order = np.argsort(states, kind="stable")
        states, counts = states[order], counts[order]
        row, action = np.nonzero(counts)
        place = {"period": period_of(self.city, states[row]), "cell": self.city.space.cell(states[row])}
        taken = counts[row, action]
        return place | {"heading": np.zeros_like(row), "action": action, "visits": taken, "steps": taken}

    def _of_splits(self, table: str) -> Columns:
        rows = _decoded(self.city, table)
        split = rows["split"] if "split" in rows else split_of_day(rows["day"])
        return rows_where(rows, np.isin(SPLITS, self.splits)[split])


_decoded = lru_cache(maxsize=3)(read_table)  # training and held-out counts read the same three tables


def _in_period(rows: Columns, period: int) -> Columns:
    """`rows` must be in order of period."""
    start, end = np.searchsorted(rows["period"], [period, period + 1])
    return {name: column[start:end] for name, column in rows.items()}


def total(rows: Columns, axes: dict[str, int], values: np.ndarray) -> np.ndarray:
    """The sum of `values` for each combination of the named columns, as an array with one axis for each."""
    shape = tuple(axes.values())
    index = np.ravel_multi_index([rows[axis] for axis in axes], shape)
    return np.bincount(index, values, np.prod(shape)).astype(float).reshape(shape)


def period_of(city: City, state: np.ndarray | int) -> np.ndarray:
    """Day class * 6 + the four hours of the day that a state lies in."""
    return city.space.moment(state) // (SLOTS_PER_HOUR * HOURS_PER_PERIOD)


def middle_of(city: City, period: int, cell: int) -> int:
    """The state that stands for a cell in a period."""
    return city.space.pack(int((period + 0.5) * HOURS_PER_PERIOD * SLOTS_PER_HOUR), cell)


def periods(city: City) -> range:
    return range(city.day_classes * PERIODS_PER_DAY)
