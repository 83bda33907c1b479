import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib import explain

SEEN = np.random.default_rng(0).normal(size=(2, 12, 17))
WEST, EAST = np.s_[..., 0, 2:5, 1:4], np.s_[..., 1, 6:9, 11:15]
SEEN[WEST] = SEEN[EAST] = 2


def west(x):
    return x[WEST].mean((1, 2)) / 2


def east(x):
    return x[EAST].mean((1, 2)) / 2


def test_with_calls_enough_a_linear_model_is_explained_exactly():
    weights = torch.tensor(np.random.default_rng(1).normal(size=SEEN.shape))
    found = explain.spatial_rise(lambda x: (x * weights).sum((1, 2, 3)), torch.tensor(SEEN), 0, n_masks=10**5)
    exact = weights.numpy() * (SEEN - SEEN.mean((1, 2), keepdims=True))
    np.testing.assert_allclose(found.signed, exact, atol=1e-9)
    assert found.calls < 15_000  # it stops when nothing is left to learn


@pytest.mark.parametrize(
    "rule", [torch.mul, torch.maximum, lambda a, b: (a > 0.5) & (b > 0.5), lambda a, b: (a > 0.5) | (b > 0.5)]
)
def test_causes_that_need_or_replace_each_other_share_the_credit(rule):
    found = explain.spatial_rise(lambda x: rule(west(x), east(x)), SEEN, 0, baseline=0).signed
    assert (found[WEST].sum(), found[EAST].sum()) == pytest.approx((0.5, 0.5), abs=0.1)


def test_opposite_causes_that_cancel_in_one_channel_are_both_found():
    seen = np.ones((1, 16, 16))
    found = explain.spatial_rise(
        lambda x: x[:, 0, 2, 2] - x[:, 0, 3, 5], seen, 0, baseline=0, n_masks=200
    ).signed
    assert (found[0, 2, 2], found[0, 3, 5], np.abs(found).sum()) == pytest.approx((1, -1, 2))


def test_one_cell_among_fifty_thousand_is_found_in_three_hundred_calls():
    seen = np.random.default_rng(0).normal(size=(3, 128, 128))
    found = explain.spatial_rise(lambda x: x[:, 1, 77, 30], seen, 0, baseline=0, n_masks=300)
    assert found.signed[1, 77, 30] == pytest.approx(seen[1, 77, 30])
    assert np.count_nonzero(found.signed) == 1


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(5, 200), st.booleans())
def test_the_map_adds_up_to_the_change_in_output_within_the_calls_allowed(seed, calls, together):
    rng, asked = np.random.default_rng(seed), []
    seen = torch.tensor(rng.normal(size=rng.integers(1, 7, 3)))
    weights = torch.tensor(rng.normal(size=(seen.numel(), 3)))

    def model(x):
        asked.append(len(x))
        return (x.flatten(1) @ weights).softmax(1)

    found = explain.spatial_rise(model, seen, n_masks=calls, seed=seed, together=together)
    assert found.calls == sum(asked) <= calls
    np.testing.assert_allclose(
        found.signed.sum((1, 2, 3)) + found.mean_output, model(seen[None])[0], atol=1e-9
    )


def test_together_never_parts_the_channels_of_a_cell():
    def model(x):
        assert torch.equal(x[:, 0] == 0, x[:, 1] == 0)
        return west(x)

    found = explain.spatial_rise(model, SEEN, 0, baseline=0, together=True, n_masks=200)
    assert found.signed.sum(0)[WEST[2:]] == pytest.approx(1 / 9, abs=0.01)


@pytest.mark.parametrize("sampler", [None, "mixed"])
def test_units_and_offsets_change_nothing(sampler):
    unit, offset = torch.tensor([[6.0, 900.0], [285.0, 101_300.0]], dtype=torch.float64)[..., None, None]

    def model(x):
        return (west(x) - east(x) ** 2).sigmoid()

    plain = explain.spatial_rise(model, torch.tensor(SEEN), 0, sampler=sampler, n_masks=100).signed
    physical = explain.spatial_rise(
        lambda x: model((x - offset) / unit),
        offset + unit * torch.tensor(SEEN),
        0,
        sampler=sampler,
        n_masks=100,
    ).signed
    np.testing.assert_allclose(physical, plain, atol=1e-6)
    assert plain[WEST].mean() > 0 > plain[EAST].mean()


def test_regions_under_the_finest_share_are_not_halved():
    found = explain.spatial_rise(west, SEEN[:, :8, :16], 0, together=True, finest=0.1)
    assert np.bincount(found.clusters.ravel()).tolist() == [16] * 16
