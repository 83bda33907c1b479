"""A model of the search for a fare in one period of the week, and value iteration in it.

A taxi that enters cell c with heading h stays there `dwell[c, h]` minutes. With chance `fare[c, h]` it finds
a passenger. Otherwise it leaves in some direction a, and lands in a cell c' with heading a. So

    V(c, h) = dwell(c, h) + (1 - fare(c, h)) * sum_a policy(a | c, h) * Q(c, a),    Q(c, a) = E[V(c', a)]

are the expected minutes to a fare. A policy chooses directions only. How long a cell holds a taxi up is
left as the fleet found it, so no policy gets credit for skipping red lights or drivers' breaks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab

from xgail_lib.taxi.advising.counts import ANY_HEADING, SearchCounts
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.searches import BROKEN_OFF, FARE

PRIOR_VISITS = 60.0  # the weight of the coarser table toward which each finer one is shrunk
TOLERANCE, MOST_SWEEPS = 0.01, 1000  # minutes
NO_ADVICE = -1
_VAGUE = np.array([*[0.1] * DIRECTIONS, 0.01, 0.19, 1.0])  # the ten exits and the minutes, before any data


@dataclass(frozen=True, eq=False)
class SearchModel:
    """Arrays by cell and heading. The last of the ten headings stands for any, and only begins a search."""

    dwell: np.ndarray  # (cells, 10) minutes
    fare: np.ndarray  # (cells, 10)
    fleet: np.ndarray  # (cells, 10, 8): the fleet's own policy
    landing: sparse.csr_array  # see `SearchCounts.landing`

    def after_moving(self, values: np.ndarray) -> np.ndarray:
        """Q from V: (cells, 8) from (cells, 10)."""
        return (self.landing @ values[:, :DIRECTIONS].ravel()).reshape(-1, DIRECTIONS)

    @cached_property
    def usual_minutes(self) -> np.ndarray:
        """(cells, 10): V when driving as the fleet does."""
        return self.minutes(self.fleet)

    @cached_property
    def likeliest_landing(self) -> np.ndarray:
        """(cells, 8): the cell in which each move most often ends."""
        ends = self.landing.tocoo()
        order = np.lexsort((ends.data, ends.row))
        return ends.col[order[self.landing.indptr[1:] - 1]].reshape(-1, DIRECTIONS) // DIRECTIONS

    def minutes(self, policy: np.ndarray) -> np.ndarray:
        """(cells, 10): V for a `policy` of shape (cells, 10, 8)."""
        onward = (1 - self.fare)[..., None] * policy
        return _solve(lambda values: _mean_by(onward, self.after_moving(values)), self.dwell)

    def expected_visits(self, policy: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """(cells, 10): how often searches that begin as `starts` says visit each cell with each heading."""
        onward, arriving = (1 - self.fare)[..., None] * policy, self.landing.T

        def next_visits(visits: np.ndarray) -> np.ndarray:
            leaving, found = np.einsum("cha,ch->ca", onward, visits), np.zeros_like(visits)
            found[:, :DIRECTIONS] = (arriving @ leaving.ravel()).reshape(leaving.shape)
            return found

        return _solve(next_visits, starts).clip(min=0)

    def best_directions(self, allowed: np.ndarray) -> np.ndarray:
        """(cells, 10): value iteration over the `allowed` moves. Where there is none, `NO_ADVICE`."""
        cell, heading = np.nonzero(allowed.any(-1))
        barred = np.where(allowed[cell, heading], 0, np.inf).T.copy()  # directions first: a quicker minimum
        values = self.usual_minutes
        for _ in range(MOST_SWEEPS):
            after = self.after_moving(values)
            options = after.T.take(cell, 1) + barred
            chosen = _mean_by(self.fleet, after)
            chosen[cell, heading] = options.min(0)
            values, before = self.dwell + (1 - self.fare) * chosen, values
            if np.abs(values - before).max() < TOLERANCE:
                break
        directions = np.full(self.fare.shape, NO_ADVICE)
        directions[cell, heading] = options.argmin(0)
        return directions

    def following(self, directions: np.ndarray) -> np.ndarray:
        """The policy that takes `directions`, and drives as the fleet does where they are `NO_ADVICE`."""
        return np.where((directions == NO_ADVICE)[..., None], self.fleet, np.eye(DIRECTIONS)[directions])


def _solve(step: Callable[[np.ndarray], np.ndarray], constant: np.ndarray) -> np.ndarray:
    """The x for which x = constant + step(x), for a linear `step`: quicker than repeating that sum."""
    shape = constant.shape
    system = LinearOperator((constant.size,) * 2, lambda x: x - step(x.reshape(shape)).ravel(), dtype=float)
    # From a smooth first guess, since the method can break down on a constant with a single entry.
    guess = np.full(constant.size, constant.mean())
    return bicgstab(system, constant.ravel(), guess, rtol=1e-5)[0].reshape(shape)


def fit_model(counts: SearchCounts, period: int, prior: float = PRIOR_VISITS) -> SearchModel:
    """Estimate a period's model, borrowing from other periods and headings where visits are few.

    A visit in which the search was broken off is censored: its minutes count, and it adds no exit.
    Many such taxis were going home, and a driver who wants a fare would not follow them to the depot.
    So each of the fleet's moves is weighted by the chance that the search goes on to end in a fare.
    """
    week, now = np.dstack(counts.week), np.dstack(counts.visits(period))
    city = _shrink(week[:, ANY_HEADING].sum(0), _VAGUE, 1)
    city_now = _shrink(now[:, ANY_HEADING].sum(0), city, prior)
    cell = _shrink(week[:, ANY_HEADING:], city, 1)
    cell_now = _shrink(now[:, ANY_HEADING:], cell * city_now / city, prior)
    heading = _shrink(week, cell, prior)
    means = _shrink(now, heading * cell_now / cell, prior)
    means[:, ANY_HEADING:] = cell_now

    moves, fare, goes_on = means[..., :DIRECTIONS].copy(), means[..., FARE], 1 - means[..., BROKEN_OFF]
    model = SearchModel(means[..., -1] / goes_on, fare / goes_on, moves, counts.landing)
    finds_a_fare = _solve(lambda chance: _mean_by(moves, model.after_moving(chance)), fare)
    moves = moves * model.after_moving(finds_a_fare).clip(min=1e-3)[:, None]
    return replace(model, fleet=moves / moves.sum(-1, keepdims=True))


def _mean_by(policy: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(cells, 10): sum over a of policy[c, h, a] * after[c, a]."""
    return np.einsum("cha,ca->ch", policy, after)


def _shrink(sums: np.ndarray, prior: np.ndarray, weight: float) -> np.ndarray:
    """The share of each exit and the mean minutes, as if `weight` more visits had been like `prior`."""
    pooled = sums + weight * prior / prior[..., :-1].sum(-1, keepdims=True)
    return pooled / pooled[..., :-1].sum(-1, keepdims=True)
