"""The report's judgements, on policies and numbers whose right verdict is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.taxi.explaining.atlas import busiest_states
from xgail_lib.taxi.explaining.cautions import cautions
from xgail_lib.taxi.learning.baselines import action_frequencies
from xgail_lib.taxi.learning.fit import measure_fit
from xgail_lib.taxi.world.city import ActionCounts


def constant(probabilities):
    return lambda seen: torch.as_tensor(probabilities).float().expand(len(seen), -1)


def test_a_policy_no_better_than_frequencies_is_not_explained(small_city):
    observe, usual = taxi.Observer(small_city), action_frequencies(small_city)(np.zeros(1))
    blurred = constant(0.9 * usual + 0.01)
    fit = measure_fit(blurred, observe)
    assert fit.lead[0] == pytest.approx(
        fit.scores["action frequencies"][0] - fit.scores["learned policy"][0], abs=1e-6
    )
    assert not fit.beats_frequencies
    assert not fit.is_worth_explaining
    assert "draw no conclusions" in cautions(blurred, observe, small_city.state(1.04, 1.04, "10:00"))[0]


def test_a_lead_on_stopping_alone_is_not_enough(small_city):
    """Test decisions that stay far more often than training's, and a policy that knows only that."""
    stays = np.eye(10, dtype=int)[8]
    city = replace(small_city, test=ActionCounts(small_city.test.states, small_city.test.counts + stays))
    fit = measure_fit(constant(0.05 + 0.5 * stays), taxi.Observer(city))
    assert fit.beats_frequencies
    assert not fit.is_worth_explaining


def test_a_day_without_data_brings_a_caution(small_city):
    observe, uniform = taxi.Observer(small_city), constant(np.full(10, 0.1))
    for day, expected in (("monday", False), ("sunday", True)):
        said = cautions(uniform, observe, small_city.state(1.04, 1.04, "00:10", day))
        assert any("no training data" in caution for caution in said) == expected


def test_the_busiest_places_lie_apart_at_their_busiest_time(small_city):
    cells, north = small_city.grid.cells, np.eye(10, dtype=int)[0]
    moves = {(200, 20): 50, (30, 20): 10, (200, 21): 30, (287, 100): 10}
    states = np.array([moment * cells + cell for moment, cell in moves])
    city = replace(small_city, train=ActionCounts(states, np.outer(list(moves.values()), north)))
    assert busiest_states(city) == [(states[0], 0.6), (states[3], 0.1)]
