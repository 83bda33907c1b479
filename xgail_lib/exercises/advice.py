"""Checks of the coding exercise in chapter 16."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xgail_lib.exercises.expecting import expect

__all__ = ["minutes_to_a_fare"]


def minutes_to_a_fare(answer: Callable[..., Any], rng: np.random.Generator) -> None:
    for _ in range(5):
        states = int(rng.integers(3, 9))
        fare, moves = rng.uniform(0.1, 0.4, states), rng.dirichlet(np.ones(states), states)
        # The minutes are drawn first, and the dwell that gives them follows, so nothing is solved here.
        minutes = rng.uniform(20, 22, states) + rng.uniform(0, 20)
        dwell = minutes - (1 - fare) * (moves @ minutes)
        expect(
            answer(dwell, fare, moves),
            minutes,
            "Row s of `moves` says where a taxi goes from s, and it goes on only if it found no fare in s. "
            "Solve the linear system, or repeat the sum until it stops changing.",
            tolerance=1e-3,
        )
