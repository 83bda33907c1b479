import weakref

import numpy as np
import pytest
import torch

from xgail_lib import explain
from xgail_lib.errors import InputError
from xgail_lib.explain.masks import ClusterMasks, SmoothMasks
from xgail_lib.explain.rise import SAMPLERS

SEEN = (np.random.default_rng(0).random((2, 6, 9)).cumsum(-1) / 6).astype(np.float32)
WEIGHTS = np.random.default_rng(1).normal(size=(3, *SEEN.shape)).astype(np.float32)
COVER, ALPHA = 0.3, 0.3


def linear(x):
    return x.flatten(1) @ torch.from_numpy(WEIGHTS).flatten(1).T


def curved(x):
    return linear(x).div(3).softmax(1)


def assert_within_errors(found, exact, slack=1e-4):
    assert (np.abs(found.importance - exact) <= 4.5 * found.stderr + slack).all()


@pytest.mark.parametrize("estimator", ["controlled", "balanced", "eq11"])
@pytest.mark.parametrize(("sampler", "alpha"), [("spatial", ALPHA), ("solid", 0), ("pixel", 0)])
def test_a_linear_model_gets_its_closed_form(sampler, alpha, estimator):
    found = explain.spatial_rise(
        linear, SEEN, sampler=sampler, estimator=estimator, baseline=0, n_masks=20_000
    )
    labels, mean = found.clusters.ravel(), (1 - alpha) * (1 - COVER) + alpha / 2
    covariance = (labels[:, None] == labels) * (1 - alpha) ** 2 * COVER * (1 - COVER)
    covariance += np.eye(len(labels)) * alpha**2 / 12
    exact = (WEIGHTS * SEEN).reshape(3, -1) @ (covariance + mean**2) / mean
    assert_within_errors(found, exact.reshape(WEIGHTS.shape))
    assert found.stderr.max() < (0.1 if estimator == "eq11" else 0.03)


def test_a_product_of_two_cells_gets_its_closed_form():
    found = explain.spatial_rise(
        lambda x: x[:, 0, 0, :1] * x[:, 0, 2, 2:3],
        np.ones((1, 3, 3)),
        sampler="pixel",
        baseline=0,
        n_masks=20_000,
    )
    exact = np.full((1, 1, 3, 3), (1 - COVER) ** 2)
    exact[..., 0, 0] = exact[..., 2, 2] = 1 - COVER
    assert_within_errors(found, exact)


def test_smooth_masks_are_enlarged_and_cropped_grids():
    masks = SmoothMasks(torch.zeros(1, 15, 15), COVER, seed=0).draw(2000)[0].view(-1, 15, 15)
    assert masks.mean() == pytest.approx(1 - COVER, abs=0.01)
    # Seven knots make a row piecewise linear, so rows and columns each span at most seven dimensions.
    assert torch.linalg.matrix_rank(masks, atol=1e-4).max() == 7


def test_cluster_masks_follow_eq_9():
    masks, trend = ClusterMasks(torch.tensor([0, 0, 1]), COVER, ALPHA, seed=0).draw(20_000)
    kept = trend[:, [0, 0, 1]] == 1
    assert kept.float().mean() == pytest.approx(1 - COVER, abs=0.01)
    for values, low in ((masks[kept], 1 - ALPHA), (masks[~kept], 0)):
        np.testing.assert_allclose(
            np.quantile(values, [0, 0.5, 1]), low + ALPHA * np.array([0, 0.5, 1]), atol=0.01
        )


def test_mixed_is_the_mean_of_its_two_families():
    parts = [explain.spatial_rise(curved, SEEN, sampler=name, n_masks=400) for name in ("spatial", "rise")]
    mixed = explain.spatial_rise(curved, SEEN, sampler="mixed", n_masks=800)
    np.testing.assert_allclose(mixed.importance, (parts[0].importance + parts[1].importance) / 2, atol=1e-6)


@pytest.mark.parametrize("options", [*({"sampler": name} for name in SAMPLERS), {"estimator": "balanced"}])
def test_standard_errors_match_the_spread_between_seeds(options):
    runs = [explain.spatial_rise(curved, SEEN, n_masks=300, seed=seed, **options) for seed in range(30)]
    spread = np.std([run.importance for run in runs], 0, ddof=1).mean()
    assert np.mean([run.stderr for run in runs]) == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize("sampler", ["adaptive", *SAMPLERS])
def test_batch_size_changes_nothing(sampler):
    first, *others = (
        explain.spatial_rise(curved, SEEN, sampler=sampler, n_masks=200, batch_size=size)
        for size in (1, 7, 999)
    )
    for other in others:
        np.testing.assert_allclose(other.importance, first.importance, atol=1e-5)


def test_memory_does_not_grow_with_the_number_of_masks():
    batches, held = [], []

    def watched(x):
        outputs = linear(x)
        batches.extend(weakref.ref(tensor.untyped_storage()) for tensor in (x, outputs))
        held.append(sum(storage.nbytes() for batch in batches if (storage := batch()) is not None))
        return outputs

    explain.spatial_rise(watched, SEEN, sampler="spatial", n_masks=6000, batch_size=50)
    assert max(held) < 4 * 50 * SEEN.nbytes


def test_only_chosen_channels_and_valid_cells_are_masked():
    valid, changed = SEEN[0] > 0.3, np.zeros(SEEN.shape, bool)

    def watched(x):
        changed[:] |= (x.numpy() != SEEN).any(0)
        return linear(x)

    found = explain.spatial_rise(watched, SEEN, channels=[1], valid=valid, n_masks=100, sampler="mixed")
    np.testing.assert_array_equal(changed, [valid & False, valid])
    assert not found.signed[:, ~changed].any()


def test_the_mean_as_baseline_reveals_a_cell_that_is_zero():
    seen = np.ones((1, 4, 4))
    seen[0, 1, 2] = 0
    zero, mean = (
        explain.spatial_rise(lambda x: 1 - x[:, 0, 1, 2:3], seen, sampler="pixel", baseline=fill).signed[0]
        for fill in (0.0, "mean")
    )
    assert np.abs(zero).max() < 1e-5
    assert mean[0, 1, 2] == pytest.approx(COVER * 15 / 16, abs=0.01)


@pytest.mark.parametrize("wrap", [lambda net: net, lambda net: net.forward, lambda net: lambda x: net(x)])
def test_a_model_left_in_training_mode_invents_no_importance(wrap):
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.BatchNorm1d(SEEN.size), torch.nn.Dropout(0.5))
    left_on = explain.spatial_rise(wrap(net), SEEN, n_masks=100)
    assert all(module.training for module in net.modules()) and not net[1].running_mean.any()
    np.testing.assert_array_equal(
        left_on.importance, explain.spatial_rise(net.eval(), SEEN, n_masks=100).importance
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 30), (3, 40, 2)])
@pytest.mark.parametrize("sampler", ["adaptive", *SAMPLERS])
def test_a_constant_model_of_any_size_has_no_importance(shape, sampler):
    found = explain.spatial_rise(
        lambda x: np.full((len(x), 2), 0.4), torch.rand(shape), sampler=sampler, n_masks=50
    )
    np.testing.assert_allclose(found.importance, np.full((2, *shape), 0.4), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": lambda x: linear(x) * np.nan}, "returned NaN"),
        ({"model": lambda x: linear(x).sum()}, r"to \(N, outputs\)"),
        ({"observation": SEEN[0]}, "must have shape"),
        ({"observation": SEEN * np.nan}, "nothing but NaN"),
        ({"channels": [-1]}, "channels must"),
        ({"channels": 0}, "channels must be a list"),
        ({"model": lambda x: (linear(x), x)}, "returned a tuple"),
        ({"seed": -1}, "seed must"),
        ({"sampler": "lime"}, "sampler must"),
        ({"sampler": "adaptive", "max_size": 4}, "takes no max_size"),
        ({"sampler": "rise", "together": True}, "takes no together"),
        ({"baseline": np.nan}, "baseline is NaN"),
        ({"valid": np.ones((3, 6, 9))}, "valid has shape"),
        ({"target": 3}, "from 0 to 2"),
        ({"target": [0, 1]}, "from 0 to 2"),
        ({"target": 1.5}, "from 0 to 2"),
        ({"model": lambda x: np.array(["rain"] * len(x))}, "must return numbers"),
        ({"model": object()}, "module or a function"),
        ({"n_masks": 0}, "n_masks"),
        ({"baseline": "median"}, "baseline must"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        explain.spatial_rise(**{"model": linear, "observation": SEEN} | change)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-4), (torch.bfloat16, 0.05)])
def test_a_plain_function_gets_the_observations_type(dtype, tolerance):
    weights = torch.from_numpy(WEIGHTS).flatten(1).T.to(dtype)
    seen = torch.from_numpy(SEEN).to(dtype)
    found = explain.spatial_rise(lambda x: x.flatten(1) @ weights, seen, sampler="pixel")
    expected = explain.spatial_rise(linear, seen.float().numpy(), sampler="pixel")
    np.testing.assert_allclose(found.signed, expected.signed, atol=tolerance)


def test_a_setting_of_the_random_samplers_selects_spatial_rise():
    implied, named = (
        explain.spatial_rise(curved, SEEN, max_size=4, n_masks=100, **extra)
        for extra in ({}, {"sampler": "spatial"})
    )
    np.testing.assert_array_equal(implied.signed, named.signed)
