"""The studies of sentences and scale, on a tiny budget."""

import pytest

from xgail_lib.course.records import Lab
from xgail_lib.course.studies.taxi import scale, words

pytestmark = pytest.mark.slow


def test_a_simulated_day_is_kept_whole_and_measured(tmp_path):
    figures = scale.fleet_day(Lab("cpu", 0.002, tmp_path)).figures
    assert figures["taxi.fleet_day.fixes"] == 36 * 2880
    assert 0.02 < figures["taxi.fleet_day.peak_gb"] < 4
    assert not any(tmp_path.iterdir())


def test_held_out_moves_are_moves_that_drivers_made(small_city):
    states, counts = small_city.with_heading["test"]
    made = dict(zip(states.tolist(), counts, strict=True))
    assert all(way < 8 and made[state][way] for state, way in words.held_out_moves(small_city, 200))
