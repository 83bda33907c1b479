import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.taxi.learning.observations import REACH, traffic_maps
from xgail_lib.taxi.world.grid import STEPS


@pytest.fixture(scope="module")
def observe(san_francisco):
    return taxi.Observer(san_francisco)


def test_windows_are_cut_from_the_maps_and_blank_past_the_edge(observe, san_francisco):
    grid = san_francisco.grid
    for state in [0, 500 * grid.cells - 1, *san_francisco.sample_states(5)]:
        moment, (row, column) = state // grid.cells, divmod(state % grid.cells, grid.columns)
        padded = np.pad(observe.maps[moment], [(0, 0), (REACH, REACH), (REACH, REACH)])
        seen = observe(state).numpy()
        np.testing.assert_array_equal(seen[1:], padded[:, row : row + 15, column : column + 15])
        assert 0 <= seen.min() <= seen.max() <= 1 and not seen[1:, ~observe.valid(state)].any()


def test_north_is_up_and_the_bay_is_east_of_the_ferry_building(observe, san_francisco):
    valid = observe.valid(san_francisco.state_at("the Ferry Building", "12:00"))
    assert valid[REACH:, :REACH].all() and not valid[: REACH - 2, REACH + 1 : REACH + 3].any()


def test_units_undo_the_scaling(observe, san_francisco):
    real, scaled = traffic_maps(san_francisco)[0, 100], observe.maps[100]
    for channel in taxi.TRAFFIC_CHANNELS:
        unclipped = scaled[channel - 1] < 1
        found = observe.in_units(channel, scaled[channel - 1])
        np.testing.assert_allclose(found[unclipped], real[channel - 1][unclipped], rtol=1e-3)


def test_the_mean_observation_averages_the_decisions_taken_there(observe, san_francisco):
    state, (states, counts) = san_francisco.state_at("the Castro", "09:00"), san_francisco.train
    here = states % san_francisco.grid.cells == state % san_francisco.grid.cells
    mean = observe.mean(state)
    np.testing.assert_allclose(
        mean[1:], np.average(observe(states[here]), 0, counts[here].sum(1))[1:], atol=1e-5
    )
    assert torch.equal(mean[0], observe(state)[0])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ((37.59, -122.4, "12:00"), "outside the grid"),
        ((37.7, -122.521, "12:00"), "outside the grid"),
        ((np.nan, -122.4, "12:00"), "outside the grid"),
        ((37.68, -122.36, "12:00"), "do not reach"),
        ((37.784, -122.408, "24:00"), "HH:MM"),
        ((37.784, -122.408, "12:00", "someday"), "day must be"),
    ],
)
def test_a_point_off_the_map_never_wraps_round(san_francisco, where, message):
    with pytest.raises(InputError, match=message):
        san_francisco.state(*where)


@pytest.mark.parametrize("state", [-1, 10**10])
def test_a_state_off_the_map_never_wraps_round(observe, state):
    with pytest.raises(InputError, match="not a state"):
        observe(state)


def test_pulls_recover_a_planted_taste(observe, san_francisco):
    def planted(x):
        appeal = torch.nn.functional.pad((x[:, 1] - x[:, 3]).flatten(1) @ ahead.T, (0, 2))
        return appeal.softmax(1)

    ahead = torch.zeros(8, 15, 15)
    ahead[range(8), *(REACH + STEPS[:8]).T] = 1
    assert sectors()[ahead.numpy() == 1].all()
    ahead = ahead.flatten(1)
    found = taxi.pulls(planted, observe, san_francisco.sample_states(12)).mean(0)
    assert np.sign(found.round(4)).tolist() == [1, 0, -1, 0]
