import numpy as np
import pytest
from scipy import stats

from xgail_lib import results
from xgail_lib.claims import quote
from xgail_lib.errors import InputError


def coin(lab):
    return results.Result(results.with_interval("taxi.coin", [0, 1] * lab.scaled(100)), seed=3)


coin.__module__ = "xgail_lib.taxi.studies.coins"


def test_a_record_keeps_figures_seed_time_and_hardware(tmp_path, monkeypatch):
    monkeypatch.setenv("XGAIL_DATA", str(tmp_path))
    with pytest.raises(InputError, match="missing or damaged"):
        results.recorded(coin)
    found = results.record(coin, results.Lab("cpu", budget=0.5))
    assert found.seed == 3 and found.seconds > 0 and "CPU" in found.hardware
    assert quote(results.all_figures(), "taxi.coin", ".2f") == "0.50 (0.40 to 0.60)"


def test_intervals_equal_scipys():
    samples = np.random.default_rng(0).normal(size=5)
    found = results.with_interval("x", samples)
    assert (found["x.low"], found["x.high"]) == pytest.approx(
        stats.ttest_1samp(samples, 0).confidence_interval()
    )
