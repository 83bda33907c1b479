"""The sums over searches, against hand-made drives and a plain loop."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xgail_lib.taxi.preparing.episodes import Ticks
from xgail_lib.taxi.preparing.searches import GROUPS, find_visits, pool_groups
from xgail_lib.taxi.world.grid import Grid
from xgail_lib.taxi.world.searches import BROKEN_OFF, FARE, POOLS_PER_SIDE, pack_table, read_table
from xgail_lib.taxi.world.states import NO_HEADING

ROAD = Grid(west=0, south=0, cell_size=0.005, rows=1, columns=9)
EAST, WEST = 2, 6


def visits(cells, flags, minutes=None, depot=None):
    """One taxi. In `flags`, "v" is vacant, "p" is parked and "o" is occupied."""
    cell, flag = np.array(cells), np.array(list(flags))
    time = 60 * np.array(minutes or range(len(cell)))
    vacant, continues = flag != "o", np.append(np.diff(time) == 60, False)
    picks_up = vacant & continues & ~np.roll(vacant, -1)
    ticks = Ticks(60, np.zeros(len(cell), int), time, *ROAD.centre(cell), vacant, continues, picks_up)
    found = find_visits(ticks, cell, flag != "p", np.arange(9) == depot, ROAD)
    names = ("cell", "heading", "exit", "steps", "later", "broken")
    return list(zip(*(found[name].tolist() for name in names), strict=True))


def test_a_search_is_cut_into_visits_that_know_how_long_it_went_on():
    assert visits([0, 0, 0, 1, 2, 2, 1, 1], "ovvvvvvo") == [
        (0, NO_HEADING, EAST, 2, 4, False),
        (1, EAST, EAST, 1, 3, False),
        (2, EAST, WEST, 2, 1, False),
        (1, WEST, FARE, 1, 0, False),
    ]


def test_a_lost_signal_censors_a_search():
    assert visits([0, 1, 1, 8, 8], "vvvvo", minutes=[0, 1, 2, 40, 41]) == [
        (0, NO_HEADING, EAST, 1, 1, True),
        (1, EAST, BROKEN_OFF, 1, 0, True),
        (8, NO_HEADING, FARE, 1, 0, False),
    ]


def test_a_wait_counts_only_if_a_fare_follows_close_by():
    queue = [(0, NO_HEADING, EAST, 1, 4, False), (1, EAST, EAST, 3, 1, False), (2, EAST, FARE, 1, 0, False)]
    assert visits([0, 1, 1, 1, 2, 2], "vpppvo") == queue
    lunch = [(0, NO_HEADING, BROKEN_OFF, 1, 0, True), (7, NO_HEADING, FARE, 1, 0, False)]
    assert visits([0, 1, 1, 1, 7, 7], "vpppvo") == lunch
    assert visits([0, 1, 1, 1, 2, 2], "vpppvo", depot=1)[0] == lunch[0]


def test_a_queue_with_the_engine_off_counts_unless_it_lasts_for_hours():
    assert visits([1, 1, 1, 1], "vvoo", minutes=[0, 1, 45, 46]) == [(1, NO_HEADING, FARE, 45, 0, False)]
    assert visits([1, 1, 1, 1], "vvoo", minutes=[0, 1, 400, 401]) == [(1, NO_HEADING, BROKEN_OFF, 1, 0, True)]


@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from("vvvo")), min_size=1, max_size=40))
def test_visits_hold_every_vacant_minute_and_every_fare(drive):
    cells, flags = zip(*drive, (0, "o"), strict=True)
    found, text = visits(cells, flags), "".join(flags)
    assert sum(visit[3] for visit in found) == text.count("v")
    assert [visit[3] + visit[4] for visit in found if visit[1] == NO_HEADING] == [
        len(search) for search in text.split("o") if search
    ]
    assert sum(visit[2] == FARE for visit in found) == text.count("vo")


@given(st.integers(0, 400), st.integers(0, 1000))
def test_no_pool_holds_fewer_than_five_cabs(fleet, seed):
    taxis = np.bincount(np.random.default_rng(seed).integers(350, 650, fleet), minlength=GROUPS)
    pool = pool_groups(taxis)
    if (pool < 0).all():
        assert fleet < 80
        return
    sizes = np.bincount(pool, taxis, 2 * POOLS_PER_SIDE)
    assert sizes[sizes > 0].min() >= 5 and np.count_nonzero(sizes[:POOLS_PER_SIDE]) >= 2
    assert sizes[:POOLS_PER_SIDE].sum() == pytest.approx(fleet / 5, abs=3)
    assert np.flatnonzero(pool < POOLS_PER_SIDE).min() > np.flatnonzero(pool >= POOLS_PER_SIDE).max()


def test_a_table_is_read_as_it_was_packed(small_city):
    keys, counts = np.array([0, 5, 1900]), np.array([1, 300, 2**33])
    table = read_table(
        replace(small_city, searches=pack_table("pool_hours", keys, counts, counts + 1)), "pool_hours"
    )
    assert (table["pool"] * 96 + table["hour"] * 2 + table["fare"]).tolist() == keys.tolist()
    assert (table["visits"].tolist(), table["steps"].tolist()) == (counts.tolist(), (counts + 1).tolist())


def test_the_sums_agree_with_the_citys_decisions_and_keep_no_small_pool(small_city):
    exits, stays = read_table(small_city, "exits"), read_table(small_city, "stays")
    assert exits["visits"].sum() == stays["visits"].sum()
    fares = exits["visits"][exits["exit"] == FARE].sum()
    assert fares == pytest.approx(small_city.summary["action_counts"][-1], rel=0.02)
    assert stays["steps"].sum() == pytest.approx(small_city.summary["decisions"], rel=0.02)
    assert not any(
        len(read_table(small_city, f"pool_{name}")["visits"]) for name in ("hours", "places", "moves")
    )
