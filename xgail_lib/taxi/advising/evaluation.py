"""What a policy would save, estimated from real searches that did not follow it.

By the performance difference lemma (Kakade and Langford, 2002), a policy saves

    sum over (c, h) of   moves(c, h) * [ G(c, h) - sum_a policy(a | c, h) * G(c, h, a) ]

minutes, where `moves` is how often it leaves cell c having come with heading h, and G is the time that real
taxis went on seeking after such a move. Only `moves` comes from a model. The estimate holds if the drivers
who turned one way are otherwise like those who turned another.
"""

import numpy as np
from scipy.special import stdtrit

from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.advising.counts import ANY_HEADING, SearchCounts, total
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.searches import FARE, rows_where

# One real move may stand for at most this many of the policy's. Clipping weights so gives up some credit for
# a narrower interval. On San Francisco's validation days, 100 and 200 gave the highest lower end.
MOST_WEIGHT = 100


class RealSearches:
    """The held-out searches of one period.

    A search that was broken off is censored. Its minutes count, and it is charged those of one more
    average search, so that its fare is still paid for. With `completed_only`, such searches are left out.
    """

    def __init__(self, counts: SearchCounts, period: int, completed_only: bool = False) -> None:
        visits = counts.visits(period)
        self.fares = visits.exits[:, ANY_HEADING, FARE].sum()
        self.minutes_per_fare = visits.minutes[:, ANY_HEADING].sum() / max(self.fares, 1)

        rows = counts.exits(period)
        rows = rows_where(rows, (rows["exit"] < DIRECTIONS) & ~(completed_only & (rows["broken"] > 0)))
        rows["day"] = np.searchsorted(counts.days, rows["day"])
        self._left, rows["left"] = np.unique(
            rows["cell"] * (ANY_HEADING + 1) + rows["heading"], return_inverse=True
        )
        minutes = (
            rows["steps"] * counts.city.step / 60 + self.minutes_per_fare * rows["visits"] * rows["broken"]
        )
        axes = {"day": len(counts.days), "exit": DIRECTIONS, "left": len(self._left)}
        moves, minutes = (
            _leaving_out_each_day(total(rows, axes, sums)) for sums in (rows["visits"], minutes)
        )
        after_any = minutes.sum(1, keepdims=True) / np.maximum(moves.sum(1, keepdims=True), 1)
        self._sooner = after_any - minutes / np.maximum(moves, 1)
        self._most_credited = MOST_WEIGHT * moves

    def minutes_saved(self, moves: np.ndarray) -> np.ndarray:
        """What making `moves` (cells, 10, 8) saves: by all days' searches, and then without each day's.

        A move that no held-out taxi made gets no credit.
        """
        credited = np.minimum(moves.reshape(-1, DIRECTIONS)[self._left].T, self._most_credited)
        return np.sum(credited * self._sooner, (1, 2))


def jackknife(estimates: np.ndarray) -> Interval:
    """A 95% interval from an estimate, followed by the same estimate with each cluster left out in turn."""
    whole, without = estimates[0], estimates[1:]
    margin = stdtrit(len(without) - 1, 0.975) * np.sqrt((len(without) - 1) * without.var())
    return Interval(float(whole), float(whole - margin), float(whole + margin))


def _leaving_out_each_day(by_day: np.ndarray) -> np.ndarray:
    all_days = by_day.sum(0, keepdims=True)
    return np.concatenate([all_days, all_days - by_day])
