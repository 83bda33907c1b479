import numpy as np
import pytest

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.evaluation import direction_nll
from xgail_lib.taxi.world.grid import SLOTS


def test_a_seed_fixes_the_files_and_none_is_overwritten(tmp_path):
    first, again, other = (
        taxi.SimulatedCity(seed, taxis=2, days=1).write(tmp_path / name) / "simulated_day_01.csv"
        for seed, name in ((1, "first"), (1, "again"), (2, "other"))
    )
    assert first.read_bytes() == again.read_bytes() != other.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        taxi.SimulatedCity(2, taxis=2, days=1).write(first.parent)


def test_decisions_read_back_from_raw_gps_follow_the_rule():
    world = taxi.SimulatedCity(3, taxis=30, days=3)
    city = world.prepare()
    moment, cell = np.divmod(city.train.states, city.grid.cells)
    rules = np.stack([world.rule(5 * slot + 2) for slot in range(SLOTS)])[moment % SLOTS, cell]
    entropy = direction_nll(rules, np.pad(rules * city.train.counts[:, :8].sum(1)[:, None], [(0, 0), (0, 2)]))
    assert direction_nll(rules, city.train.counts) == pytest.approx(entropy, abs=0.02)
    assert entropy < np.log(8) - 0.15
