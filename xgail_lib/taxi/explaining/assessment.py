"""What can be said about a city and its strategy: the fit first, and the rest only if the fit allows it."""

from dataclasses import dataclass, replace

import numpy as np

from xgail_lib.course.records import with_interval
from xgail_lib.explain.models import Model
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.explaining.maps import ideal_traffic
from xgail_lib.taxi.explaining.sentences import Sentence, describe, given_a_move
from xgail_lib.taxi.learning.baselines import BASELINES, action_frequencies
from xgail_lib.taxi.learning.evaluation import direction_nll, nll, predict
from xgail_lib.taxi.learning.observations import TRAFFIC, Observer
from xgail_lib.taxi.learning.strategy import Recipe
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, ActionCounts, City
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOTS

PASSES, FEWEST_STEPS = 20, 200
SECOND_OPINION_STEPS = 2500
ATLAS_PLACES, ATLAS_SPACING = 6, 3  # cells apart
PULL_STATES, CAUTION_STATES = 300, 3000
_MOVES = slice(DIRECTIONS)
LEAST_PULL = 0.1  # percentage points; a smaller pull is of no consequence, however sure
# The paper's findings: the channel, and the sign of its pull.
FINDINGS = (
    ("Drivers head toward many pickups", "pickups", 1),
    ("Drivers avoid heavy traffic", "volume", -1),
    ("Drivers avoid long waits", "waiting", -1),
    ("Drivers avoid fast traffic", "speed", -1),
)

Interval = tuple[float, float, float]  # a mean, and the ends of its 95% interval


@dataclass(frozen=True)
class Fit:
    """Test NLL by model, over all actions and over directions, and the policy's lead over frequencies."""

    scores: dict[str, tuple[float, float]]
    lead: Interval
    direction_lead: Interval

    @property
    def beats_frequencies(self) -> bool:
        return self.lead[1] > 0

    @property
    def is_worth_explaining(self) -> bool:
        """Sentences and findings are about directions, so the policy must have learned those too."""
        return self.beats_frequencies and self.direction_lead[1] > 0


@dataclass(frozen=True)
class Spot:
    """A busy place at its busiest time, with its sentence and SpatialAM's observation for that direction."""

    state: int
    share: float  # of all moves
    sentence: Sentence
    ideal: np.ndarray


@dataclass(frozen=True)
class Finding:
    statement: str
    channel: str
    sign: int
    pulls: tuple[Interval, Interval]  # of the policy, and of one that is not told the place or time

    @property
    def verdict(self) -> str:
        lows, highs = zip(*(sorted(self.sign * end for end in pull[1:]) for pull in self.pulls), strict=True)
        if min(lows) > LEAST_PULL:
            return "holds"
        if max(highs) < -LEAST_PULL:
            return "the opposite holds"
        return "no effect" if max(map(abs, lows + highs)) <= LEAST_PULL else "unclear"


def recipe_for(city: City, recipe: Recipe, steps: int | None = None) -> Recipe:
    """`recipe` with these `steps`, or else cut short to 20 passes over a small city's decisions."""
    enough = max(FEWEST_STEPS, PASSES * int(city.train.counts.sum()) // recipe.batch)
    return replace(recipe, steps=min(recipe.steps, enough) if steps is None else steps)


def second_opinion(recipe: Recipe) -> Recipe:
    """A quick policy from another seed that sees only traffic, and so is not handed the place."""
    steps = min(max(1, recipe.steps // 3), SECOND_OPINION_STEPS)
    return Recipe("cloning", reads_context=False, steps=steps, seed=recipe.seed + 1)


def measure_fit(policy: Model, observe: Observer) -> Fit:
    city = observe.city
    states, counts = city.test
    learned = predict(policy, observe, states).clip(1e-30)
    predictions = {"learned policy": learned} | {name: make(city)(states) for name, make in BASELINES.items()}
    moved = counts[:, :DIRECTIONS].any()
    scores = {
        name: (nll(p, counts), direction_nll(p, counts) if moved else 0.0) for name, p in predictions.items()
    }
    return _fit(learned, city.test, city, scores)


def _fit(
    learned: np.ndarray, decisions: ActionCounts, city: City, scores: dict[str, tuple[float, float]]
) -> Fit:
    leads = (lead_over_frequencies(learned, decisions, city, actions) for actions in (slice(None), _MOVES))
    return Fit(scores, *leads)


def cautions(policy: Model, observe: Observer, state: int) -> list[str]:
    """What a reader must know before trusting a sentence about this state. Quick enough to ask each time."""
    city, found = observe.city, []
    sample = city.test.where(np.random.default_rng(0).permutation(len(city.test.states))[:CAUTION_STATES])
    if not _fit(predict(policy, observe, sample.states), sample, city, {}).is_worth_explaining:
        found.append("this policy does not clearly beat action frequencies, so draw no conclusions from it")
    day, slot = divmod(state // city.grid.cells, SLOTS)
    if not np.roll(city.hours[day], 2 - slot // SLOTS_PER_PERIOD)[:5].any():
        found.append("there is no training data within an hour of this time on such a day (see --day)")
    return [f"Caution: {caution}." for caution in found]


def busiest_states(city: City, count: int = ATLAS_PLACES) -> list[tuple[int, float]]:
    """The cells with most moves that lie apart, each at its busiest moment, with its share of all moves."""
    states, counts = city.train
    moves, (moment, cell) = counts[:, :DIRECTIONS].sum(1), np.divmod(states, city.grid.cells)
    by_cell = np.bincount(cell, moves, city.grid.cells)
    row, column = np.divmod(np.arange(city.grid.cells), city.grid.columns)
    free = by_cell.copy()
    chosen: list[tuple[int, float]] = []
    while len(chosen) < count and free.any():
        best = int(free.argmax())
        by_moment = np.bincount(moment[cell == best], moves[cell == best], moment.max() + 13)
        busiest = int((np.convolve(by_moment, np.ones(13), "same") * (by_moment > 0)).argmax())  # by the hour
        chosen.append((busiest * city.grid.cells + best, by_cell[best] / by_cell.sum()))
        free[np.maximum(abs(row - row[best]), abs(column - column[best])) < ATLAS_SPACING] = 0
    return chosen


def make_atlas(policy: Model, observe: Observer, count: int = ATLAS_PLACES) -> list[Spot]:
    states, shares = zip(*busiest_states(observe.city, count), strict=True)
    sentences = [describe(policy, observe, state) for state in states]
    directions = np.array([sentence.direction for sentence in sentences])
    ideals = ideal_traffic(lambda seen: given_a_move(policy(seen)), observe, np.array(states), directions)
    return [Spot(*parts) for parts in zip(states, shares, sentences, ideals.observation, strict=True)]


def retest_findings(policy: Model, second: Model, observe: Observer) -> list[Finding]:
    """Each finding by intervention at test states, on two policies that must agree."""
    states = observe.city.sample_states(PULL_STATES)
    measured = [pulls(model, observe, states) for model in (policy, second)]

    def both(channel: str) -> tuple[Interval, Interval]:
        columns = (found[:, TRAFFIC.index(channel)] for found in measured)
        first, other = (_mean_by_cell(pull, np.ones(len(states)), states, observe.city) for pull in columns)
        return first, other

    return [Finding(statement, channel, sign, both(channel)) for statement, channel, sign in FINDINGS]


def lead_over_frequencies(
    learned: np.ndarray, decisions: ActionCounts, city: City, actions: slice
) -> Interval:
    """By how many nats a decision `learned` beats action frequencies, among these `actions`."""
    both = learned.astype(float).clip(1e-30), action_frequencies(city)(decisions.states)
    ours, theirs = (p[:, actions] / p[:, actions].sum(1, keepdims=True) for p in both)
    taken = decisions.counts[:, actions]
    return _mean_by_cell((taken * np.log(ours / theirs)).sum(1), taken.sum(1), decisions.states, city)


def _mean_by_cell(sums: np.ndarray, weights: np.ndarray, states: np.ndarray, city: City) -> Interval:
    """sum(sums) / sum(weights). Decisions in one cell are alike, so the interval counts cells, not them."""
    cell = np.unique(states[weights > 0] % city.grid.cells, return_inverse=True)[1]
    sums, weights = (np.bincount(cell, values[weights > 0]) for values in (sums, weights))
    if len(sums) < 2:
        return float(sums.sum() / max(weights.sum(), 1)), -np.inf, np.inf
    mean = sums.sum() / weights.sum()
    mean, low, high = with_interval("mean", mean + (sums - mean * weights) / weights.mean()).values()
    return mean, low, high
