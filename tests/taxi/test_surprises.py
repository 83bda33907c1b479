import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from xgail_lib.course.studies.taxi import surprises
from xgail_lib.support.intervals import mean_interval


def measure(responds, knows):
    moves, pickups, grid = surprises.eventful_town(responds, knows, days=8, taxis=60, minutes=300)
    found = surprises.responses(moves, pickups, grid, dict.fromkeys(range(8), 0))
    return {name: mean_interval(values) for name, values in found.items()}


def test_a_response_shows_in_the_past_alone_and_knowledge_in_the_future_too():
    responding, informed = measure(0.2, 0), measure(0, 0.6)
    assert responding["past"].mean == pytest.approx(0.2, abs=0.06)
    assert abs(responding["future"].mean) < 0.04 and abs(responding["other_day"].mean) < 0.04
    assert informed["future"].low > 0.04 and abs(informed["lead"].mean) < 0.04 < responding["lead"].low


def test_indifferent_drivers_show_nothing():
    assert all(abs(found.mean) < 0.03 for found in measure(0, 0).values())


def test_the_logit_agrees_with_a_general_optimiser():
    rng = np.random.default_rng(0)
    features, offset = rng.normal(size=(500, 8, 2)), rng.normal(size=(500, 8))
    chosen = (offset + features @ [0.5, -0.3] + rng.gumbel(size=offset.shape)).argmax(1)
    best = minimize(lambda w: -log_softmax(offset + features @ w, 1)[np.arange(500), chosen].mean(), [0, 0])
    np.testing.assert_allclose(surprises.conditional_logit(features, offset, chosen), best.x, atol=1e-3)
