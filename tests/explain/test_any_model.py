"""Models and arrays as people really have them give the same answer as tidy ones, or a clear refusal."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from xgail_lib import explain
from xgail_lib.errors import InputError

SEEN = np.random.default_rng(0).random((2, 6, 9)).astype(np.float32)
WEIGHTS = np.random.default_rng(1).normal(size=(SEEN.size, 2)).astype(np.float32) / 5
GAPS = np.random.default_rng(2).random(SEEN.shape) < 0.2
METHODS = {
    "adaptive": lambda *given, **more: explain.spatial_rise(*given, n_masks=200, **more).signed,
    "mixed": lambda *given, **more: explain.spatial_rise(*given, n_masks=200, sampler="mixed", **more).signed,
    "curves": lambda model, x, target, **more: np.diff(
        explain.deletion_insertion(model, x, SEEN, target, **more).deletion
    ),
    "words": lambda *given, **more: explain.describe(*given, n_masks=200, **more).importance,
    "am": lambda *given, **more: explain.spatial_am(*given, steps=10, **more).observation,
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
covering = pytest.mark.parametrize("method", list(METHODS.values())[:-1], ids=list(METHODS)[:-1])


def tidy(x):
    return (x.flatten(1) @ torch.tensor(WEIGHTS).to(x)).softmax(1)


def edits_its_input(x):
    x -= 0.5
    return tidy(x + 0.5)


def for_numpy(x):
    scores = np.exp(x.astype(float).reshape(len(x), -1) @ WEIGHTS)
    return scores / scores.sum(1, keepdims=True)


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.norm, self.last = nn.BatchNorm2d(2), nn.Linear(SEEN.size, 2)

    def forward(self, x):
        return self.last(nn.functional.dropout(self.norm(x), 0.5, self.training).flatten(1))


class Holder:
    def __init__(self, net):
        self.net = net

    def __call__(self, x):
        return self.net.forward(x)


def same(found, expected, tolerance=2e-4):
    np.testing.assert_allclose(found, expected, atol=tolerance)


@every_method
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (lambda x: tidy(x)[:, 1], 0),
        (lambda x: tidy(x)[:, 1:].squeeze(), 0),
        (lambda x: list(tidy(x)), 1),
        (lambda x: list(tidy(x).T), 1),
        (lambda x: torch.distributions.Categorical(tidy(x)), 1),
        (lambda x: torch.distributions.Normal(tidy(x), 1), torch.tensor(1)),
        (edits_its_input, np.int64(1)),
        (tidy, lambda outputs: 1 - outputs[:, 0]),
        (tidy, np.array([False, True])),
        (lambda x: tidy(x)[:, None, :, None].expand(-1, 1, 2, 3), (1, 2)),
        (lambda x: tidy(x)[:, :, None].expand(-1, 2, 3), np.s_[1, :2]),
        (lambda x: tidy(x)[:, :, None].expand(-1, 2, 3), np.array([[0, 0, 0], [1, 0, 1]], bool)),
    ],
)
def test_outputs_and_targets_of_any_form(method, model, target):
    seen = torch.tensor(SEEN, dtype=torch.float64)
    same(method(model, seen, target), method(tidy, seen, 1))
    np.testing.assert_array_equal(seen, SEEN)


@covering
@pytest.mark.parametrize("model", [for_numpy, lambda x: tidy(x).tolist(), lambda x: 1e9 + tidy(x)])
def test_numpy_functions_lists_and_large_offsets(method, model):
    same(method(model, SEEN, 1), method(tidy, SEEN, 1), 0.003)


def test_a_module_with_a_large_offset_is_run_in_double_precision_as_a_copy():
    net = nn.Sequential(nn.Flatten(), nn.Linear(SEEN.size, 1))
    expected = explain.spatial_rise(net, SEEN, 0).signed
    net[1].bias.data += 1e8
    same(explain.spatial_rise(net, SEEN, 0).signed, expected)
    assert net[1].bias.dtype == torch.float32
    with pytest.warns(UserWarning, match="rounding"):
        explain.spatial_rise(lambda x: net(x), SEEN, 0, n_masks=20)


def test_a_model_s_own_error_is_the_one_raised():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        explain.spatial_rise(tidy, SEEN[:1])


@every_method
@pytest.mark.parametrize(
    "hidden", [np.where(GAPS, np.nan, SEEN), np.ma.array(np.where(GAPS, 1e20, SEEN), mask=GAPS)]
)
@pytest.mark.parametrize("takes_nan", [True, False])
def test_missing_cells_are_never_covered_or_moved(method, hidden, takes_nan):
    means = np.ma.array(SEEN, mask=GAPS).mean((1, 2), keepdims=True).data
    filled = np.where(GAPS, 0 if takes_nan else means, SEEN)
    found = method((lambda x: tidy(x.nan_to_num())) if takes_nan else tidy, hidden, 1)
    expected = method(tidy, filled, 1, valid=~GAPS)
    same(found, np.where(GAPS, np.nan, expected) if method is METHODS["am"] else expected, 0.003)


@pytest.mark.parametrize(
    "measure", [explain.gi_star, explain.morans_i, partial(explain.segment, threshold=0.8)]
)
def test_hotspots_respect_a_masked_array(measure):
    same(measure(np.ma.array(np.where(GAPS, -999, SEEN), mask=GAPS)), measure(SEEN, valid=~GAPS))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64, np.int8, bool])
def test_a_ranking_of_any_type_is_read_the_same_way(dtype):
    ranking = (SEEN * 3).astype(int).astype(dtype)
    found, expected = (explain.deletion_insertion(tidy, SEEN, r, 1) for r in (ranking, ranking.astype(float)))
    same(found, expected)


def test_scores_leave_out_what_is_missing():
    assert explain.auroc([np.nan, 1, 2, 3], [0, 0, 1, 1]) == 1
    assert explain.agreement(np.ma.array([9, 1, 2, 3], mask=[1, 0, 0, 0]), [0, 1, 2, 3]) == pytest.approx(1)


def test_a_list_of_baselines_is_one_for_each_channel():
    found = explain.deletion_insertion(
        lambda x: x[:, 1, 0, 0], SEEN[:, :2, :2], SEEN[:, :2, :2], baseline=[5, 7]
    )
    assert found.deletion[-1] == 7


@every_method
@pytest.mark.filterwarnings("ignore")  # torch warns that tracing is deprecated
@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: lambda x: net.forward(x),
        lambda net: partial(Noisy.forward, net),
        Holder,
        lambda net: torch.jit.script(net),
        lambda net: torch.jit.trace(net, torch.rand(3, *SEEN.shape), check_trace=False),
    ],
)
def test_training_mode_is_off_however_the_net_is_called(method, wrap):
    net = Noisy()
    model = wrap(net)
    before = net.norm.running_mean.clone()
    found = method(model, SEEN, 1)
    assert net.training and torch.equal(net.norm.running_mean, before)
    same(found, method(net.eval(), SEEN, 1), 0.003)


@pytest.mark.filterwarnings("ignore")
def test_a_traced_net_that_cannot_be_replaced_is_refused():
    traced = torch.jit.trace(Noisy(), torch.rand(3, *SEEN.shape), check_trace=False)
    with pytest.raises(InputError, match="traced in training mode"):
        explain.spatial_rise(lambda x: traced(x), SEEN)


@covering
@pytest.mark.parametrize("model", [lambda x: tidy(x + torch.rand(x.shape)), lambda x: tidy(x - x.mean(0))])
def test_a_model_that_is_random_or_mixes_its_batch_is_refused(method, model):
    torch.manual_seed(0)
    with pytest.raises(InputError, match="two answers"):
        method(model, SEEN, 1)


def test_the_first_thread_to_finish_does_not_switch_training_back_on():
    net = Noisy()
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def run(arrive, wait_for):
        def model(x):
            arrive.set()
            assert wait_for.wait(30)
            return net(x)

        return explain.spatial_rise(model, SEEN, n_masks=50).signed

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, first_in, second_in)
        first.add_done_callback(lambda _: first_out.set())
        assert first_in.wait(30)
        second = pool.submit(run, second_in, first_out)
    assert net.training and not net.norm.running_mean.any()
    for found in (first, second):
        same(found.result(), explain.spatial_rise(net.eval(), SEEN, n_masks=50).signed)


@pytest.mark.parametrize("sampler", ["adaptive", "mixed"])
def test_large_results_are_compact_and_endless_ones_refused(sampler, monkeypatch):
    expected = explain.spatial_rise(tidy, SEEN, sampler=sampler, n_masks=100)
    monkeypatch.setattr("xgail_lib.explain.rise.LARGE_RESULT", 100)
    monkeypatch.setattr("xgail_lib.explain.estimators.AT_ONCE", 100)
    found = explain.spatial_rise(tidy, SEEN, sampler=sampler, n_masks=100)
    assert found.importance.dtype == np.float32
    same([found.importance, found.stderr], [expected.importance, expected.stderr], 1e-6)
    with pytest.raises(InputError, match="Choose one with `target`"):
        explain.spatial_rise(lambda x: x, torch.rand(1, 200, 200), sampler=sampler)


def test_spatial_am_gives_the_same_answer_in_any_units():
    unit, offset = np.array([[30.0, 9000.0], [270.0, 95_000.0]], np.float32)[..., None, None]

    def physical(x):
        return tidy((x - torch.tensor(offset)) / torch.tensor(unit))

    given = explain.spatial_am(physical, offset + unit * SEEN, 1, bounds=(offset, offset + unit))
    same((given.observation - offset) / unit, explain.spatial_am(tidy, SEEN, 1).observation, 0.003)
    default = explain.spatial_am(physical, offset + unit * SEEN, 1)
    shifted = explain.spatial_am(lambda x: tidy(x + 5), SEEN - 5, 1)
    same((default.observation - offset) / unit, shifted.observation + 5, 0.003)
    assert default.output > tidy(torch.tensor(SEEN[None]))[0, 1]


def test_a_data_array_keeps_its_labels_and_others_are_aligned_to_it():
    xr = pytest.importorskip("xarray")
    coords = {"field": ["heat", "rain"], "lat": np.arange(6.0), "lon": np.arange(9.0) / 2}
    seen = xr.DataArray(SEEN, coords)
    land = (seen.sel(field="heat", drop=True) > 0.3).sortby("lat", ascending=False).T
    found = explain.spatial_rise(tidy, seen, channels=["rain"], valid=land)
    assert found.importance.dims == ("output", *coords) and found.stderr.lon.equals(seen.lon)
    same(found.signed, explain.spatial_rise(tidy, SEEN, channels=[1], valid=SEEN[0] > 0.3).signed)
    for result in (explain.spatial_am(tidy, seen, 0, steps=2).observation, explain.gi_star(seen)):
        assert result.coords.equals(seen.coords)
    text = explain.describe(lambda x: x[:, 1, 2, 3], seen, baseline=0).text
    assert "high rain round lat 2.0, lon 1.5" in text
    with pytest.raises(InputError, match="labels do not match"):
        explain.spatial_rise(tidy, seen, valid=land.assign_coords(lat=land.lat + 0.5))
