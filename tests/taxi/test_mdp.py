import numpy as np
import pytest
import torch

from xgail_lib.taxi.learning.baselines import action_frequencies, cell_table
from xgail_lib.taxi.learning.evaluation import roll_out, rollout_errors
from xgail_lib.taxi.world.grid import STAY, action_of
from xgail_lib.taxi.world.mdp import DAY_SECONDS, SeekingMDP, draw


@pytest.fixture(scope="module")
def mdp(san_francisco):
    return SeekingMDP(san_francisco)


def test_taxis_go_the_way_that_they_choose_and_stay_on_land(mdp, san_francisco):
    generator, columns = torch.Generator().manual_seed(0), san_francisco.grid.columns
    cell, clock = mdp.start(5000, generator)
    action = torch.arange(5000) % 9
    after = mdp.step(cell, clock, action, generator)[0].numpy()
    went = action_of(*np.subtract(np.divmod(after, columns), np.divmod(cell.numpy(), columns)))
    assert ((went == action.numpy()) | (went == STAY)).all() and (went == action.numpy()).mean() > 0.9
    assert (san_francisco.reachable | san_francisco.depots).flat[after].all()


def test_midnight_keeps_the_class_of_day(mdp):
    clock = torch.tensor([DAY_SECONDS - 30, 2 * DAY_SECONDS - 30])
    after = mdp.step(torch.tensor([0, 0]), clock, torch.tensor([STAY, STAY]), torch.Generator())[1]
    assert after.tolist() == [30, DAY_SECONDS + 30]


def test_the_value_ahead_is_the_mean_over_sampled_steps(mdp):
    generator = torch.Generator().manual_seed(0)
    values, (cell, clock) = torch.rand(mdp.space.cells, generator=generator), mdp.start(1, generator)
    action = torch.arange(10).repeat(4000)
    after, _, ended = mdp.step(cell.expand(len(action)), clock, action, generator)
    sampled = (values[after] * ~ended).view(-1, 10).mean(0)
    np.testing.assert_allclose(mdp.value_ahead(cell, values)[0], sampled, atol=0.02)


def test_draws_follow_counts():
    drawn = draw(torch.tensor([0, 1, 0, 3]).cumsum(0), 8000, torch.Generator().manual_seed(0))
    assert drawn.unique().tolist() == [1, 3] and (drawn == 3).float().mean() == pytest.approx(0.75, abs=0.02)


def test_real_frequencies_by_cell_drive_like_real_taxis(san_francisco):
    table, blind = (
        rollout_errors(*roll_out(make(san_francisco), san_francisco, 5000), san_francisco)
        for make in (cell_table, action_frequencies)
    )
    assert table["visit_distance"] < blind["visit_distance"] / 2
