"""A city's advice for every period: learned on training days, and scored on days that it never saw."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.advising.counts import ANY_HEADING, SearchCounts, periods
from xgail_lib.taxi.advising.evaluation import RealSearches, jackknife
from xgail_lib.taxi.advising.model import SearchModel, fit_model
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.searches import FARE

# Chosen on San Francisco's validation days. A move may be advised if, of the taxis that came into its cell
# the same way, this share made it at that hour, and this many over the training days.
LEAST_SHARE, LEAST_MOVES = 0.05, 10
SCORING_PRIOR = 3.0  # a model that only scores picks no winners, so it needs little shrinking
ENOUGH_DAYS, FEWEST_DAYS = 5, 3
FEWEST_FARES = 200
LEAST_ADVISED = 0.02  # of visits; below this there is no advice to test
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Plan:
    """The advice for one period."""

    period: int
    model: SearchModel
    allowed: np.ndarray  # (cells, 10, 8): the moves that the data supports
    directions: np.ndarray  # (cells, 10): the best of them, or `NO_ADVICE`

    @property
    def policy(self) -> np.ndarray:
        return self.model.following(self.directions)

    @cached_property
    def promised(self) -> np.ndarray:
        """(cells, 10): the minutes that the advice saves in the model that it was learned in."""
        return self.model.usual_minutes - self.model.minutes(self.policy)


@dataclass(frozen=True)
class Saving:
    """Shares of the time spent seeking that one taxi would save, by the data and by the model."""

    share: Interval | None  # by real held-out searches, with an interval over days: the figure to quote
    promised: float  # in the model of the training days
    borne_out: Interval | None  # the minutes that real searches show, over those that it promises, if any
    usual_minutes: float  # of seeking for each fare, on the held-out days
    days: int  # of the calendar, that were held out
    why_not: str  # why there is no `share`, or ""

    @property
    def is_shown(self) -> bool:
        return self.share is not None and self.share.low > 0

    @property
    def text(self) -> str:
        if self.share is None:
            return f"The saving cannot be measured: {self.why_not}."
        mean, low, high = self.share
        measured = f"{mean:z.0%} of its seeking time (95% interval {low:z.0%} to {high:z.0%})"
        source = f"the real searches of {self.days} days that the advice never saw"
        if self.is_shown:
            return (
                f"Over the whole city and week, one taxi that followed the advice would save {measured}, "
                f"judged by {source}. If many follow it, they compete, and may all do worse."
            )
        return (
            f"No saving shows in {source}. Over the whole city and week, they put what one taxi would save "
            f"at {measured}."
        )


class Adviser:
    """Works out each period's advice when it is first asked for, and keeps it.

    `tested_on` names the held-out splits. By default they are the test days, and the validation days too
    if there are fewer than five test days.
    """

    def __init__(self, city: City, tested_on: tuple[str, ...] | None = None) -> None:
        enough = len(city.summary.get("days", {}).get("test", ())) >= ENOUGH_DAYS
        self.city, self.train = city, SearchCounts(city, "train")
        self.held_out = SearchCounts(city, *(tested_on or (("test",) if enough else ("validation", "test"))))
        self._plans: dict[int, Plan] = {}
        self._scoring: dict[int, SearchModel] = {}

    def plan(self, period: int) -> Plan:
        if period not in self._plans:
            model = fit_model(self.train, period)
            allowed = (model.fleet >= LEAST_SHARE) & (self.train.week.exits[..., :DIRECTIONS] >= LEAST_MOVES)
            self._plans[period] = Plan(period, model, allowed, model.best_directions(allowed))
        return self._plans[period]

    def held_out_model(self, period: int) -> SearchModel:
        if period not in self._scoring:
            self._scoring[period] = fit_model(self.held_out, period, SCORING_PRIOR)
        return self._scoring[period]

    @cached_property
    def saving(self) -> Saving:
        return self.score(lambda plan: plan.policy)

    def score(self, policy_for: Callable[[Plan], np.ndarray], completed_only: bool = False) -> Saving:
        """What any policy saves, given as a function from a period's plan to (cells, 10, 8) chances."""
        sums: defaultdict[str, Any] = defaultdict(lambda: TINY)
        for period in self._periods_searched:
            plan, starts = self.plan(period), self.held_out.starts(period)
            policy, model = policy_for(plan), plan.model
            visits = model.expected_visits(policy, starts)
            sums["usual"] += np.sum(starts * model.usual_minutes)
            sums["with policy"] += np.sum(visits * model.dwell)
            sums["visits"] += visits.sum()
            sums["advised"] += visits[plan.allowed.any(-1)].sum()
            if self.city.searches is not None:
                real = RealSearches(self.held_out, period, completed_only)
                sums["saved"] += real.minutes_saved((visits * (1 - model.fare))[..., None] * policy)
                sums["real"] += starts.sum() * real.minutes_per_fare
        held_out = self.held_out.week
        fares = held_out.exits[:, ANY_HEADING, FARE].sum()
        why_not = self._why_not(fares, sums["advised"] / sums["visits"])
        promised = sums["usual"] - sums["with policy"]
        return Saving(
            share=None if why_not else jackknife(sums["saved"] / sums["real"]),
            promised=float(promised / sums["usual"]),
            borne_out=None if why_not or promised < 1 else jackknife(sums["saved"] / promised),
            usual_minutes=float(held_out.minutes[:, ANY_HEADING].sum() / max(fares, 1)),
            days=sum(len(self.city.summary.get("days", {}).get(split, ())) for split in self.held_out.splits),
            why_not=why_not,
        )

    def saved_in_model(self, policy_for: Callable[[Plan], np.ndarray]) -> float:
        """The share of seeking time that a policy saves in a model of the held-out days alone."""
        minutes, usual = TINY, TINY
        for period in self._periods_searched:
            model, starts = self.held_out_model(period), self.held_out.starts(period)
            minutes += np.sum(starts * model.minutes(policy_for(self.plan(period))))
            usual += np.sum(starts * model.usual_minutes)
        return float(1 - minutes / usual)

    @property
    def _periods_searched(self) -> list[int]:
        return [period for period in periods(self.city) if self.held_out.starts(period).any()]

    def _why_not(self, fares: float, advised: float) -> str:
        if self.city.searches is None:
            return (
                "this city was prepared before real searches were counted. Prepare it again from its traces"
            )
        if self.city.summary.get("dealt_by") != "day" or len(self.held_out.days) < FEWEST_DAYS:
            return (
                f"that takes {FEWEST_DAYS} days that the advice never saw, so at least 7 full days of traces"
            )
        if fares < FEWEST_FARES:
            return f"the held-out days have only {fares:,.0f} fares, and it takes {FEWEST_FARES}"
        if advised < LEAST_ADVISED:
            return (
                "almost no cell saw enough searches to give advice in. Add taxis or days, or use larger cells"
            )
        return ""


@lru_cache(maxsize=2)
def adviser_for(city: City) -> Adviser:
    return Adviser(city)


def measure_saving(city: City) -> Saving:
    """The share of its seeking time that one taxi would save by following the advice all week."""
    return adviser_for(city).saving
