"""From files to a city: made-up traces whose right answer is known."""

import json
from datetime import UTC, date, datetime

import numpy as np
import pytest

from xgail_lib import taxi
from xgail_lib.course.studies.taxi import san_francisco as shipped
from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.taxi.learning.observations import traffic_maps
from xgail_lib.taxi.preparing.days import make_calendar
from xgail_lib.taxi.reading import partitions
from xgail_lib.taxi.world.city import TEST, TRAIN, VALIDATION
from xgail_lib.taxi.world.grid import PICKUP, SLOTS
from xgail_lib.taxi.world.places import read_places

BOX = taxi.Settings(bounds=(10.0, 50.0, 10.1, 50.1), cell_size=0.01)
UTC_CLOCK = taxi.ReadOptions(timezone="UTC")
MONDAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())


def write(path, rows):
    path.write_text("taxi,time,lat,lon,occupied\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def eastward_search(name="a", start=MONDAY):
    """East three times, a pickup, and a fare of three minutes."""
    return [(name, start + 60 * i, 50.055, round(10.015 + 0.01 * i, 3), int(i >= 4)) for i in range(7)]


def test_counts_of_a_known_drive(tmp_path):
    rows = [*eastward_search(), eastward_search()[2], ("a", MONDAY + 9000, 50.5, 10.05, 0)]
    city = taxi.prepare_city(write(tmp_path / "t.csv", rows), BOX, UTC_CLOCK)
    assert city.summary["action_counts"] == [0, 0, 3, 0, 0, 0, 0, 0, 0, 1]
    assert city.summary["dropped"] == {"repeated time stamp": 1, "outside the bounds": 1}
    assert [city.summary[name] for name in ("rows_read", "rows_kept", "taxis", "pickups")] == [9, 7, 1, 1]
    assert city.train.states[city.train.counts[:, PICKUP] == 1] == city.state(
        50.055, 10.045, "00:03", "monday"
    )
    assert city.lengths[TRAIN, 4] == city.lengths.sum() == 1


def test_speed_is_in_kilometres_an_hour(tmp_path):
    city = taxi.prepare_city(write(tmp_path / "t.csv", eastward_search()), BOX, UTC_CLOCK)
    cell_a_minute = 0.01 * 111.195 * np.cos(np.radians(50.055)) * 60
    assert traffic_maps(city)[0, 0, 2, 4, 2] == pytest.approx(cell_a_minute, rel=1e-3)


def test_maps_hold_training_days_only(tmp_path):
    rows = [row for day in range(5) for row in eastward_search(start=MONDAY + 86400 * day)]
    city = taxi.prepare_city(write(tmp_path / "t.csv", rows), BOX, UTC_CLOCK)
    assert (city.summary["pickups"], city.traffic[0].sum()) == (5, 3)
    assert [split.counts.sum() for split in (city.train, city.validation, city.test)] == [12, 4, 4]


def test_one_driver_sees_maps_of_the_others(tmp_path):
    others = [(name, time, 50.025, lon, flag) for name, time, _, lon, flag in eastward_search("b")]
    settings = taxi.Settings(BOX.bounds, BOX.cell_size, drivers="a")
    city = taxi.prepare_city(write(tmp_path / "t.csv", eastward_search() + others), settings, UTC_CLOCK)
    assert (city.summary["experts"], city.summary["decisions"]) == (1, 4)
    assert np.argwhere(city.traffic[0].sum((0, 1))).tolist() == [[7, 5]]


@pytest.mark.parametrize(("fifth", "decisions"), [("top-fifth", 1), ("bottom-fifth", 5)])
def test_fifths_rank_taxis_by_share_of_time_occupied(tmp_path, fifth, decisions):
    rows = [(n, MONDAY + 60 * i, 50.055, 10.015, int(i >= n)) for n in range(1, 6) for i in range(8)]
    settings = taxi.Settings(BOX.bounds, BOX.cell_size, drivers=fifth)
    assert (
        taxi.prepare_city(write(tmp_path / "t.csv", rows), settings, UTC_CLOCK).summary["decisions"]
        == decisions
    )


def test_roads_decide_what_is_reachable(tmp_path):
    road = {"type": "LineString", "coordinates": [[10.001, 50.055], [10.029, 50.055]]}
    (tmp_path / "roads.json").write_text(json.dumps({"type": "Feature", "geometry": road}))
    settings = taxi.Settings(BOX.bounds, BOX.cell_size, roads=tmp_path / "roads.json")
    city = taxi.prepare_city(write(tmp_path / "t.csv", eastward_search()), settings, UTC_CLOCK)
    assert np.argwhere(city.reachable).tolist() == [[4, 0], [4, 1], [4, 2]]
    assert (city.summary["decisions"], city.summary["decisions_off_reachable_cells"]) == (2, 2)


def test_a_drive_through_a_clock_change_keeps_every_decision(tmp_path):
    change = int(datetime(2024, 3, 31, 1, tzinfo=UTC).timestamp())
    path = write(tmp_path / "t.csv", eastward_search(start=change - 120))
    city = taxi.prepare_city(path, BOX, taxi.ReadOptions(timezone="Europe/Berlin"))
    states = np.concatenate([city.train.states, city.test.states])
    assert sorted(map(city.clock, states)) == ["01:55", "01:55", "03:00", "03:00"]


def test_days_are_dealt_whole_and_a_holiday_is_a_weekend():
    quarters = MONDAY // 900 + np.arange(96 * 10 + 4)
    calendar = make_calendar(quarters, np.ones(len(quarters)), "UTC", 2, [date(2024, 1, 2)])
    by_day = calendar.split[: 96 * 10].reshape(10, 96)
    assert (by_day == by_day[:, :1]).all()
    assert [(by_day[:, 0] == split).sum() for split in (TRAIN, VALIDATION, TEST)] == [6, 2, 2]
    assert (calendar.split[-4:] == TRAIN).all()
    assert (calendar.moment[::96] // SLOTS).tolist() == [0, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        (BOX, 0, "no pickup"),
        (taxi.Settings((20, 50, 20.1, 50.1)), 1, "inside the bounds"),
        (taxi.Settings((10, 50, 12, 52), 0.001), 1, "past the limit"),
        (taxi.Settings(BOX.bounds, places=(taxi.Place("Far", 0, 0),)), 1, "'Far'.*outside the grid"),
        (taxi.Settings(BOX.bounds, drivers="nobody"), 1, "nobody"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, settings, flags, message):
    path = write(tmp_path / "t.csv", [(*row[:4], row[4] * flags) for row in eastward_search()])
    with pytest.raises(InputError, match=message):
        taxi.prepare_city(path, settings, UTC_CLOCK)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffLon,Name,Lat\r\n10.5,"Pier, old",50\r\n\r\n  \r\n',
        "Our places\n\nplace;latitude;longitude\nPier, old;50;10,5\n;;\n",
        "name\tlat\tlng\tnote\n Pier,\xa0old \t50\t10.5",
    ],
)
def test_places_are_read_by_column_name(text, tmp_path):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    assert read_places(tmp_path / "p.csv") == (taxi.Place("Pier, old", 50, 10.5),)


@pytest.mark.parametrize(
    ("rows", "message"), [("", "no places"), ("Pier,n/a,10", "'Pier, n/a, 10'"), (",50,10", "lacks a name")]
)
def test_a_bad_place_is_named(rows, message, tmp_path):
    (tmp_path / "p.csv").write_text(f"name,lat,lon\n{rows}")
    with pytest.raises(InputError, match=message):
        read_places(tmp_path / "p.csv")


def test_a_saved_city_opens_whole(small_city, tmp_path):
    small_city.save(tmp_path)
    assert taxi.load_city(tmp_path).fingerprint() == small_city.fingerprint()


@pytest.mark.slow
@pytest.mark.skipif(not shipped.archive(), reason=f"set {shipped.ARCHIVE_VARIABLE} to rebuild San Francisco")
def test_the_archive_gives_the_shipped_statistics(san_francisco):
    rebuilt = shipped.prepare_san_francisco(shipped.archive())
    assert rebuilt.summary == san_francisco.summary
    for name in ("reachable", "depots", "streets", "hours", "starts", "moves", "stops", "lengths"):
        np.testing.assert_array_equal(getattr(rebuilt, name), getattr(san_francisco, name))
    for split in ("train", "validation", "test"):
        np.testing.assert_array_equal(getattr(rebuilt, split).counts, getattr(san_francisco, split).counts)
    assert rebuilt.fingerprint() == san_francisco.fingerprint()
    for name in ("more_traffic", "held_out_traffic", "searches"):
        np.testing.assert_equal(getattr(rebuilt, name), getattr(san_francisco, name))
    np.testing.assert_equal(rebuilt.moves_by_fold(), san_francisco.moves_by_fold())


def test_partitions_change_nothing_that_is_stored(small_traces, tmp_path, monkeypatch):
    taxi.prepare_city(small_traces).save(tmp_path / "whole")
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 10_000)
    taxi.prepare_city(small_traces).save(tmp_path / "parts")
    whole, parts = (
        storage.load(tmp_path / name / "city.npz", "prepared city") for name in ("whole", "parts")
    )
    np.testing.assert_equal(parts, whole)
