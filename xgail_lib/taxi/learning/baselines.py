"""Count tables: what a policy net has to beat. They count training days and are tuned on validation days."""

from itertools import product

import numpy as np

from xgail_lib.taxi.learning.evaluation import Predictor, nll
from xgail_lib.taxi.learning.observations import time_kernel
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, SLOTS

PRIORS = (3, 10, 30, 100, 300, 1000)  # imagined decisions that follow the coarser table
WIDTHS = (2, 4, 8, 16, 32)  # slots
POOLING = (0, 0.1, 0.3, 1)  # weight of a decision from another day class


def action_frequencies(city: City) -> Predictor:
    """The same probabilities everywhere."""
    overall = _shrunk(city.train.counts.sum(0), np.full(len(ACTIONS), 1 / len(ACTIONS)), len(ACTIONS))
    return lambda states: np.tile(overall, (len(states), 1))


def cell_table(city: City) -> Predictor:
    """Frequencies in each cell, drawn toward the overall ones."""
    cell_of, counts = city.space.cell, city.by_cell()
    overall = action_frequencies(city)(np.arange(len(counts)))
    tables = (_shrunk(counts, overall, prior) for prior in PRIORS)
    best = min(tables, key=lambda table: nll(table[cell_of(city.validation.states)], city.validation.counts))
    return lambda states: best[cell_of(states)]


def cell_time_table(city: City) -> Predictor:
    """Frequencies in each cell at nearby times of day, drawn toward the cell's own."""
    (states, counts), by_cell = city.validation, cell_table(city)
    table = np.zeros((city.space.size, len(ACTIONS)), np.float32)
    table[city.train.states] = city.train.counts

    def smoothed(width: float) -> tuple[np.ndarray, np.ndarray]:
        """Counts near each state's time: on its own class of day, and on the others."""
        own = time_kernel(np.arange(SLOTS), width).astype(np.float32) @ table.reshape(
            city.day_classes, SLOTS, -1
        )
        return own.reshape(table.shape), (own.sum(0) - own).reshape(table.shape)

    scores, coarse = {}, by_cell(states).astype(np.float32)
    for width in WIDTHS:
        own, others = (part[states] for part in smoothed(width))
        for pooling, prior in product(POOLING, PRIORS):
            scores[width, pooling, prior] = nll(_shrunk(own + pooling * others, coarse, prior), counts)
    width, pooling, prior = min(scores, key=scores.__getitem__)
    own, others = smoothed(width)
    return lambda states: _shrunk(own[states] + pooling * others[states], by_cell(states), prior)


BASELINES = {
    "action frequencies": action_frequencies,
    "table by cell": cell_table,
    "table by cell and time": cell_time_table,
}


def _shrunk(counts: np.ndarray, coarser: np.ndarray, prior: float) -> np.ndarray:
    return (counts + prior * coarser) / (counts.sum(-1, keepdims=True) + prior)
