"""A simulated city in which advice can really be followed, so that estimates of its worth can be checked."""

from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.advising.adviser import Adviser
from xgail_lib.taxi.advising.counts import periods
from xgail_lib.taxi.advising.model import NO_ADVICE
from xgail_lib.taxi.world.city import day_class
from xgail_lib.taxi.world.searches import HOURS_PER_PERIOD, PERIODS_PER_DAY
from xgail_lib.taxi.world.simulate import SimulatedCity


class TrueMinutes(NamedTuple):
    followers: float  # NaN if nobody follows
    fleet: float


@dataclass(frozen=True)
class TrialCity(SimulatedCity):
    """The first `followers` taxis take `directions[period, cell, heading]` wherever there is advice.

    With `even_demand`, passengers are as likely in one cell as in any other. With `outages`, that share of
    each taxi's quarter hours is missing from its log, which breaks searches off.
    """

    followers: int = 0
    directions: np.ndarray | None = field(default=None, compare=False, repr=False)
    even_demand: bool = False
    outages: float = 0.0

    def fields(self, minute: int) -> np.ndarray:
        found = super().fields(minute)
        found[0] *= not self.even_demand
        return found

    def minutes_per_fare(self) -> TrueMinutes:
        """Drive the city, and count the seeking minutes for each fare."""
        occupied = self._drive()[2][:, : self.days * self.taxis] > 0
        follows = np.arange(occupied.shape[1]) % self.taxis < self.followers
        minutes, fares = (~occupied[:-1]).sum(0), (~occupied[:-1] & occupied[1:]).sum(0)
        followers = minutes[follows].sum() / fares[follows].sum() if follows.any() else np.nan
        return TrueMinutes(float(followers), float(minutes.sum() / fares.sum()))

    def _choose(
        self, minute: int, driver: np.ndarray, cell: np.ndarray, heading: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        own = super()._choose(minute, driver, cell, heading, rng)
        if self.directions is None:
            return own
        day, taxi = np.divmod(driver, self.taxis)
        classes = np.array([day_class(weekday, 2) for weekday in range(7)])
        period = classes[day % 7] * PERIODS_PER_DAY + minute // (60 * HOURS_PER_PERIOD)
        advised = self.directions[period, cell, heading]
        return np.where((taxi < self.followers) & (advised != NO_ADVICE), advised, own)

    def _fixes(self) -> dict[str, np.ndarray]:
        fixes = super()._fixes()
        if not self.outages:
            return fixes
        # A logger that is down repeats its last time stamp, and preparing drops the repeats.
        days, minutes, taxis = fixes["time"].shape
        down = np.random.default_rng([self.seed, 9]).random((days, minutes // 15, taxis)) < self.outages
        logged = np.where(down.repeat(15, 1), 0, np.arange(minutes)[:, None])
        last = np.maximum.accumulate(logged, 1)
        return {name: np.take_along_axis(column, last, 1) for name, column in fixes.items()}


def advised(world: SimulatedCity, adviser: Adviser, share: float) -> TrialCity:
    """`world`, with a `share` of its taxis following the advice that `adviser` learned in it."""
    if not 0 <= share <= 1:
        raise InputError(f"The share of taxis that follow the advice must be from 0 to 1, not {share}.")
    directions = np.array([adviser.plan(period).directions for period in periods(adviser.city)])
    settings = {one.name: getattr(world, one.name) for one in fields(world)}
    return replace(TrialCity(**settings), followers=round(share * world.taxis), directions=directions)
