"""Has a policy learned anything? Its score on test days, beside those of the count tables."""

from dataclasses import dataclass

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import Interval, clustered_mean
from xgail_lib.taxi.learning.baselines import action_frequencies, table_predictions
from xgail_lib.taxi.learning.decisions import decisions_of
from xgail_lib.taxi.learning.evaluation import direction_nll, gap_closed, given_a_move, nll, predict
from xgail_lib.taxi.learning.nets import Net
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import ActionCounts, City
from xgail_lib.taxi.world.grid import DIRECTIONS

POLICY, FREQUENCIES = "learned policy", "action frequencies"


@dataclass(frozen=True)
class Fit:
    """Test NLL by model, over all actions and over directions, and the policy's lead over frequencies."""

    scores: dict[str, tuple[float, float]]
    lead: Interval
    direction_lead: Interval

    @property
    def best_table(self) -> str:
        return min(self.scores.keys() - {POLICY}, key=lambda name: (self.scores[name][0], name))

    @property
    def gap_closed(self) -> float:
        """0 at action frequencies and 1 at the best table, or NaN if no table beats those frequencies."""
        policy, floor, table = (self.scores[name][0] for name in (POLICY, FREQUENCIES, self.best_table))
        return gap_closed(policy, floor, table) if table < floor else float("nan")

    @property
    def beats_frequencies(self) -> bool:
        return self.lead[1] > 0

    @property
    def is_worth_explaining(self) -> bool:
        """Sentences and findings are about directions, so the policy must have learned those too."""
        return self.beats_frequencies and self.direction_lead[1] > 0


def measure_fit(policy: Model, observe: Observer) -> Fit:
    """A policy that sees headings is told them. Every model is scored on the same decisions."""
    city = observe.city
    test = decisions_of(city, "test", headings=isinstance(policy, Net) and policy.sees_heading)
    learned = predict(policy, observe, test.states).clip(1e-30)
    predictions = {POLICY: (learned, test.counts)} | table_predictions(city)
    moved = test.counts[:, :DIRECTIONS].any()
    scores = {
        name: (nll(*pair), direction_nll(*pair) if moved else 0.0) for name, pair in predictions.items()
    }
    return Fit(scores, *leads(learned, test, city))


def leads(learned: np.ndarray, decisions: ActionCounts, city: City) -> tuple[Interval, Interval]:
    """The lead of the probabilities `learned` (n, 10) over all actions, and over the directions alone."""
    states, counts = decisions
    learned, frequencies = learned.astype(float).clip(1e-30), action_frequencies(city)(states)
    cells = city.space.cell(states)
    return (
        lead_over(learned, frequencies, counts, cells),
        lead_over(given_a_move(learned), given_a_move(frequencies), counts[:, :DIRECTIONS], cells),
    )


def lead_over(learned: np.ndarray, rival: np.ndarray, counts: np.ndarray, cells: np.ndarray) -> Interval:
    """By how many nats a decision `learned` beats `rival`. All three are (states, actions)."""
    gain_if_taken = np.log(learned) - np.log(rival)
    gain_by_state = (counts * gain_if_taken).sum(axis=1)
    decisions_by_state = counts.sum(axis=1)
    # Decisions in one cell are alike, so the interval counts cells, and not decisions.
    return clustered_mean(gain_by_state, decisions_by_state, clusters=cells)
