"""The benchmark's scoring, against known answers. The rehearsal of chapter 13 runs the studies themselves."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from xgail_lib import explain
from xgail_lib.course.records import Lab
from xgail_lib.course.studies.explain import contest, error_bars, peers, weather
from xgail_lib.explain.adaptive import Tree


@pytest.fixture(scope="module")
def case():
    """The formula in which two causes need each other."""
    return weather.cases_for(Lab("cpu", 0.002), weather.VALIDATION_SEEDS)[2]


def test_average_precision_equals_scikit_learns():
    scores, truth = np.random.default_rng(0).integers(0, 9, 60), np.arange(60) < 20
    assert weather.average_precision(scores[:20], scores[20:]) == pytest.approx(
        average_precision_score(truth, scores)
    )


def test_only_the_right_cells_with_the_right_sign_score(case):
    true = np.tensordot(case.signs, case.causes, 1)
    assert case.score(true) == 1
    assert max(case.score(-true), case.score(true.sum((1, 2), keepdims=True) + 0 * true)) < 0.1
    assert case.score(contest.ours(case.model, case.observation, case.baseline, 200)) > 0.9


@pytest.mark.parametrize("peer", [peers.occlusion, peers.lime, peers.rise, peers.integrated_gradients])
def test_peers_keep_to_their_calls_and_find_the_causes(case, peer):
    [(score, calls, _)] = contest._trials(peer, [case], 300)
    assert score > 0.4 and calls <= 300


def test_with_calls_enough_the_map_is_the_owen_value(case):
    tree, rng = Tree((case.observation - case.baseline).double().numpy()), np.random.default_rng(0)
    entries = np.flatnonzero(case.causes.any(0))
    truth = np.array([error_bars.owen_value(case, tree, entry, rng) for entry in entries])
    found = explain.spatial_rise(case.model, case.observation, 0, n_masks=5000).signed.flat[entries]
    assert np.linalg.norm(found - truth) < 0.15 * np.linalg.norm(truth)


def test_the_cost_of_a_score_is_interpolated_in_the_logarithm():
    assert contest.cost_to_reach(0.5, np.array([0.4, 0.6]), np.array([10, 1000])) == pytest.approx(100)


def test_the_references_example_runs():
    page, names = (Path(__file__).parents[2] / "book/explain_reference.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names)
    plt.close(names["figure"])
    assert "raised by high temperature near Lyon" in names["said"].text
