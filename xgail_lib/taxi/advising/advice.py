"""Where a vacant taxi should drive, and how much sooner it will find a fare."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.advising.adviser import Adviser, Plan, adviser_for
from xgail_lib.taxi.advising.counts import ANY_HEADING, middle_of, period_of, periods
from xgail_lib.taxi.advising.model import NO_ADVICE
from xgail_lib.taxi.advising.wording import name_of_cell, name_of_period
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, metres
from xgail_lib.taxi.world.searches import FARE

STILL_SEEKING = 0.2  # a route is drawn until this share of its taxis is left without a fare
THIN_VISITS = 30  # to a cell, in one period of the training days
Z = 1.96
SCALED = "scaled from the whole city's 95% interval and not measured here"
FOR_ONE_TAXI = "This is advice for one taxi. If many follow it, they compete, and may all do worse."


@dataclass(frozen=True)
class Advice:
    """`minutes` to a fare with the advice, beside the `usual_minutes` of driving as the fleet does."""

    state: int
    where: str
    when: str
    direction: str | None  # None where too few searches passed to support any move
    toward: str | None  # a place, or its latitude and longitude
    goal: tuple[float, float] | None  # the latitude and longitude of the cell that `toward` names
    route: tuple[tuple[float, float], ...]  # the latitude and longitude of each cell, from the taxi's own
    minutes: float | None  # None without a direction, or if no training taxi sought here at these hours
    usual_minutes: float
    saved: Interval | None  # their difference, with the whole city's interval scaled to it; None if untested
    reason: str  # "" unless the held-out days bear it out
    cautions: tuple[str, ...]

    @property
    def headline(self) -> str:
        usual = f"{self.usual_minutes:.1f}"
        if self.direction is None:
            return f"No advice: too few searches passed this way. The fleet needs {usual} minutes from here."
        goal = (
            f"and keep close to {self.toward}"
            if self.where.endswith(f" {self.toward}")
            else f"toward {self.toward}"
        )
        if self.minutes is None:
            return (
                f"Head {self.direction}, {goal}. That rests on other hours, so no saving is given. "
                f"The fleet needs about {usual} minutes from here."
            )
        sooner = ""
        if self.saved:
            mean, low, high = self.saved
            sooner = f": {mean:.1f} sooner ({low:z.1f} to {high:z.1f}, {SCALED})"
        return (
            f"Head {self.direction}, {goal}. Expect a fare in {self.minutes:.1f} minutes, "
            f"against {usual} when driving as the fleet does{sooner}."
        )

    @property
    def text(self) -> str:
        """All that there is to say, one statement to a line."""
        lines = [self.headline, self.reason, *self.cautions, FOR_ONE_TAXI if self.direction else ""]
        return "\n".join(filter(None, lines))

    def as_json(self) -> dict[str, Any]:
        saved = self.saved and {name: round(value, 2) for name, value in self.saved._asdict().items()}
        minutes = {
            "minutes": self.minutes and round(self.minutes, 2),
            "usual_minutes": round(self.usual_minutes, 2),
        }
        return asdict(self) | minutes | {"saved": saved, "text": self.text}


def advise(city: City, state: int) -> Advice:
    """The best direction that the data supports from a `city.state`, and what it should save.

    It is advice for one taxi. Where taxis compete, a fleet that all followed it would do worse.
    """
    if not (isinstance(state, int | np.integer) and 0 <= state < city.space.full_size):
        raise InputError(f"{state!r} is not a state of this city. Get one from `city.state`.")
    adviser, period, cell = adviser_for(city), int(period_of(city, state)), int(city.space.cell(state))
    heading = ANY_HEADING if city.space.heading(state) < 0 else int(city.space.heading(state))
    plan = adviser.plan(period)
    way, route = plan.directions[cell, heading], follow(plan, cell, heading)
    goal = goal_of(plan, route)
    usual = float(plan.model.usual_minutes[cell, heading])
    saved = Interval(*(float(minutes[cell, heading]) for minutes in minutes_saved(adviser, period)))
    has_saving = not np.isnan(saved.mean)
    lat, lon = np.round(city.grid.centre(np.array(route)), 6).tolist()
    points = tuple(zip(lat, lon, strict=True))
    return Advice(
        state=int(state),
        where=name_of_cell(city, cell),
        when=name_of_period(city, period),
        direction=None if way == NO_ADVICE else ACTIONS[way],
        toward=None if way == NO_ADVICE else name_of_cell(city, goal).partition(" ")[2],
        goal=None if way == NO_ADVICE else points[route.index(goal)],
        route=points,
        minutes=usual - saved.mean if has_saving else None,
        usual_minutes=usual,
        saved=saved if has_saving and adviser.saving.borne_out is not None else None,
        reason="" if way == NO_ADVICE else _reason(adviser, period, cell, goal),
        cautions=_cautions(adviser, plan, cell, heading),
    )


def busiest_advice(city: City, count: int = 6) -> list[Advice]:
    """Advice for the places and periods in which most searches begin, a kilometre or more apart."""
    adviser = adviser_for(city)
    starts = np.array([adviser.train.starts(period).sum(1) for period in periods(city)])
    found: list[Advice] = []
    left = starts.max(0) * city.reachable.ravel()
    lat, lon = city.grid.centre(np.arange(city.grid.cells))
    while len(found) < count and left.any():
        cell = int(left.argmax())
        period = int(starts[:, cell].argmax())
        left[cell] = 0
        if adviser.plan(period).directions[cell, ANY_HEADING] != NO_ADVICE:
            found.append(advise(city, middle_of(city, period, cell)))
            left[metres(lat[cell], lon[cell], lat, lon) < 1000] = 0
    return found


@lru_cache(maxsize=12)
def minutes_saved(adviser: Adviser, period: int) -> np.ndarray:
    """(3, cells, 10): the minutes that the advice saves from each state, and the ends of a range round them.

    A model flatters the moves that it picked. So its promise is cut to the share that the whole city's real
    searches bore out or, failing those, a model of the held-out days. The range joins that share's 95%
    interval to how far the held-out model departs from a fixed share from place to place. It is the same
    multiple of the promise everywhere, so it is no evidence about any one place.

    NaN where there is no advice, or where no taxi sought in that period of the training days.
    """
    plan, borne_out = adviser.plan(period), adviser.saving.borne_out
    promised, weights = plan.promised.clip(min=0), adviser.train.starts(period)
    check = adviser.held_out_model(period)
    found = check.usual_minutes - check.minutes(plan.policy)
    size = np.sum(weights * promised**2) + 1e-9
    share = np.sum(weights * promised * found) / size
    margin = Z * np.sqrt(np.sum(weights * (found - share * promised) ** 2) / size)
    if borne_out is not None:
        discount = min(
            abs(borne_out.mean) / max(share, 1e-9), 1
        )  # of the held-out model, and so of its departures
        share, margin = borne_out.mean, np.hypot(discount * margin, borne_out.high - borne_out.mean)
    best = np.clip(share, 0, 1)
    shares = [best, min(share - margin, best), max(share + margin, best)]
    saved = np.minimum(np.multiply.outer(shares, promised), plan.model.usual_minutes - plan.model.dwell)
    visited = adviser.train.visits(period).exits.any(-1)
    return np.where(visited & (plan.directions != NO_ADVICE), saved, np.nan)


def follow(plan: Plan, cell: int, heading: int) -> tuple[int, ...]:
    """The cells that the advice most likely leads through, until it loops, ends, or has mostly paid off."""
    route, seen, seeking = [cell], set(), 1.0
    while (
        (cell, heading) not in seen
        and seeking > STILL_SEEKING
        and plan.directions[cell, heading] != NO_ADVICE
    ):
        seen.add((cell, heading))
        seeking *= 1 - plan.model.fare[cell, heading]
        heading = int(plan.directions[cell, heading])
        cell = int(plan.model.likeliest_landing[cell, heading])
        route.append(cell)
    return tuple(route)


def goal_of(plan: Plan, route: tuple[int, ...]) -> int:
    """The cell further along a route in which fares come quickest."""
    fare, dwell = plan.model.fare[:, ANY_HEADING], plan.model.dwell[:, ANY_HEADING]
    return max(route[1:] or route, key=lambda cell: fare[cell] / dwell[cell])


def _reason(adviser: Adviser, period: int, cell: int, goal: int) -> str:
    """Compare the rates of fares at both ends on the held-out days, and speak only if they differ clearly."""
    visits = adviser.held_out.visits(period)
    fares, minutes = visits.exits[[cell, goal], ANY_HEADING, FARE], visits.minutes[[cell, goal], ANY_HEADING]
    if not (minutes.all() and fares[1]):
        return ""

    def beats(other_fares: float, other_minutes: float, own_fares: float, own_minutes: float) -> bool:
        share = own_minutes / (own_minutes + other_minutes)  # of the fares, if both rates were the same
        both = own_fares + other_fares
        return own_fares - both * share > Z * np.sqrt(both * share * (1 - share)) + 0.5

    there = (
        f"On held-out days at these hours, taxis there found a fare every {minutes[1] / fares[1]:.1f} minutes"
    )
    if beats(fares[0], minutes[0], fares[1], minutes[1]):
        if not fares[0]:
            return f"{there}. Here, they sought for {minutes[0]:,.0f} minutes in all and found no fare."
        return f"{there}, and here one every {minutes[0] / fares[0]:.1f} minutes."
    all_fares, all_minutes = visits.exits[:, ANY_HEADING, FARE].sum(), visits.minutes[:, ANY_HEADING].sum()
    if beats(all_fares - fares[1], all_minutes - minutes[1], fares[1], minutes[1]):
        return f"{there}, and in the whole city one every {all_minutes / all_fares:.1f} minutes."
    return ""


def _cautions(adviser: Adviser, plan: Plan, cell: int, heading: int) -> tuple[str, ...]:
    found = []
    visits = adviser.train.visits(plan.period).exits[cell, heading].sum()
    if visits < THIN_VISITS:
        found.append(
            f"The data is thin: the training days have {visits:.0f} visits like this one at these hours, "
            "so the figures lean on other hours."
        )
    if plan.directions[cell, heading] == NO_ADVICE:
        if plan.directions[cell, ANY_HEADING] != NO_ADVICE:
            found.append("There is advice for this place if you leave out the heading.")
    elif adviser.saving.share is None:
        found.append(f"These minutes come from a model alone. {adviser.saving.text}")
    elif not adviser.saving.is_shown:
        found.append(f"This advice is unproven. {adviser.saving.text}")
    return tuple(found)
