import numpy as np
import pytest

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.evaluation import direction_nll
from xgail_lib.taxi.world.grid import SLOTS
from xgail_lib.taxi.world.simulate import GRID

INDIFFERENT = (0, 0, 0, 0)


def test_a_seed_fixes_the_files_and_none_is_overwritten(tmp_path):
    first, again, other = (
        taxi.SimulatedCity(seed, taxis=2, days=1).write(tmp_path / name) / "simulated_day_01.csv"
        for seed, name in ((1, "first"), (1, "again"), (2, "other"))
    )
    assert first.read_bytes() == again.read_bytes() != other.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        taxi.SimulatedCity(2, taxis=2, days=1).write(first.parent)


def test_preparing_without_files_gives_the_city_of_the_files(tmp_path):
    world = taxi.SimulatedCity(4, taxis=5, days=2)
    settings = taxi.Settings(bounds=GRID.bounds, cell_size=GRID.cell_size, places=world.places)
    assert world.prepare().fingerprint() == taxi.prepare_city(world.write(tmp_path), settings).fingerprint()


def test_decisions_read_back_from_raw_gps_follow_the_rule():
    world = taxi.SimulatedCity(3, taxis=30, days=3, momentum=0)
    city = world.prepare()
    slot, cell = city.space.slot(city.train.states), city.space.cell(city.train.states)
    rules = np.stack([world.rule(5 * slot + 2) for slot in range(SLOTS)])[slot, cell]
    entropy = direction_nll(rules, np.pad(rules * city.train.counts[:, :8].sum(1)[:, None], [(0, 0), (0, 2)]))
    assert direction_nll(rules, city.train.counts) == pytest.approx(entropy, abs=0.02)
    assert entropy < np.log(8) - 0.15


def test_the_rule_has_the_odds_that_its_formula_gives():
    world = taxi.SimulatedCity(likes=(0.6, 0, 0, 0), hidden=0, habit=0, momentum=0.7)
    cell, north, south = 8 * 16 + 8, 0, 4

    def odds(**options):
        chances = world.rule(100, **options)[cell]
        return np.log(chances[north] / chances[south])

    demand = world.fields(100)[0]
    assert odds() == pytest.approx(0.6 * (demand[6:8, 8].mean() - demand[9:11, 8].mean()))
    assert odds(heading=north) - odds() == pytest.approx(2 * 0.7)
    change = np.zeros((4, 16, 16))
    change[:2, 7, 8] = 1  # one of the two cells ahead; drivers ignore the volume
    assert odds(change=change) - odds() == pytest.approx(0.3)


def test_pickups_record_a_hidden_field_as_far_as_the_feedback_lets_them():
    def recorded(**dials):
        world = taxi.SimulatedCity(5, taxis=40, likes=INDIFFERENT, hidden=1, **dials)
        pickups = world.prepare().traffic[0, 0].reshape(24, 2, 16, 16).sum(1)
        hidden = [world.hidden_field(60 * hour + 30) for hour in range(24)]
        return np.polyfit(np.ravel(hidden), pickups.ravel() / pickups.mean(), 1)[0]

    unshared = recorded(sharing=0)
    assert unshared > 0.5
    assert abs(recorded(sharing=1)) < unshared / 2
    assert abs(recorded(sharing=0, feedback=0)) < unshared / 4


def test_correlated_fields_go_together_as_downtown():
    fields = [taxi.SimulatedCity(correlation=0.5).fields(minute) for minute in range(0, 1440, 180)]
    correlations = np.corrcoef(np.swapaxes(fields, 0, 1).reshape(4, -1))
    assert correlations[0, 1:] == pytest.approx([0.5, -0.5, 0.5], abs=0.15)


@pytest.mark.parametrize(
    "dials", [{"taxis": 0}, {"sharing": 2}, {"feedback": -1}, {"likes": (1, 0)}, {"hidden": np.nan}]
)
def test_impossible_dials_are_refused(dials):
    with pytest.raises(InputError):
        taxi.SimulatedCity(**dials)
