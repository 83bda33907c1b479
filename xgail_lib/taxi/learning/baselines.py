"""Count tables: what a policy net has to beat. They count training days and are tuned on validation days.

Each table is drawn toward a coarser one, which it falls back on where it has seen little.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import sparse

from xgail_lib.taxi.learning.decisions import decisions_of, has_headings, thinned
from xgail_lib.taxi.learning.evaluation import Predictor, nll
from xgail_lib.taxi.learning.observations import time_kernel
from xgail_lib.taxi.world.city import ActionCounts, City
from xgail_lib.taxi.world.grid import ACTIONS

PRIORS = (3, 10, 30, 100, 300, 1000)  # imagined decisions that follow the coarser table
WIDTHS = (2, 4, 8, 16, 32)  # slots
POOLING = (0, 0.1, 0.3, 1)  # weight of a decision from another day class
TUNING_STATES = 20_000
GROUPS_AT_ONCE = 256  # their counts at every time of the week fit a processor's cache

# From states to the numbers of the table's rows that they fall in.
Grouping = Callable[[np.ndarray], np.ndarray]


def action_frequencies(city: City) -> Predictor:
    """The same probabilities everywhere."""
    overall = _shrunk(city.train.counts.sum(0), np.full(len(ACTIONS), 1 / len(ACTIONS)), len(ACTIONS))
    return lambda states: np.tile(overall, (len(states), 1))


def cell_table(city: City) -> Predictor:
    """Frequencies in each cell."""
    return count_table(city.train, city.validation, city.space.cell, action_frequencies(city))


def cell_time_table(city: City) -> Predictor:
    """Frequencies in each cell at nearby times of day."""
    return _time_table(city, city.train, city.validation, city.space.cell, cell_table(city))


def heading_tables(city: City, train: ActionCounts | None = None) -> dict[str, Predictor]:
    """Frequencies by cell and heading; then also by time spent standing; then also by time of day.

    They count `train`, by default all the training decisions.
    """
    space, splits = city.space, (train or decisions_of(city, "train"), decisions_of(city, "validation"))

    def cell_and_heading(states: np.ndarray) -> np.ndarray:
        return (space.heading(states) + 1) * space.cells + space.cell(states)

    def cell_and_arrival(states: np.ndarray) -> np.ndarray:
        return space.arrival(states) * space.cells + space.cell(states)

    by_cell = count_table(*splits, space.cell, action_frequencies(city))
    by_heading = count_table(*splits, cell_and_heading, by_cell)
    by_standing = count_table(*splits, cell_and_arrival, by_heading)
    return {
        "table by cell and heading": by_heading,
        "table by cell, heading and standing": by_standing,
        "table by cell, heading, standing and time": _time_table(
            city, *splits, cell_and_arrival, by_standing
        ),
    }


BASELINES = {
    "action frequencies": action_frequencies,
    "table by cell": cell_table,
    "table by cell and time": cell_time_table,
}


def table_predictions(city: City, split: str = "test") -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each table that the city has counts for: its probabilities (n, 10) on a split, and what was done."""
    plain, headed = getattr(city, split), decisions_of(city, split)
    found = {name: (make(city)(plain.states), plain.counts) for name, make in BASELINES.items()}
    if has_headings(city):
        found |= {name: (table(headed.states), headed.counts) for name, table in heading_tables(city).items()}
    return found


def count_table(
    train: ActionCounts, validation: ActionCounts, group: Grouping, coarser: Predictor
) -> Predictor:
    """Frequencies in each `group` of states, drawn toward `coarser` as far as suits the validation days."""
    groups = group(train.states)
    unseen = groups.max(initial=0) + 1  # an empty row
    table = np.stack([np.bincount(groups, taken, unseen + 1) for taken in train.counts.T], 1).astype(
        np.float32
    )

    def counted(states: np.ndarray) -> np.ndarray:
        return table[np.minimum(group(states), unseen)]

    states, counts = thinned(validation, TUNING_STATES)
    seen, coarse = counted(states), coarser(states)
    prior = min(PRIORS, key=lambda prior: nll(_shrunk(seen, coarse, prior), counts))
    return lambda states: _shrunk(counted(states), coarser(states), prior)


def _time_table(
    city: City, train: ActionCounts, validation: ActionCounts, group: Grouping, coarser: Predictor
) -> Predictor:
    space, groups = city.space, group(train.states)
    slots, slot_number = np.unique(space.slot(train.states), return_inverse=True)
    row, action = np.nonzero(train.counts)
    shape, unseen = (city.day_classes, len(slots), len(ACTIONS)), groups.max(initial=0) + 1
    column = np.ravel_multi_index((space.day(train.states)[row], slot_number[row], action), shape)
    entries = train.counts[row, action].astype(np.float32)
    table = sparse.csr_array((entries, (groups[row], column)), (unseen + 1, np.prod(shape)))

    def nearby(states: np.ndarray, widths: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """(n, widths, 10): counts near each state's time, on its own class of day and on the others."""
        asked, when = np.unique(space.slot(states), return_inverse=True)
        kernels = np.concatenate([time_kernel(slots, width)[asked] for width in widths]).astype(np.float32)
        wanted, which = np.unique(np.minimum(group(states), unseen), return_inverse=True)
        found = np.empty((len(states), city.day_classes, len(widths), len(ACTIONS)), np.float32)
        for start in range(0, len(wanted), GROUPS_AT_ONCE):
            some = table[wanted[start : start + GROUPS_AT_ONCE]].toarray().reshape(-1, *shape)
            smooth = (kernels @ some).reshape(*some.shape[:2], len(widths), len(asked), len(ACTIONS))
            here = np.flatnonzero((which >= start) & (which < start + GROUPS_AT_ONCE))
            found[here] = smooth[which[here] - start, :, :, when[here]]
        own = found[np.arange(len(states)), space.day(states)]
        return own, found.sum(1) - own

    states, counts = thinned(validation, TUNING_STATES)
    (own, others), coarse, scores = nearby(states, WIDTHS), coarser(states), {}
    for (index, width), pooling, prior in product(enumerate(WIDTHS), POOLING, PRIORS):
        guess = _shrunk(own[:, index] + pooling * others[:, index], coarse, prior)
        scores[width, pooling, prior] = nll(guess, counts)
    width, pooling, prior = min(scores, key=scores.__getitem__)

    def predictor(states: np.ndarray) -> np.ndarray:
        own, others = nearby(states, (width,))
        return _shrunk(own[:, 0] + pooling * others[:, 0], coarser(states), prior)

    return predictor


def _shrunk(counts: np.ndarray, coarser: np.ndarray, prior: float) -> np.ndarray:
    return (counts + prior * coarser) / (counts.sum(-1, keepdims=True) + prior)
