import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xgail_lib import explain
from xgail_lib.errors import InputError

seeds = st.integers(0, 10_000)


def bumpy(seed, shape=(9, 12)):
    return np.random.default_rng(seed).random(shape).cumsum(-1) % 2 + 0.1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("holes", [False, True])
def test_gi_star_and_morans_i_equal_esda(holes):
    from esda import G_Local, Moran
    from libpysal.weights import lat2W, w_subset

    values = bumpy(0)
    valid = np.random.default_rng(1).random(values.shape) > 0.15 * holes
    weights = w_subset(lat2W(*values.shape, rook=False), np.flatnonzero(valid).tolist())
    theirs = G_Local(values[valid], weights, transform="B", star=True, permutations=0).Zs
    np.testing.assert_allclose(explain.gi_star(values, valid=valid)[valid], theirs, atol=1e-9)
    assert explain.morans_i(values, valid=valid) == pytest.approx(
        Moran(values[valid], weights, transformation="B", permutations=0).I
    )


def test_gi_star_of_a_lone_peak_is_known():
    peak = np.zeros((5, 5))
    peak[2, 2] = 1
    # (1 - 9/25) / (sqrt(24)/25 * sqrt((25 * 9 - 81) / 24)) = 4/3
    np.testing.assert_allclose(explain.gi_star(peak)[1:4, 1:4], 4 / 3)


@given(seeds, st.floats(-1e3, 1e3), st.floats(1e-3, 1e3))
def test_gi_star_ignores_units_even_when_the_mean_is_negative(seed, shift, scale):
    values = bumpy(seed)
    np.testing.assert_allclose(explain.gi_star(scale * values + shift), explain.gi_star(values), atol=1e-6)


def test_one_nan_spoils_only_its_own_cell():
    values = bumpy(2)
    valid = np.ones(values.shape, bool)
    valid[3, 4] = False
    scores = explain.gi_star(np.where(valid, values, np.nan))
    np.testing.assert_allclose(scores, explain.gi_star(values, valid=valid))
    assert np.count_nonzero(scores) == valid.sum()


@pytest.mark.parametrize("level", [0.0, 0.1, -7.3, 1e9 / 3, np.nan])
def test_a_constant_map_has_no_hotspots(level):
    flat = np.full((15, 15), level)
    assert not explain.gi_star(flat).any()
    assert len(np.unique(explain.segment(flat, 0))) == flat.size


def flood_fill(scores, threshold):
    sign, labels = np.sign(scores) * (np.abs(scores) > threshold), np.full(scores.shape, -1)
    for start in np.ndindex(scores.shape):
        todo, label = [start], labels.max() + 1
        while todo:
            cell = todo.pop()
            if labels[cell] < 0:
                labels[cell] = label
                touching = (np.abs(np.indices(scores.shape).T - cell).T <= 1).all(0)
                todo += map(tuple, np.argwhere(touching & (sign == sign[cell]) & (sign != 0)))
    return labels


@given(seeds, st.floats(0, 2))
def test_clusters_are_those_of_a_flood_fill_in_every_map_of_a_batch(seed, threshold):
    maps = bumpy(seed, (2, 6, 7))
    wanted = [flood_fill(explain.gi_star(values), threshold) for values in maps]
    np.testing.assert_array_equal(explain.segment(maps, threshold), wanted)


@given(seeds, st.integers(1, 20))
def test_a_cap_only_splits_clusters(seed, cap):
    whole, capped = (explain.segment(bumpy(seed), 0.3, max_size=size).ravel() for size in (None, cap))
    assert np.bincount(capped).max() <= cap
    assert len(set(zip(capped, whole, strict=True))) == len(set(capped))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explain.gi_star(np.ones(5)), "shape"),
        (lambda: explain.gi_star(np.ones((5, 5)), valid=np.ones((4, 4))), "valid has shape"),
        (lambda: explain.segment(np.ones((5, 5)), -1), "0 or more"),
        (lambda: explain.segment(np.ones((3, 5, 5)), [1, 1]), "one for each"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
