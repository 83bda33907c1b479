import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xgail_lib.taxi.preparing.episodes import arrivals, cells_of, decide, parked, resample
from xgail_lib.taxi.preparing.fixes import Fixes, clean
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP, STAY, STEPS, Grid, action_of
from xgail_lib.taxi.world.states import NO_HEADING

GRID = Grid(0.0, 0.0, 0.01, 50, 50)


def fixes(lon, occupied=0, time=None, lat=0.255, taxi=0):
    time = 60 * np.arange(len(lon)) if time is None else time
    columns = np.broadcast_arrays(taxi, time, lat, np.array(lon, float), np.array(occupied, bool))
    return Fixes(*(column.copy() for column in columns))


def decisions(raw, depots=(), step=60):
    ticks = resample(clean(raw, GRID), step)
    cell = cells_of(ticks, GRID)
    return decide(ticks, cell, ~parked(ticks) & ~np.isin(cell, depots), GRID)


def actions(raw, depots=(), step=60):
    return decisions(raw, depots, step).action.tolist()


def test_actions_are_numbered_as_in_the_paper():
    assert (ACTIONS[1], ACTIONS[5]) == ("north-east", "south-west")
    assert action_of(*STEPS[:9].T).tolist() == list(range(9))
    assert action_of(np.array([-3, -1]), np.array([1, 3])).tolist() == [0, 2]
    assert actions(fixes([0.105, 0.115], lat=[0.105, 0.115])) == [1]


@pytest.mark.parametrize(
    ("lat", "lon"), [(-0.001, 0.2), (0.2, -0.001), (0.5, 0.2), (0.2, 0.5), (np.nan, 0.2)]
)
def test_a_point_outside_the_box_does_not_wrap_round(lat, lon):
    assert GRID.cell_of(lat, lon) == -1


def test_a_spike_is_dropped_and_the_good_fixes_after_it_stay():
    trace = clean(fixes([0.105, 0.115, 0.4, 0.135, 0.145]), GRID)
    assert trace.fixes.lon.tolist() == [0.105, 0.115, 0.135, 0.145]
    assert trace.linked.tolist() == [True, True, True, False]


def test_a_lasting_jump_breaks_the_drive_and_drops_nothing():
    raw = fixes([0.105, 0.115, 0.405, 0.395, 0.385])
    assert sum(clean(raw, GRID).dropped.values()) == 0
    assert actions(raw) == [2, 6, 6]


def test_the_search_before_the_first_pickup_and_the_step_across_the_flag_are_kept():
    assert actions(fixes([0.105, 0.115, 0.125, 0.135], [0, 0, 1, 1])) == [2, PICKUP]


def test_nothing_is_inferred_across_a_long_gap_or_a_trip_off_the_grid():
    assert actions(fixes([0.105, 0.105, 0.115], [0, 1, 1], time=[0, 660, 720])) == []
    assert actions(fixes([0.005, -0.005, 0.005, 0.015], [0, 0, 1, 1])) == []


def test_a_flicker_of_the_meter_is_no_fare():
    raw = fixes([0.105] * 5, [0, 1, 0, 1, 0], time=[0, 50, 60, 120, 240])
    assert clean(raw, GRID).pickups.tolist() == [3]


def test_parked_taxis_and_depots_are_not_seeking():
    assert actions(fixes([0.105] * 10)) == [STAY] * 9
    assert actions(fixes([0.095] + [0.105] * 25)) == [2]
    assert actions(fixes([0.095, 0.105, 0.115, 0.125]), depots=[GRID.cell_of(0.255, 0.105)]) == [2, 2]


@given(st.integers(0, 1000))
def test_a_fast_feed_and_a_slow_feed_of_one_drive_give_the_same_decisions(seed):
    rng = np.random.default_rng(seed)
    lat, lon = 0.25 + rng.normal(0, 0.001, (2, 241)).cumsum(1)
    flag = np.repeat(np.arange(20) % 2, rng.integers(9, 30, 20))[:241]
    flag = np.pad(flag, (0, 241 - len(flag)))
    fast = fixes(lon, flag, time=15 * np.arange(241), lat=lat)
    assert actions(fast) == actions(fast.take(np.arange(0, 241, 4)))
    assert PICKUP in actions(fast)


@given(st.integers(0, 1000))
def test_cleaning_ignores_row_order_and_accounts_for_every_row(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 80)
    lon = np.where(rng.random(size) < 0.1, rng.uniform(-1, 1, size), rng.uniform(0.1, 0.11, size))
    raw = fixes(
        lon, rng.integers(0, 2, size), time=20 * rng.integers(0, 40, size), taxi=rng.integers(0, 3, size)
    )
    trace, shuffled = clean(raw, GRID), clean(raw.take(rng.permutation(size)), GRID)
    np.testing.assert_array_equal(trace.fixes, shuffled.fixes)
    assert len(trace.linked) + sum(trace.dropped.values()) == size
    assert actions(raw) == actions(raw.take(rng.permutation(size)))


def standing(minutes, every=60, lon=0.11, noise=5, occupied=0, seed=0):
    """A taxi that stands on the edge between two cells, with `noise` metres of GPS error."""
    time = np.arange(0, 60 * minutes + 1, every)
    lat, lon = np.random.default_rng(seed).normal([[0.255], [lon]], noise / 111_195, (2, len(time)))
    return fixes(lon, occupied, time, lat)


@pytest.mark.parametrize("every", [5, 60, 300])
@pytest.mark.parametrize("step", [15, 60, 180])
@pytest.mark.parametrize("noise", [5, 25])
def test_a_night_on_a_cells_edge_makes_no_decision(every, step, noise):
    assert actions(standing(360, every, noise=noise), step=step) == []


def test_a_short_wait_on_a_cells_edge_is_staying_and_not_moving():
    assert actions(standing(15)) == [STAY] * 15


def test_parking_goes_on_while_the_receiver_is_silent():
    night = standing(360)
    assert actions(night.take(night.time % 3600 < 300)) == []


def test_a_meter_left_running_is_parking_too():
    assert parked(resample(clean(standing(30, occupied=1), GRID), 60)).all()


def test_cruising_within_one_cell_is_seeking_however_long_it_lasts():
    turn = np.arange(41)
    circling = fixes(0.105 + 0.003 * np.cos(turn), lat=0.255 + 0.003 * np.sin(turn))
    assert actions(circling) == [STAY] * 40


@given(st.integers(0, 1000))
def test_parking_agrees_with_its_definition(seed):
    rng = np.random.default_rng(seed)
    stride = np.repeat(rng.choice([0, 8, 31, 300], 12), rng.integers(3, 25, 12)) / 111_195
    ticks = resample(clean(fixes(0.1 + np.cumsum(stride), time=120 * np.arange(len(stride))), GRID), 120)
    expected = np.zeros(len(stride), bool)
    for start in range(len(stride) - 10):
        expected[start : start + 11] |= 111_195 * (ticks.lon[start + 10] - ticks.lon[start]) <= 150
    np.testing.assert_array_equal(parked(ticks), expected)


def test_a_heading_is_the_last_move_of_the_same_search():
    lon = [0.105, 0.105, 0.115, 0.115, 0.115, 0.105, 0.105, 0.105, 0.105, 0.115]
    found = decisions(fixes(lon, [0, 0, 0, 0, 0, 0, 1, 1, 0, 0]))
    heading, stays = arrivals(found)
    assert found.action.tolist() == [STAY, 2, STAY, STAY, 6, PICKUP, 2]
    assert heading.tolist() == [NO_HEADING, NO_HEADING, 2, 2, 2, 6, NO_HEADING]
    assert stays.tolist() == [0, 1, 0, 1, 2, 0, 0]


def test_lost_driving_is_counted_by_its_cause_and_a_night_off_is_not():
    time = np.cumsum([0, 60, 900, 60, 60, 60, 30_000])
    trace = clean(fixes([0.005, 0.015, 0.055, 0.355, 0.365, 0.375, 0.015], time=time), GRID)
    assert trace.seconds_lost.tolist() == [900, 60, 0]
    assert clean(fixes([0.005, -0.005, 0.005]), GRID).seconds_lost.tolist() == [0, 0, 120]
