"""Two decisions of a city that chapters and explorers use as examples."""

from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import DIRECTIONS

EXAMPLE_TIME = "18:50"  # the time of the paper's own example


class Example(NamedTuple):
    place: str
    state: int
    action: int


def examples(city: City) -> tuple[Example, Example]:
    """The named place with the most moves on training days, and the next that is over six cells from it.

    Each is taken on a weekday at 18:50, with the direction that drivers took most often there.
    """
    by_cell = city.by_cell()
    ranked = []
    for place in city.places:
        state = city.state_at(place.name, EXAMPLE_TIME)
        moves = by_cell[city.space.cell(state), :DIRECTIONS]
        ranked.append((moves.sum(), Example(place.name, state, int(moves.argmax()))))
    first, *others = (example for _, example in sorted(ranked, reverse=True))

    def cells_apart(other: Example) -> int:
        return np.ptp(
            np.divmod(city.space.cell(np.array([first.state, other.state])), city.grid.columns), 1
        ).max()

    return first, next(other for other in others if cells_apart(other) > 6)
