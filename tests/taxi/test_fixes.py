import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xgail_lib.taxi.preparing.episodes import arrivals, cells_of, decide, parked, resample
from xgail_lib.taxi.preparing.fixes import Fixes, clean
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP, STAY, STEPS, Grid, action_of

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
