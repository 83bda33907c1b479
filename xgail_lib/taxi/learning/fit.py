"""Has a policy learned anything? Its score on test days, beside those of the count tables."""

from dataclasses import dataclass

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import Interval, clustered_mean
from xgail_lib.taxi.learning.baselines import BASELINES, action_frequencies
from xgail_lib.taxi.learning.evaluation import direction_nll, given_a_move, nll, predict
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import ActionCounts, City
from xgail_lib.taxi.world.grid import DIRECTIONS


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


def measure_fit(policy: Model, observe: Observer) -> Fit:
    city = observe.city
    states, counts = city.test
    learned = predict(policy, observe, states).clip(1e-30)
    predictions = {"learned policy": learned} | {name: make(city)(states) for name, make in BASELINES.items()}
    moved = counts[:, :DIRECTIONS].any()
    scores = {
        name: (nll(p, counts), direction_nll(p, counts) if moved else 0.0) for name, p in predictions.items()
    }
    return Fit(scores, *leads(learned, city.test, city))


def leads(learned: np.ndarray, decisions: ActionCounts, city: City) -> tuple[Interval, Interval]:
    """The lead of the probabilities `learned` (n, 10) over all actions, and over the directions alone."""
    states, counts = decisions
    learned, frequencies = learned.astype(float).clip(1e-30), action_frequencies(city)(states)
    cells = city.space.cell(states)
    return (
        lead_over_frequencies(learned, frequencies, counts, cells),
        lead_over_frequencies(
            given_a_move(learned), given_a_move(frequencies), counts[:, :DIRECTIONS], cells
        ),
    )


def lead_over_frequencies(
    learned: np.ndarray, frequencies: np.ndarray, counts: np.ndarray, cells: np.ndarray
) -> Interval:
    """By how many nats a decision `learned` beats `frequencies`. All three are (states, actions)."""
    gain_if_taken = np.log(learned) - np.log(frequencies)
    gain_by_state = (counts * gain_if_taken).sum(axis=1)
    decisions_by_state = counts.sum(axis=1)
    # Decisions in one cell are alike, so the interval counts cells, and not decisions.
    return clustered_mean(gain_by_state, decisions_by_state, clusters=cells)
