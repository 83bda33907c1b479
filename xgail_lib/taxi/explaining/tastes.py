"""What the drivers' own choices show of their tastes, and when they show too little to say."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from xgail_lib.taxi.explaining.choices import Choices, Fitted, count_choices
from xgail_lib.taxi.explaining.measures import ALL_WAYS, MEASURES, WAYS
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.folds import FEWEST_TAXIS

# In log odds for each usual difference between directions, so about 5% and 10% of a direction's odds.
LEAST_TASTE = 0.05  # a smaller estimate earns no claim, however sure
NO_TASTE = 0.1  # "no effect" rules out a taste of this size
LEAST_RELIABILITY = 0.1  # a map whose two halves agree less than this is too noisy to use
JAMS = "jams"
# Weights on the inner and the outer ring of cells. On a smooth map the two rings are nearly alike, so their
# mean is far better known than the outer one alone.
REACHES = {"near": (1.0, 0.0), "far": (0.5, 0.5)}
REACH_WORDS = {"near": "within 2 cells", "far": "within 7 cells"}


class Estimate(NamedTuple):
    """A taste under one way of measuring, with the widest of its 95% intervals over days, cabs and places."""

    measure: str
    reach: str
    mean: float
    low: float
    high: float
    widest: str

    @property
    def decides(self) -> bool:
        return self.measure in WAYS


@dataclass(frozen=True)
class Taste:
    """`direction` is 1 if drivers turn toward a channel, -1 if away, 0 if neither, and None if unclear."""

    channel: str
    direction: int | None
    reason: str
    reach: str | None = None  # where a direction shows: "near", or only "far"
    estimates: tuple[Estimate, ...] = ()

    @property
    def leaning(self) -> int | None:
        """The direction that every way of measuring points in, however wide the intervals. It is no claim."""
        signs = {
            sign
            for estimates in _by_reach(self.estimates).values()
            for sign in (1, -1)
            if estimates and all(sign * estimate.mean >= LEAST_TASTE for estimate in estimates)
        }
        return signs.pop() if len(signs) == 1 else None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"estimates": [estimate._asdict() for estimate in self.estimates]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Taste":
        estimates = tuple(Estimate(**estimate) for estimate in stored["estimates"])
        fields: dict[str, Any] = stored | {"estimates": estimates}
        return cls(**fields)


def measure_tastes(city: City) -> list[Taste]:
    """A taste for each traffic channel, for jams (volume and waiting together), and for each layer.

    It needs no policy. A direction means that choices follow the channel through the day, with habit and the
    other channels held fixed. Drivers may still be following something else that keeps step with it.
    """
    layers = [layer.name for layer in city.layers]
    names = [*TRAFFIC, JAMS, *layers]
    if obstacle := _obstacle(city):
        return [Taste(name, None, obstacle) for name in names]

    choices = count_choices(city)
    changing = {name: index for index, name in enumerate(layers, len(MEASURES)) if choices.changes(index)}
    maps = {way: [*map(MEASURES.index, used), *changing.values()] for way, used in ALL_WAYS.items()}
    fits = {way: choices.fit(used) for way, used in maps.items()}
    reliability = np.min([choices.reliability(maps[way]) for way in WAYS], 0)

    weights = dict(zip([*TRAFFIC, *changing], np.eye(len(reliability)), strict=True))
    weights[JAMS] = (weights["volume"] + weights["waiting"]) / 2
    tastes = []
    for name in names:
        if name not in weights:
            tastes.append(Taste(name, None, _NEVER_SHIFTS))
            continue
        estimates = tuple(found for way, fit in fits.items() for found in _estimates(way, fit, weights[name]))
        obstacle = _too_few_cabs(choices) or _too_noisy(reliability[weights[name] > 0].min())
        tastes.append(Taste(name, None, obstacle, None, estimates) if obstacle else judge(name, estimates))
    return tastes


def judge(channel: str, estimates: Sequence[Estimate]) -> Taste:
    """The rule. A direction needs every way of measuring to show it, near or far, and not the opposite.

    "No effect" needs every interval, near and far, to rule out a taste of `NO_TASTE` either way.
    """
    deciding = [estimate for estimate in estimates if estimate.decides]
    at = _by_reach(estimates)
    shown = {reach: sign for reach in REACHES for sign in (1, -1) if _short_of(sign, at[reach]) < 1}

    def taste(direction: int | None, reason: str, reach: str | None = None) -> Taste:
        return Taste(channel, direction, reason, reach, tuple(estimates))

    if len(set(shown.values())) > 1:
        return taste(None, "Choices lean one way nearby and the other way far off. No one taste does that.")
    if shown:
        reach, sign = next(iter(shown.items()))
        return taste(sign, f"Every way of measuring shows it. {_effect(at[reach])}", reach)
    if _short_of(0, deciding) < 1:
        return taste(0, f"Every way of measuring rules out a {NO_TASTE:.0%} change in the odds, near or far.")

    # Would narrower intervals round the same estimates settle it?
    options = [(sign, at[reach]) for reach in REACHES for sign in (1, -1)] + [(0, deciding)]
    sign, nearest = min(options, key=lambda option: _short_of(*option))
    if math.isfinite(_short_of(sign, nearest)):
        limiting = max(nearest, key=lambda estimate: _short_of(sign, [estimate]))
        where = REACH_WORDS[limiting.reach]
        leaning = {1: f"leans toward it {where}", -1: f"leans away from it {where}", 0: "finds little"}[sign]
        needs = _needs_more(limiting.widest, _short_of(sign, nearest) ** 2)
        return taste(None, f"Every way of measuring {leaning}, but {needs}")
    reach = max(REACHES, key=lambda reach: max(abs(estimate.mean) for estimate in at[reach]))
    return taste(
        None,
        f"It depends on how the maps are measured. {_effect(at[reach])} The maps record the drivers' own "
        "choices, so more traces are unlikely to settle it. A map that the taxis do not make could, such as "
        "one of requests for rides or from road sensors.",
    )


def _by_reach(estimates: Sequence[Estimate]) -> dict[str, list[Estimate]]:
    """The estimates that decide, near and far."""
    return {reach: [e for e in estimates if e.decides and e.reach == reach] for reach in REACHES}


def _short_of(direction: int, estimates: Sequence[Estimate]) -> float:
    """How many times too wide the intervals are to show a direction; infinite if no width would do."""
    means = np.array([estimate.mean for estimate in estimates])
    margins = np.array([estimate.high for estimate in estimates]) - means
    room = direction * means if direction else NO_TASTE - np.abs(means)
    possible = room >= LEAST_TASTE if direction else room > 0
    return float((margins / room).max()) if possible.all() else math.inf


def _estimates(way: str, fit: Fitted, weights: np.ndarray) -> list[Estimate]:
    estimates = []
    for reach, at_reach in REACHES.items():
        mix = np.kron(weights, at_reach)
        margins = {
            over: float(stdtrit(freedom, 0.975) * np.sqrt(max(mix @ covariance @ mix, 0)))
            for over, (covariance, freedom) in fit.doubts.items()
        }
        mean, widest = float(mix @ fit.tastes), max(margins, key=margins.__getitem__)
        estimates.append(Estimate(way, reach, mean, mean - margins[widest], mean + margins[widest], widest))
    return estimates


def _effect(estimates: Sequence[Estimate]) -> str:
    """The range of some estimates at one reach, as a sentence."""
    changes = np.expm1(np.clip([estimate.mean for estimate in estimates], -10, 10))
    least, most = (f"{change:+.0%}".replace("-", "−") for change in (changes.min(), changes.max()))
    return (
        f"When one side of a taxi has more of it {REACH_WORDS[estimates[0].reach]}, by as much as sides "
        f"usually differ, the odds of going that way change by {least}{f' to {most}' * (least != most)}."
    )


_NEVER_SHIFTS = (
    "This map never shifts from one side of a taxi to another, so a taste for it cannot be told from a "
    "place's habit. It would have to differ both between places and through the day."
)


def _obstacle(city: City) -> str | None:
    if city.folds is None:
        return (
            "An earlier release prepared this city, without the headings and the counts that tell a taste "
            "from a habit. Prepare it again from the traces."
        )
    if city.summary["dealt_by"] != "day":
        return (
            "With under five full days, a move would be explained by maps that hold its own day's traces. "
            "Five full days or more could settle it."
        )
    if not len(city.folds.keys):
        return "No vacant taxi ever leaves its cell, so there is no choice to explain. Choose smaller cells."
    return None


def _too_few_cabs(choices: Choices) -> str | None:
    if np.count_nonzero(choices.cab_shares) > 1:
        return None
    return (
        "So few taxis cannot show how drivers differ, and so cannot speak for drivers at large. It takes at "
        f"least {2 * FEWEST_TAXIS} taxis, and as a rule 50 or more."
    )


def _too_noisy(reliability: float) -> str | None:
    if reliability >= LEAST_RELIABILITY:
        return None
    return (
        "This map's changes through the day hardly repeat from one set of days to another, so they are "
        "mostly noise. More taxis or more days would sharpen it, if it changes at all."
    )


def _needs_more(over: str, times: float) -> str:
    many = f"about {math.ceil(times)} times as" if times <= 20 else "over 20 times as"
    if over == "places":
        return (
            "the estimate differs too much between parts of the city to be sure. It would take a fleet that "
            f"is busy over an area {many} large. More taxis or days help only as far as the maps are noisy."
        )
    unit = {"days": "days", "cabs": "taxis"}[over]
    return f"the estimate differs too much between {unit} to be sure. It would take {many} many {unit}."
