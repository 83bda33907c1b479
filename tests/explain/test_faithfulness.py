import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xgail_lib import explain
from xgail_lib.errors import InputError

SEEN = np.array([[[4.0, 1.0], [2.0, 3.0]]])


def total(x):
    return x.sum((1, 2, 3))[:, None]


def test_curves_of_a_sum_are_known():
    found = explain.deletion_insertion(total, SEEN, SEEN, 0, steps=4, baseline=0)
    assert found.deletion.tolist() == [10, 6, 3, 1, 0]
    assert found.insertion.tolist() == [0, 4, 7, 9, 10]
    assert found.areas == (3.75, 6.25)
    filled = explain.deletion_insertion(total, SEEN, SEEN, 0, steps=4)
    assert filled.deletion.tolist() == [10, 8.5, 8, 8.5, 10]


def test_a_flat_ranking_removes_the_same_area_in_a_random_order():
    flat = explain.deletion_insertion(total, SEEN**0, SEEN * 0, 0, steps=4, baseline=0)
    assert flat.deletion.tolist() == [4, 3, 2, 1, 0]
    firsts = {
        explain.deletion_insertion(total, SEEN, SEEN * 0, 0, steps=4, baseline=0, seed=s).insertion[1]
        for s in range(30)
    }
    assert firsts == {1, 2, 3, 4}


def test_model_free_rankings_point_where_they_say():
    seen = np.zeros((1, 5, 5))
    seen[0, 0, 1] = -3
    rankings = explain.model_free_rankings(seen)
    assert (rankings["centre"].argmax(), rankings["magnitude"].argmax()) == (12, 1)


def test_randomising_shuffles_a_copy():
    net = torch.nn.Linear(30, 4)
    before, shuffled = net.weight.clone(), explain.randomised(net).weight
    assert torch.equal(net.weight, before) and not torch.equal(shuffled, before)
    assert torch.equal(shuffled.flatten().sort().values, before.flatten().sort().values)


@given(st.integers(0, 10_000))
def test_auroc_and_agreement_equal_scipy(seed):
    first, second = np.random.default_rng(seed).integers(0, 6, (2, 40))
    truth = np.arange(40) < 15
    assert explain.auroc(first, truth) == pytest.approx(
        stats.mannwhitneyu(first[:15], first[15:])[0] / (15 * 25)
    )
    assert explain.agreement(first, second) == pytest.approx(stats.spearmanr(first, second)[0])


def test_bad_input_is_named():
    with pytest.raises(InputError, match="shaped like"):
        explain.deletion_insertion(total, SEEN, SEEN[0], 0)
    with pytest.raises(InputError, match="from 0 to 0"):
        explain.deletion_insertion(total, SEEN, SEEN, 1)
    with pytest.raises(InputError, match="both true and false"):
        explain.auroc([1, 2], [True, True])


def test_a_plain_function_has_no_weights_to_shuffle():
    with pytest.raises(InputError, match="Only a torch module"):
        explain.randomised(lambda x: x)
