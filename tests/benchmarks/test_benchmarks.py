"""The benchmarks' own machinery, and those jobs that need no other environment, on a tiny budget."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.apart import call_apart
from benchmarks.speed import cases, exploring, hotspots, masking, maximising, saliency, sweep
from benchmarks.timing import Disagreement, race, ratio
from xgail_lib import explain
from xgail_lib.course.records import Lab, all_figures
from xgail_lib.course.studies.taxi.scale import cost_of
from xgail_lib.errors import InputError

PAGE = Path(__file__).parents[2] / "book" / "performance.md"
TINY = Lab("cpu", 0.002)


def test_a_ratio_is_a_geometric_mean_whose_interval_holds_it():
    figures = ratio("r", np.array([2.0, 16.0]), np.array([1.0, 2.0]))
    assert figures["r.low"] < figures["r"] == pytest.approx(4)
    assert figures["r.low"] * figures["r.high"] == pytest.approx(16)


def test_sides_warm_up_and_then_take_turns():
    calls = []
    seconds, answers = race({name: lambda name=name: calls.append(name) or name for name in "ab"}, rounds=2)
    assert calls == list("ababab")
    assert answers == {"a": "a", "b": "b"}
    assert [len(spent) for spent in seconds.values()] == [2, 2]


def test_peak_memory_is_the_commands_own_and_not_its_parents():
    small, large = (cost_of(sys.executable, "-c", f"b'x' * {size}")[0]["peak_gb"] for size in (1, 2 * 10**8))
    assert small < 0.1
    assert large - small == pytest.approx(0.2, abs=0.02)


def test_a_call_in_another_process_returns_its_answer_or_fails():
    assert call_apart("math:gcd", 12, 18)[0] == 6
    with pytest.raises(InputError, match="failed"):
        call_apart("math:sqrt", -1)


def test_a_wrong_answer_is_not_timed(monkeypatch):
    monkeypatch.setattr(explain, "gi_star", lambda maps, right=explain.gi_star: -right(maps))
    with pytest.raises(Disagreement, match="Gi"):
        hotspots.gi_star(TINY)


def test_the_plain_loops_estimate_eq_10():
    torch.manual_seed(0)
    seen = torch.ones(1, 15, 15)

    def model(maps):
        return maps[:, 0, 7, 7:8]

    smooth = explain.spatial_rise(model, seen, sampler="rise", baseline=0, n_masks=20_000).importance
    np.testing.assert_allclose(masking.plain_rise(model, seen, 20_000, 300), smooth, atol=0.02)
    clustered = explain.spatial_rise(model, seen, sampler="spatial", baseline=0, n_masks=20_000)
    plain = masking.plain_eq11(model, seen, torch.tensor(clustered.clusters), 20_000, 300)
    np.testing.assert_allclose(plain, clustered.importance, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    "study", [hotspots.gi_star, masking.rise_equal_error, maximising.am, saliency.object_saliency]
)
def test_a_job_agrees_with_its_peer_and_gives_the_recorded_figures(study):
    figures = study(TINY).figures
    assert f"speed.{study.__name__}" in figures
    assert figures.keys() <= all_figures().keys()
    assert np.isfinite(list(figures.values())).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", cases.CASES)
def test_each_case_of_the_sweep_runs_and_has_its_record(name, monkeypatch):
    monkeypatch.setattr(sweep, "BRIEF_SECONDS", 0)
    names = {f"speed.function.{name}.{size}.ms" for size in sweep.time_case(name, TINY.budget)}
    assert names <= all_figures().keys()


@pytest.mark.slow
def test_each_explorer_is_timed_to_its_first_view_and_its_last():
    figures = exploring.explorers(TINY).figures
    assert figures.keys() == {name for name in all_figures() if name.startswith("speed.explorer.")}


def test_the_page_quotes_only_recorded_figures_and_the_whole_sweep():
    quoted = set(re.findall(r"\{recorded\}`([^:`]+)", PAGE.read_text(encoding="utf-8")))
    assert {name for name in all_figures() if name.startswith("speed.function.")} <= quoted
    assert quoted <= all_figures().keys()
