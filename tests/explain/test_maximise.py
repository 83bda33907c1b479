import numpy as np
import pytest
import torch

from xgail_lib import explain
from xgail_lib.errors import InputError

MEAN = np.random.default_rng(0).random((2, 5, 7)).astype(np.float32)
SLOPES = np.random.default_rng(1).normal(size=(3, *MEAN.shape)).astype(np.float32)


def linear(x):
    return x.flatten(1) @ torch.from_numpy(SLOPES).flatten(1).T


@pytest.mark.parametrize("weight", [20.0, 98.0, 1000.0])
def test_a_linear_model_gets_its_closed_form(weight):
    found = explain.spatial_am(linear, MEAN, 1, weight=weight)
    exact = np.clip(MEAN + SLOPES[1] * MEAN.size / (2 * weight), 0, 1)
    np.testing.assert_allclose(found.observation, exact, atol=3e-3)
    assert found.output == pytest.approx((SLOPES[1] * found.observation).sum(), abs=1e-4)
    assert found.realness == pytest.approx(-np.mean((found.observation - MEAN) ** 2), rel=1e-4)
    assert found.history.max() == pytest.approx(found.output + weight * found.realness, abs=1e-4)


@pytest.mark.parametrize(("regulariser", "least_slope"), [("none", 0), ("l1", 0.5)])
def test_plain_and_l1_switch_on_the_cells_that_pay(regulariser, least_slope):
    found = explain.spatial_am(linear, MEAN, 0, regulariser=regulariser, weight=0.5, rate=0.1)
    clear = np.abs(SLOPES[0] - least_slope) > 0.1
    np.testing.assert_allclose(found.observation[clear], (SLOPES[0] > least_slope)[clear], atol=1e-3)


def test_l2_reaches_what_scipy_reaches():
    from scipy.optimize import minimize

    def loss(x):
        return 4 * np.linalg.norm(x) - SLOPES[0].ravel() @ x

    best = minimize(loss, MEAN.ravel(), bounds=[(0, 1)] * MEAN.size).fun
    found = explain.spatial_am(linear, MEAN, 0, regulariser="l2", weight=4)
    assert found.history.max() == pytest.approx(-best, rel=1e-3)


def test_an_unlikely_target_does_not_stall_at_the_mean():
    def shy(x):
        return torch.sigmoid(3 * (linear(x) - linear(torch.from_numpy(MEAN)[None])) - 12)

    assert explain.spatial_am(shy, MEAN, 0, weight=20, ease_in=0).output < 0.01
    assert explain.spatial_am(shy, MEAN, 0, weight=20).output > 0.9


def test_a_batch_gives_what_each_problem_gives_alone():
    means, targets, weights = np.stack([MEAN, 1 - MEAN, MEAN / 2]), [2, 0, 1], [50, 98, 300]
    together = explain.spatial_am(linear, means, targets, weight=weights)
    for index, (mean, target, weight) in enumerate(zip(means, targets, weights, strict=True)):
        alone = explain.spatial_am(linear, mean, target, weight=weight)
        np.testing.assert_allclose(together.observation[index], alone.observation, atol=3e-3)


def test_only_chosen_channels_and_valid_cells_move():
    valid = MEAN[0] > 0.4
    with torch.no_grad():
        found = explain.spatial_am(linear, MEAN, 0, channels=[1], valid=valid, start=0.0)
    np.testing.assert_array_equal(found.observation != MEAN, [valid & False, valid])


def test_a_net_keeps_its_mode_and_gains_no_gradients():
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(0.5), torch.nn.Linear(MEAN.size, 2))
    first, second = (explain.spatial_am(net, MEAN, 0, steps=10).observation for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert net.training and net[2].weight.grad is None


def test_the_chain_explains_the_observation_that_it_made():
    ideal, found = explain.am_then_rise(linear, MEAN, 2, n_masks=100)
    np.testing.assert_array_equal(
        found.importance, explain.spatial_rise(linear, ideal.observation, n_masks=100).importance
    )
    assert ideal.output > (SLOPES[2] * MEAN).sum()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": lambda x: linear(x) * np.nan}, "returned NaN"),
        ({"model": lambda x: linear(x) + (x - 0.001).log().sum((1, 2, 3))[:, None] * 0, "weight": 0}, "NaN"),
        ({"model": lambda x: linear(x).detach().numpy()}, "differentiate"),
        ({"mean": MEAN * 9, "bounds": (0, 1)}, "hold the mean"),
        ({"bounds": 1}, "a pair"),
        ({"target": None}, "Choose one"),
        ({"target": 3}, "from 0 to 2"),
        ({"target": -1}, "from 0 to 2"),
        ({"weight": -1}, "weight >= 0"),
        ({"target": [0, 1], "weight": [1, 2, 3]}, "same number"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        explain.spatial_am(**{"model": linear, "mean": MEAN, "target": 0} | change)
