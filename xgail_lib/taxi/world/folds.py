"""Moves counted by groups of days and groups of cabs, so that an interval can cover both."""

from math import prod
from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.states import HEADINGS, SLOTS_PER_PERIOD, StateSpace
from xgail_lib.taxi.world.tally import Tally

DAY_FOLDS = CAB_FOLDS = 10
FEWEST_TAXIS = 5  # anything that sets some taxis apart from the rest pools at least this many


class FoldedMoves(NamedTuple):
    """Columns of equal length: `count` taxis left `cell` in `direction`, having come with `heading`."""

    half_hour: np.ndarray  # day class * 48 + the half hour of the day
    cell: np.ndarray
    heading: np.ndarray
    direction: np.ndarray
    day_fold: np.ndarray
    cab_fold: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # hides tuple.count, which nobody needs here


def pack_moves(
    space: StateSpace, state: np.ndarray, direction: np.ndarray, day_fold: np.ndarray, cab_fold: np.ndarray
) -> np.ndarray:
    """One key for each move from a state that has a heading."""
    columns = (space.cell(state), space.heading(state), direction, space.half_hour(state), day_fold, cab_fold)
    return np.ravel_multi_index(columns, _shape(space))


def unpack_moves(space: StateSpace, moves: Tally) -> FoldedMoves:
    cell, heading, direction, half_hour, day_fold, cab_fold = np.unravel_index(moves.keys, _shape(space))
    return FoldedMoves(half_hour, cell, heading, direction, day_fold, cab_fold, moves.counts)


def cell_of_moves(space: StateSpace, moves: Tally) -> np.ndarray:
    return moves.keys // prod(_shape(space)[1:])


def pool_cab_folds(moves: Tally, taxis: np.ndarray) -> Tally:
    """Join the two smallest folds until each holds `FEWEST_TAXIS`, given the `taxis` in each."""
    folds = [(int(size), [fold]) for fold, size in enumerate(taxis)]
    while len(folds) > 1 and min(folds)[0] < FEWEST_TAXIS:
        (size, members), (other_size, others), *rest = sorted(folds)
        folds = [(size + other_size, members + others), *rest]
    if len(folds) == CAB_FOLDS:
        return moves
    pooled = np.zeros(CAB_FOLDS, np.int64)
    for number, (_, members) in enumerate(folds):
        pooled[members] = number
    fold = moves.keys % CAB_FOLDS
    return Tally.of(moves.keys - fold + pooled[fold], moves.counts)


def _shape(space: StateSpace) -> tuple[int, ...]:
    return space.cells, HEADINGS, DIRECTIONS, space.moments // SLOTS_PER_PERIOD, DAY_FOLDS, CAB_FOLDS
