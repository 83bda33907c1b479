"""Whole made-up fleets: the scales chosen for them, their depots and folds, and what they must not reveal."""

from dataclasses import fields, replace

import numpy as np
import pytest

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing import overview
from xgail_lib.taxi.preparing.account import describe
from xgail_lib.taxi.preparing.counts import Statistics, count_taxis
from xgail_lib.taxi.preparing.days import QUARTER, make_calendar
from xgail_lib.taxi.preparing.fixes import Fixes
from xgail_lib.taxi.preparing.prepare import city_from_fixes
from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, SPLITS, SUMS
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, METRES_PER_DEGREE, STAY
from xgail_lib.taxi.world.searches import BROKEN_OFF, read_table

MONDAY, DAY = 1_704_067_200, 86_400
BOX = taxi.Settings(bounds=(1.0, 1.0, 1.06, 1.06), cell_size=0.005)
TOWN = 0.04  # degrees; the rest of the box is countryside
HOME = (1.0525, 1.0525)


def fleet(taxis=12, days=5, every=60, kmh=25, side=TOWN, hours=4, seed=0):
    """Taxis that wander a square town from 08:00, and are vacant and occupied for about 10 minutes each."""
    rng, shape = np.random.default_rng(seed), (taxis, days, hours * 240)  # a position every 15 seconds
    heading = rng.uniform(0, 7, (taxis, days, 1)) + rng.normal(0, 0.2, shape).cumsum(-1)
    walk = np.cumsum([np.cos(heading), np.sin(heading)], -1) * kmh / 3.6 * 15 / METRES_PER_DEGREE
    lat, lon = 1 + abs((walk + rng.uniform(0, 2 * side, (2, taxis, days, 1))) % (2 * side) - side)
    occupied = np.repeat((rng.random((taxis, days, hours * 30)) < 0.2).cumsum(-1) % 2 == 1, 8, -1)
    number, day, tick = np.indices(shape)
    time = MONDAY + day * DAY + 8 * 3600 + 15 * tick
    return Fixes(*(column[..., :: every // 15].ravel() for column in (number, time, lat, lon, occupied)))


def stands(taxis, spot, minutes, every=60, days=5, at=13 * 3600):
    """These taxis stand vacant at a spot each day."""
    number, day, second = np.meshgrid(taxis, range(days), range(0, 60 * minutes, every))
    lat, lon = np.random.default_rng(1).normal(spot, 4e-5, (number.size, 2)).T
    return Fixes(
        number.ravel(), (MONDAY + day * DAY + at + second).ravel(), lat, lon, np.zeros(number.size, bool)
    )


def commutes(number=0, days=5):
    """One taxi drives from the town to its home each day, parks for an hour, and drives back."""
    minute = np.arange(80)
    place = np.interp(minute, [0, 8, 70, 79], [1.03, HOME[0], HOME[0], 1.03])
    time = (MONDAY + 14 * 3600 + 60 * minute + DAY * np.arange(days)[:, None]).ravel()
    return Fixes(np.full(len(time), number), time, *[np.tile(place, days)] * 2, np.zeros(len(time), bool))


def prepare(*parts, settings=BOX):
    return city_from_fixes(Fixes(*map(np.concatenate, zip(*parts, strict=True))), settings)


@pytest.fixture(scope="module")
def city():
    return prepare(fleet())


@pytest.mark.parametrize(("every", "step"), [(15, 60), (60, 60), (75, 60), (90, 120), (180, 180), (300, 300)])
def test_the_step_is_one_that_the_fixes_support(every, step):
    city = prepare(fleet(every=every, days=1))
    assert (city.summary["interval"], city.step) == (every, step)
    assert f"every {every} s, and a decision is read every {step} s" in describe(city.summary)[0]


def test_sparse_fixes_say_how_many_pickups_they_miss():
    dense, sparse = (prepare(fleet(every=every)).summary for every in (15, 300))
    truly_missed = 1 - sparse["pickups"] / dense["pickups"]
    assert sparse["pickups_missed"] == pytest.approx(truly_missed, abs=0.1) and truly_missed > 0.15
    assert "of pickups are missed" in describe(sparse)[1] and "pickups_missed" not in dense


def test_fixes_too_far_apart_are_refused_by_their_interval():
    for settings in (BOX, replace(BOX, step=60), taxi.Settings()):
        with pytest.raises(InputError, match="every 12 minutes"):
            prepare(fleet(every=720), settings=settings)
    with pytest.raises(InputError, match=r"every 8 minutes.*--step"):
        prepare(fleet(every=480))
    assert "guessed" in " ".join(describe(prepare(fleet(every=480), settings=replace(BOX, step=60)).summary))


def test_lost_taxis_and_their_driving_are_accounted_for():
    good, sparse, far = fleet(8), fleet(2, every=720, seed=1), fleet(1, seed=2)
    summary = prepare(
        good, sparse._replace(taxi=sparse.taxi + 8), far._replace(taxi=far.taxi + 10, lat=far.lat + 0.5)
    ).summary
    assert summary["taxis_lost"] == {"never on the grid": 1, "never seen seeking": 2}
    assert summary["hours"]["seeking"] + summary["hours"]["occupied"] == pytest.approx(
        8 * 5 * 239 / 60, abs=0.01
    )
    assert summary["hours"]["gaps of 10 to 60 minutes"] == pytest.approx(2 * 5 * 3.8, rel=0.2)
    assert summary["hours"]["outside the bounds"] == pytest.approx(5 * 4, rel=0.05)
    assert "  lost 2 taxis: never seen seeking" in describe(summary)


@pytest.mark.parametrize(("kmh", "every", "size"), [(25, 60, 0.005), (70, 60, 0.01), (30, 300, 0.02)])
def test_a_cell_is_about_one_step_of_a_vacant_taxi(kmh, every, size):
    assert prepare(fleet(kmh=kmh, every=every, side=0.2), settings=taxi.Settings()).grid.cell_size == size


def test_long_fares_and_far_homes_do_not_coarsen_the_grid():
    town, minute = fleet(), np.arange(120)
    out = np.minimum(minute, 119 - minute) * 0.012
    fares = [
        Fixes(
            0 * minute + number,
            MONDAY + 13 * 3600 + 60 * minute,
            1.02 + out * np.cos(number),
            1.02 + out * np.sin(number),
            minute < 60,
        )
        for number in range(12)
    ]
    city = prepare(town, *fares, stands(range(12), (1.5, 1.5), 300, at=17 * 3600), settings=taxi.Settings())
    assert (city.grid.cell_size, city.step) == (0.005, 60) and max(city.grid.shape) < 30
    assert city.summary["pickups"] == prepare(town).summary["pickups"]


def test_a_city_too_wide_for_small_cells_gets_a_longer_step():
    city = prepare(fleet(40, side=0.8), settings=taxi.Settings())
    assert city.grid.cell_size == 0.01 and city.step > 60
    assert city.summary["action_counts"][STAY] < 0.4 * city.summary["decisions"]


@pytest.mark.parametrize("every", [10, 60, 240])
def test_a_yard_is_a_depot_at_any_rate_of_fixes_and_a_busy_cell_never_is(every):
    yard = [stands(range(12), HOME, 19, every, at=hour * 3600) for hour in (7, 13)]
    overnight = stands(range(12), (1.0225, 1.0225), 480, every, at=15 * 3600)
    city = prepare(fleet(), *yard, overnight)
    assert np.flatnonzero(city.depots).tolist() == [city.grid.cell_of(*HOME)]


def test_one_drivers_waiting_place_is_no_depot():
    waits = [stands([0], HOME, 18, at=hour * 3600 + half) for hour in range(13, 24) for half in (0, 1800)]
    moved_on = [wait._replace(lat=wait.lat + 0.0018 * (turn % 2)) for turn, wait in enumerate(waits)]
    assert not prepare(fleet(), *moved_on).depots.any()


def assert_nothing_is_stored_of(city, outside):
    by_cell = [
        city.reachable,
        city.depots,
        city.stops,
        city.traffic,
        city.more_traffic,
        city.held_out_traffic,
    ]
    assert not any(array.reshape(-1, city.grid.cells)[:, outside].any() for array in by_cell)
    tables = [city.train, city.validation, city.test, *city.with_heading.values()]
    cells = [city.space.cell(states) for states in (*(table.states for table in tables), city.starts[:, 0])]
    assert not np.isin(
        np.concatenate([*cells, *city.moves.T[[0, 2]], city.moves_by_fold().cell]), outside
    ).any()
    searched = [
        read_table(city, "exits")["cell"],
        read_table(city, "stays")["cell"],
        read_table(city, "landings")["next_cell"],
    ]
    assert not np.isin(np.concatenate(searched), outside).any()


@pytest.mark.parametrize("taxis", [5, 12, 60])
def test_no_stored_count_shows_a_drivers_home(taxis):
    clean, city = prepare(fleet(taxis)), prepare(fleet(taxis), commutes())
    lat, lon = city.grid.centre(np.arange(city.grid.cells))
    assert_nothing_is_stored_of(city, np.flatnonzero(np.maximum(lat, lon) > 1 + TOWN))
    zoom = len(city.streets) // city.grid.rows
    assert not city.streets[: 4 * zoom].any() and clean.streets.any() == (taxis == 60)


HAUNT = (1.0225, 1.0225)


def lingers(taxis, minutes=180):
    """These taxis creep to and fro in one cell of the town each day, too far to count as parked."""
    wait = stands(taxis, HAUNT, minutes)
    return wait._replace(lat=wait.lat + 0.002 * np.sin(wait.time / 150))


@pytest.mark.parametrize(("taxis", "drivers"), [(5, None), (12, None), (12, ["1", "2", "3", "4", "5"])])
def test_a_cell_that_all_pass_but_one_taxi_haunts_is_left_out_and_accounted_for(taxis, drivers):
    settings = replace(BOX, drivers=drivers)
    clean, city = (prepare(fleet(taxis), *more, settings=settings) for more in ([], [lingers([0])]))
    cell, summary = city.grid.cell_of(*HAUNT), city.summary
    assert clean.reachable.flat[cell] and "haunts_left_out" not in clean.summary
    assert_nothing_is_stored_of(city, [cell])
    assert summary["haunts_left_out"] == 1 and "1 cell where one taxi" in " ".join(describe(summary))

    def accounted(summary):
        return sum(count for name, count in summary.items() if name.startswith("decisions"))

    assert accounted(summary) - accounted(clean.summary) == (0 if drivers else 5 * 179)


def test_a_search_that_drives_into_a_haunt_is_broken_off_so_no_advice_leads_there():
    clean, city = prepare(fleet()), prepare(fleet(), lingers([0]))
    beside = city.grid.cell_of(*HAUNT) - 1
    before, after = (
        np.bincount(rows["exit"], rows["visits"] * (rows["cell"] == beside))
        for rows in (read_table(one, "exits") for one in (clean, city))
    )
    east = ACTIONS.index("east")
    assert before[east] > 0 == after[east] and after[BROKEN_OFF] == before[BROKEN_OFF] + before[east]
    assert before.sum() == after.sum()


def test_a_rank_that_taxis_share_is_kept_unless_only_one_of_the_imitated_uses_it():
    parts = fleet(), lingers([0, 10, 11])
    assert "haunts_left_out" not in prepare(*parts).summary
    assert prepare(*parts, settings=replace(BOX, drivers=list("01234"))).summary["haunts_left_out"] == 1


@pytest.mark.parametrize(("taxis", "hours"), [(2, 4), (10, 1)])
def test_haunts_are_kept_with_a_warning_where_they_are_most_of_the_city(taxis, hours):
    city = prepare(fleet(taxis, hours=hours), lingers([0], minutes=600))
    assert city.reachable.flat[city.grid.cell_of(*HAUNT)] and "personal data" in describe(city.summary)[-1]


def test_the_most_by_one_taxi_is_the_same_in_any_partitions():
    fixes = Fixes(*map(np.concatenate, zip(fleet(4), lingers([1, 2]), strict=True)))
    fixes, ids = fixes.take(np.lexsort((fixes.time, fixes.taxi))), list("0123")
    calendar = make_calendar(*np.unique(fixes.time // QUARTER, return_counts=True), "UTC", 2, ())
    seen = overview.look_over(lambda job: [job(fixes, ids)], len(fixes.time), calendar, BOX)
    whole = count_taxis(fixes, ids, seen, 2, None)
    each = [count_taxis(fixes.take(fixes.taxi == one), ids, seen, 2, None) for one in range(4)]
    assert (whole.most_by_one == np.max([one.seeking for one in each], 0)).all()
    assert (whole.most_by_one == Statistics.total(each).most_by_one).all()


def test_a_nightly_stop_in_a_busy_cell_is_not_kept():
    spot = (1.0225, 1.0225)
    clean = prepare(fleet(days=15))
    arrivals = [stands([0], spot, 3, days=15, at=hour * 3600) for hour in (14, 16, 18)]
    city = prepare(
        fleet(days=15),
        *(part._replace(lat=part.lat + 0.0018 * (turn - 1)) for turn, part in enumerate(arrivals)),
    )
    home = city.grid.cell_of(*spot)
    assert city.stops[home] <= clean.stops[home]
    assert not (city.space.slot(city.starts[:, 0]) >= 13 * 12).any()


def test_a_street_needs_ten_taxis_however_often_one_of_them_comes():
    def lit(taxis):
        road = [commutes(number, days=5 if number else 20) for number in range(taxis)]
        return prepare(fleet(), *road).streets[:60].any()

    assert not lit(9) and lit(10)


def test_the_picture_of_format_1_is_kept_but_never_drawn(city, tmp_path):
    replace(city, streets=city.streets + 99, taxis_per_street=0).save(tmp_path)
    old = taxi.load_city(tmp_path)
    assert old.streets.all() and not old.drawn_streets.any()


@pytest.mark.parametrize("taxis", [1, 5, 9, 10])
def test_a_fleet_under_ten_is_told_that_its_results_are_personal(taxis):
    assert ("personal data" in describe(prepare(fleet(taxis)).summary)[-1]) == (taxis < 10)


def test_counts_with_headings_and_folds_add_up_to_the_plain_ones(city):
    space, moves = city.space, city.moves_by_fold()
    for number, split in enumerate(SPLITS):
        plain, headed = getattr(city, split), city.with_heading[split]
        tables = np.zeros((3, 96, space.cells, 10), int)
        for table, (states, counts) in zip(tables, (plain, headed), strict=False):
            np.add.at(table, (space.half_hour(states), space.cell(states)), counts)
        counted = moves.count * (SPLIT_OF_FOLD[moves.day_fold] == number)
        np.add.at(tables[2], (moves.half_hour, moves.cell, moves.direction), counted)
        assert (tables[0] == tables[1]).all() and (tables[0] == tables[2])[..., :DIRECTIONS].all()
        assert (space.arrival(plain.states) == 0).all() and (space.arrival(headed.states) > 0).all()


@pytest.mark.parametrize("taxis", [3, 9, 23, 60])
def test_every_fold_of_cabs_pools_five_taxis(taxis):
    """Each taxi works in a half hour of its own, which gives away its fold."""
    day = fleet(taxis, days=1, hours=1)
    day = day.take(day.time < MONDAY + 8 * 3600 + 1800)
    own = day._replace(time=day.time - 8 * 3600 + 1800 * (day.taxi % 48) + 5 * DAY * (day.taxi // 48))
    moves = prepare(own._replace(occupied=own.time % 1800 > 1500)).moves_by_fold()
    pairs = np.unique([moves.half_hour, moves.cab_fold], axis=1)
    sizes = np.bincount(pairs[1])
    assert pairs.shape[1] == taxis and sizes.min() >= min(5, taxis) and len(sizes) > taxis // 15


def test_sums_by_stage_of_fare_are_those_of_a_known_drive():
    minute = np.arange(12)
    drive = Fixes(0 * minute, MONDAY + 60 * minute, 0 * minute + 1.0025, 1.0025 + 0.005 * minute, minute >= 3)
    city = prepare(drive)
    sums = {name: city.total(name).sum() for name in SUMS}
    assert [sums[name] for name in ("seeking", "visits", "occupied_visits", "midfare_visits")] == [
        3,
        11,
        8,
        3,
    ]
    assert sums["midfare_metres"] == 3 * 556 and sums["standing"] == 0


def test_every_pickup_is_a_decision_or_says_why_not():
    flags = [0] * 25 + [1] * 4 + [0, 1, 1, 1, 0, 0, 0, 1, 1]
    time = MONDAY + np.cumsum([0] + [60] * 28 + [20, 20, 20] + [60] * 6)
    lon = 1.0025 + 0.002 * np.maximum(np.arange(len(flags)) - 24, 0)
    summary = prepare(Fixes(0 * time, time, 0 * lon + 1.0025, lon, np.array(flags, bool))).summary
    assert summary["pickups_without_decision"] == {"after parking": 1, "search under one step": 1}
    assert (summary["pickups"], summary["action_counts"][-1]) == (3, 1)


def test_held_out_sums_hold_the_other_days(city):
    assert city.total("pickups").sum() + city.total("pickups", held_out=True).sum() == city.summary["pickups"]
    assert (city.hours.sum(), city.held_out_hours.sum()) == (3 * 4, 2 * 4)


def test_a_sample_of_the_taxis_settles_the_same_scales(monkeypatch):
    fixes = fleet(120, days=1, every=120)
    whole = prepare(fixes, settings=taxi.Settings())
    monkeypatch.setattr(overview, "SAMPLE_FIXES", 100)
    sampled = prepare(fixes, settings=taxi.Settings())
    assert sampled.fingerprint() == whole.fingerprint()
    assert sampled.summary["pickups_missed"] != whole.summary["pickups_missed"]


def test_a_saved_city_has_every_field_back(city, tmp_path):
    city.save(tmp_path)
    loaded = taxi.load_city(tmp_path)
    for field in fields(city):
        before, after = getattr(city, field.name), getattr(loaded, field.name)
        np.testing.assert_equal(*((vars(before), vars(after)) if field.name == "folds" else (before, after)))
