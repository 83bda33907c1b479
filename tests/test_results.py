import numpy as np
import pytest
from scipy import stats

from xgail_lib.course import records
from xgail_lib.course.claims import quote
from xgail_lib.errors import InputError


@records.recorded_as("taxi_coin")
def coin(lab):
    return records.Result(records.with_interval("taxi.coin", [0, 1] * lab.scaled(100)), seed=3)


def test_a_record_keeps_figures_seed_time_and_hardware(tmp_path, monkeypatch):
    monkeypatch.setenv("XGAIL_DATA", str(tmp_path))
    with pytest.raises(InputError, match="missing or damaged"):
        records.recorded(coin)
    found = records.record(coin, records.Lab("cpu", budget=0.5))
    assert found.seed == 3 and found.seconds > 0 and "CPU" in found.hardware
    assert quote(records.all_figures(), "taxi.coin", ".2f") == "0.50 (0.40 to 0.60)"


def test_intervals_equal_scipys():
    samples = np.random.default_rng(0).normal(size=5)
    found = records.with_interval("x", samples)
    assert (found["x.low"], found["x.high"]) == pytest.approx(
        stats.ttest_1samp(samples, 0).confidence_interval()
    )
