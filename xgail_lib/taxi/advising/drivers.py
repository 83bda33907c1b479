"""What the best drivers do differently: ranked on training days, and measured on the others.

The top fifth are the cabs that carried a passenger for the largest share of their working time. A city
keeps them only in pools of five cabs or more, and every interval here is a jackknife over those pools.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.advising.counts import total
from xgail_lib.taxi.advising.wording import name_of_cell
from xgail_lib.taxi.world.channels import CHANNELS
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.folds import FEWEST_TAXIS
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.searches import POOLS_PER_SIDE, read_table, table_axes

FEWEST_FARES = 20  # in each pool
DISTRICT = 5  # cells along a side
IS_TOP = np.arange(2 * POOLS_PER_SIDE) < POOLS_PER_SIDE


class Leaning(NamedTuple):
    """How much more than the rest the top fifth turn toward a channel, in log odds a standard deviation."""

    channel: str
    difference: Interval  # wide enough to allow for testing all four channels
    verdict: str  # "toward", "away" or "unclear"


@dataclass(frozen=True)
class Comparison:
    """The top fifth against the rest. `gap`, and its three parts, are minutes saved for each fare."""

    why_not: str = ""  # if it is not empty, the data allows no comparison and the rest is blank
    taxis: tuple[int, int] = (0, 0)  # top, rest
    minutes: tuple[Interval, ...] = ()  # of seeking for each fare: top, rest
    gap: Interval | None = None
    matched_gap: Interval | None = None  # at the same hours: `where` and `how` together
    when: Interval | None = None  # from the hours at which they seek
    where: Interval | None = None  # from the cells in which they seek at those hours
    how: Interval | None = None  # in the same cells at the same hours
    tastes: list[Leaning] = field(default_factory=list)
    # (rows, columns): of each hour's seeking, the minutes more that the top fifth spend in a cell. NaN where
    # too few cabs went to show it.
    place_shares: np.ndarray | None = None
    favoured: str = ""  # where they most clearly spend extra time, if anywhere
    shunned: str = ""

    @property
    def differs(self) -> bool:
        return self.gap is not None and _is_clear(self.gap)

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        if not (self.gap and self.matched_gap and self.when and self.where and self.how):
            return [f"Drivers cannot be compared: {self.why_not}."]
        top, rest = self.minutes
        found = [
            f"On days that did not rank them, the top fifth ({self.taxis[0]} cabs) sought for {top.mean:.1f} "
            f"minutes a fare, and the other {self.taxis[1]} for {rest.mean:.1f}."
        ]
        if not self.differs:
            return [*found, f"That is no clear difference: the gap is {_minutes(self.gap)}."]
        found += [
            f"The gap is {_minutes(self.gap)}, and at the same hours {_minutes(self.matched_gap)}.",
            f"Of the gap, {_minutes(self.when)} come from the hours that they work, {_minutes(self.where)} "
            f"from the places where they seek, and {_minutes(self.how)} from finding fares sooner in the "
            "same places at the same hours.",
        ]
        places = [
            f"{amount} time {place}"
            for amount, place in [("more", self.favoured), ("less", self.shunned)]
            if place
        ]
        if places:
            found.append(f"They spend {' and '.join(places)}.")
        words = {channel.name: channel.high.removeprefix("the ") for channel in CHANNELS}
        leanings = [
            f"{'more' if taste.verdict == 'toward' else 'less'} often toward {words[taste.channel]}"
            for taste in self.tastes
            if _is_clear(taste.difference)
        ]
        if leanings:
            return [*found, f"Leaving the same cell, they turn {' and '.join(leanings)}."]
        return [*found, "Their tastes in traffic cannot be told from the others'."]


def compare_drivers(city: City) -> Comparison:
    """The top fifth of a fleet against the rest, or in `why_not` the reason that there is no comparison."""
    if why_not := _why_not(city):
        return Comparison(why_not)
    assert city.searches is not None
    taxis, axes = city.searches["taxis_by_pool"], table_axes(city.grid.cells, city.day_classes)

    def minutes_and_fares(name: str) -> tuple[np.ndarray, np.ndarray]:
        rows = read_table(city, name)
        minutes, visits = (total(rows, axes[name], rows[sums]) for sums in ("steps", "visits"))
        return minutes.sum(-1) * city.step / 60, visits[..., 1]

    by_hour, by_place = minutes_and_fares("pool_hours"), minutes_and_fares("pool_places")
    by_period = by_place[0].sum(-1), by_place[1].sum(-1)
    if (by_hour[1].sum(1)[taxis > 0] < FEWEST_FARES).any():
        return Comparison(f"the ranked cabs had only {by_hour[1].sum():,.0f} fares on the held-out days")

    def minutes_a_fare(kept: np.ndarray) -> np.ndarray:
        return _sides(by_hour[0], kept).sum(1) / _sides(by_hour[1], kept).sum(1)

    def gaps(kept: np.ndarray) -> np.ndarray:
        """Give the rest the top fifth's hours, and then their places too, and see what is left."""
        top, rest = minutes_a_fare(kept)
        same_hours = rest / _advantage(*by_hour, kept)
        same_places = same_hours * _advantage(*by_period, kept) / _advantage(*by_place, kept)
        parts = [rest - same_hours, same_hours - same_places, same_places - top]
        return np.array([rest - top, same_hours - top, *parts])

    gap, matched_gap, when, where, how = _intervals(_over_pools(gaps, taxis))
    shares, favoured, shunned = _places(city, by_place[0], taxis)
    return Comparison(
        taxis=(int(taxis[IS_TOP].sum()), int(taxis[~IS_TOP].sum())),
        minutes=tuple(_intervals(_over_pools(minutes_a_fare, taxis, contrast=False))),
        gap=gap,
        matched_gap=matched_gap,
        when=when,
        where=where,
        how=how,
        tastes=_tastes(city, taxis),
        place_shares=shares,
        favoured=favoured,
        shunned=shunned,
    )


def moves_by_pool(city: City) -> np.ndarray:
    """(pools, 2, cells, 8): the moves of each pool of cabs, on validation days and on test days."""
    rows = read_table(city, "pool_moves")
    return total(rows, table_axes(city.grid.cells, city.day_classes)["pool_moves"], rows["visits"])


def _why_not(city: City) -> str:
    if city.searches is None:
        return "this city was prepared before they were ranked. Prepare it again from its traces"
    if city.summary.get("dealt_by") != "day":
        return "ranking them on some days and measuring them on others takes at least 5 full days of traces"
    if not city.searches["taxis_by_pool"].any():
        return (
            f"only {city.searches['ranked_taxis'][0]} cabs worked on both the training days and the others. "
            f"It takes about {12 * FEWEST_TAXIS}, so that the best fifth are enough to average without "
            "showing any one driver"
        )
    return ""


def _sides(sums: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Sums over the `kept` pools of the top fifth, and over those of the rest."""
    return np.tensordot(np.stack([kept & IS_TOP, kept & ~IS_TOP]).astype(float), sums, 1)


def _advantage(minutes: np.ndarray, fares: np.ndarray, kept: np.ndarray) -> float:
    """The top fifth's fares a minute over the rest's, if in each stratum all cabs had fared alike."""
    minutes, fares = (_sides(sums, kept).reshape(2, -1) for sums in (minutes, fares))
    top, rest = minutes @ (fares.sum(0) / np.maximum(minutes.sum(0), 1e-9)) / minutes.sum(1)
    return top / rest


def _over_pools(
    measure: Callable[[np.ndarray], np.ndarray], taxis: np.ndarray, *, tests: int = 1, contrast: bool = True
) -> np.ndarray:
    """(figures, 3): each figure that `measure` gives for a mask of pools, with its 95% interval.

    The two sides' jackknife variances are joined as in Welch's test. A few pools can agree by luck, so a
    `contrast` of the sides gets Student's interval if that is wider. Bonferroni's rule allows for `tests`.
    """
    used = taxis > 0
    sides = np.array([used & IS_TOP, used & ~IS_TOP])
    pools, level = np.arange(len(used)), 1 - 0.025 / tests
    without = [np.array([measure(used & (pools != pool)) for pool in pools[side]]) for side in sides]
    freedoms, cabs = sides.sum(1)[:, None] - 1, (sides @ taxis)[:, None]
    variances = freedoms * np.array([estimates.var(0) for estimates in without]) + 1e-18
    freedom = variances.sum(0) ** 2 / (variances**2 / freedoms).sum(0)
    margin = stdtrit(freedom, level) * np.sqrt(variances.sum(0))
    if contrast:
        of_one_cab = (variances * cabs * freedoms).sum(0) / freedoms.sum()
        margin = np.maximum(margin, stdtrit(freedoms.sum(), level) * np.sqrt(of_one_cab * (1 / cabs).sum()))
    whole = measure(used)
    return np.stack([whole, whole - margin, whole + margin], 1)


def _intervals(rows: np.ndarray) -> list[Interval]:
    return [Interval(*row) for row in rows.tolist()]


def _places(city: City, minutes: np.ndarray, taxis: np.ndarray) -> tuple[np.ndarray, str, str]:
    """`Comparison.place_shares`, `favoured` and `shunned`, from minutes by pool, period and cell."""
    present = minutes.sum(1) > 0
    shown = np.flatnonzero((present.sum(0) >= FEWEST_TAXIS) & city.reachable.ravel())
    shares = np.full(city.grid.cells, np.nan)
    if not len(shown):
        return shares.reshape(city.grid.shape), "", ""

    def extra_minutes(kept: np.ndarray) -> np.ndarray:
        top, rest = _sides(minutes, kept)
        rest = rest * (top.sum(1) / np.maximum(rest.sum(1), 1e-9))[:, None]  # at the top fifth's hours
        return 60 * (top - rest).sum(0)[shown] / top.sum()

    extra = shares[shown] = extra_minutes(taxis > 0)
    # One cell's figure is noisy, so the words rest on districts, each named for its most telling cell.
    row, column = np.divmod(shown, city.grid.columns)
    district = np.unique(row // DISTRICT * city.grid.columns + column // DISTRICT, return_inverse=True)[1]
    by_district = _over_pools(
        lambda kept: np.bincount(district, extra_minutes(kept)), taxis, tests=district.max() + 1
    )

    def clearest(sign: int) -> str:
        least = (sign * by_district).min(1)
        cell = shown[np.argmax(np.where(district == least.argmax(), sign * extra, -np.inf))]
        return name_of_cell(city, cell) if least.max() > 0 else ""

    favoured, shunned = clearest(1), clearest(-1)
    return shares.reshape(city.grid.shape), favoured, "" if shunned == favoured else shunned


def _tastes(city: City, taxis: np.ndarray) -> list[Leaning]:
    """One Newton step of a conditional logit of the top fifth's moves, from the fleet's own in each cell."""
    moves, ahead = moves_by_pool(city).sum(1), _channels_ahead(city)
    usual = moves.sum(0) / np.maximum(moves.sum((0, 2)), 1)[:, None]
    ahead = ahead - np.einsum("ca,cak->ck", usual, ahead)[:, None]
    spread = np.einsum("ca,cak,cal->ckl", usual, ahead, ahead)

    def difference(kept: np.ndarray) -> np.ndarray:
        sides = _sides(moves, kept)
        counts = sides.sum(-1)
        weight = counts.prod(0) / np.maximum(counts.sum(0), 1)
        top, rest = sides / np.maximum(counts, 1)[..., None]
        score = np.einsum("c,ca,cak->k", weight, top - rest, ahead)
        return np.linalg.solve(np.tensordot(weight, spread, 1) + np.eye(len(score)), score)

    found = _intervals(_over_pools(difference, taxis, tests=len(CHANNELS)))
    return [
        Leaning(channel.name, one, "toward" if one.low > 0 else "away" if one.high < 0 else "unclear")
        for channel, one in zip(CHANNELS, found, strict=True)
    ]


def _channels_ahead(city: City) -> np.ndarray:
    """(cells, 8, 4): log pickups, volume, speed and waiting in each next cell, standardised."""
    pickups, visits, metres, moving, standing = city.traffic.sum((1, 2)).reshape(len(city.traffic), -1)

    def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return (above + 20 * (above.sum() + 1) / (below.sum() + 1)) / (below + 20)  # shrunk to the city's

    maps = np.log([pickups + 1, visits + 1, ratio(metres, moving), ratio(standing, visits)]).T
    reached = maps[city.reachable.ravel()]
    maps = (maps - reached.mean(0)) / (reached.std(0) + 1e-9)
    neighbours = city.grid.neighbours()[:, :DIRECTIONS]
    return maps[np.where(neighbours >= 0, neighbours, np.arange(city.grid.cells)[:, None])]


def _is_clear(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def _minutes(interval: Interval) -> str:
    return "{:z.1f} minutes ({:z.1f} to {:z.1f})".format(*interval)
