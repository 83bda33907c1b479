"""A city's busiest places, each with its sentence and maps."""

from dataclasses import dataclass

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.taxi.explaining.maps import ideal_traffic
from xgail_lib.taxi.explaining.sentences import Sentence, describe
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import DIRECTIONS

ATLAS_PLACES, ATLAS_SPACING = 6, 3  # cells apart


@dataclass(frozen=True)
class Spot:
    """A busy place at its busiest time, with its sentence and SpatialAM's observation for that direction."""

    state: int
    share: float  # of all moves
    sentence: Sentence
    ideal: np.ndarray


def busiest_states(city: City, count: int = ATLAS_PLACES) -> list[tuple[int, float]]:
    """The cells with most moves that lie apart, each at its busiest moment, with its share of all moves."""
    states, counts = city.train
    moves = counts[:, :DIRECTIONS].sum(1)
    moment, cell = city.space.moment(states), city.space.cell(states)
    by_cell = np.bincount(cell, moves, city.grid.cells)
    row, column = np.divmod(np.arange(city.grid.cells), city.grid.columns)
    free = by_cell.copy()
    chosen: list[tuple[int, float]] = []
    while len(chosen) < count and free.any():
        best = int(free.argmax())
        by_moment = np.bincount(moment[cell == best], moves[cell == best], moment.max() + 13)
        busiest = int((np.convolve(by_moment, np.ones(13), "same") * (by_moment > 0)).argmax())  # by the hour
        chosen.append((city.space.pack(busiest, best), by_cell[best] / by_cell.sum()))
        free[np.maximum(abs(row - row[best]), abs(column - column[best])) < ATLAS_SPACING] = 0
    return chosen


def commonest_arrival(city: City, state: int) -> int:
    """The state with the heading that most taxis have on driving into its cell, if the city has headings."""
    if city.with_heading is None:
        return state
    space, headed = city.space, city.with_heading["train"]
    states, counts = headed.where(space.cell(headed.states) == space.cell(state))
    moves = counts[:, :DIRECTIONS].sum(1) * (space.standing(states) == 0)
    by_heading = np.bincount(space.heading(states), moves, DIRECTIONS)[:DIRECTIONS]
    return space.arriving(state, int(by_heading.argmax())) if by_heading.any() else state


def make_atlas(policy: Model, observe: Observer, count: int = ATLAS_PLACES) -> list[Spot]:
    states, shares = zip(*busiest_states(observe.city, count), strict=True)
    states = tuple(commonest_arrival(observe.city, state) for state in states)
    sentences = [describe(policy, observe, state) for state in states]
    directions = np.array([sentence.direction for sentence in sentences])
    ideals = ideal_traffic(lambda seen: given_a_move(policy(seen)), observe, np.array(states), directions)
    return [Spot(*parts) for parts in zip(states, shares, sentences, ideals.observation, strict=True)]
