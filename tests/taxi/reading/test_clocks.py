"""Whose clock a time is on."""

from pathlib import Path

import pytest

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import times


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("time", ""),
        ("outcome_time", ""),
        ("utctime", "utc"),
        ("recordedAtUTC", "UTC"),
        ("created_gmt", "gmt"),
        ("GMT time", "GMT"),
        ("时间（UTC+8）", "UTC+8"),
        ("time (UTC −03:30)", "UTC-03:30"),
        ("local time (+08:00)", "+08:00"),
        ("%Y-%m-%dT%H:%M:%S.%fZ", "Z"),
        ("%Y-%m-%d %H:%M:%S", ""),
        ("gmt_modified", None),
        ("time_utc_8", None),
        ("local time, from UTC", None),
    ],
)
def test_the_mark_in_a_name(name, mark):
    assert times.mark_in(name) == mark


@pytest.mark.parametrize(
    ("written", "zone", "pattern"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", "UTC", None),
        ("%d/%m/%y %H:%M:%S UTC", "UTC", None),
        ("%Y%m%d %H%M%S+09:00", "Asia/Tokyo", None),
        ("%d/%m/%y %H:%M:%S CST", "Asia/Shanghai", None),
        ("%d/%m/%y %H:%M:%S %Z", "Asia/Shanghai", None),
        ("%d/%m/%y %H:%M:%S %Z", "UTC", None),
        ("%a %b %d %H:%M:%S %Z %Y", "Asia/Shanghai", None),
        ("%d/%m/%y %H:%M:%S%z", "America/Chicago", None),
        ("%Y-%m-%d %H:%M:%S", "Asia/Shanghai", "%c"),
        ("%Y-%m-%d %H:%M:%S", "Asia/Shanghai", "%x %X"),
    ],
)
def test_a_pattern_keeps_its_clock(written, zone, pattern, fleet, write, read):
    assert read(write(fleet.text(time=written, zone=zone)), time_format=pattern or written).rows == fleet.rows


@pytest.mark.parametrize(("zone", "given"), [("UTC", "UTC"), ("Etc/GMT+3", "-03:00"), ("Europe/Rome",) * 2])
def test_the_user_can_say_whose_clock_unmarked_times_are_on(zone, given, fleet, make_fleet, write, read):
    unmarked, unix = make_fleet(fleet.rows[::2]).text(zone=zone), make_fleet(fleet.rows[1::2]).text(time=str)
    result = read([write(unmarked), write(unix)], times_in=given)
    assert (result.rows, result.traces.timezone) == (fleet.rows, "Asia/Shanghai")


def test_each_row_keeps_its_own_offset(fleet, write, read):
    spellings = [fleet.lines(time="%Y-%m-%d %H:%M:%S%z", zone=zone) for zone in ("UTC", "Asia/Kathmandu")]
    lines = [spellings[index % 2][index] for index in range(61)]
    assert read(write("\n".join([*lines, ""]))).rows == fleet.rows


def test_sparks_int96_times_are_in_utc(read):
    """Two made-up fixes, written by pyarrow with `use_deprecated_int96_timestamps`."""
    path = Path(__file__).with_name("int96.parquet")
    assert [row[1] for row in read(path).rows] == [1_468_987_200, 1_468_987_260]
    assert read(path, times_in="local").rows[0][1] == 1_468_987_200 - 8 * 3600


def test_twelve_hours_without_am_or_pm_are_refused(make_fleet, write, read):
    nine_to_two = [("A", 1_468_976_400 + 300 * step, 22.5, 114.1, step % 4 > 1) for step in range(60)]
    path = write(make_fleet(nine_to_two).text(time="%Y-%m-%d %I:%M:%S"))
    for options in ({}, {"time_format": "%Y-%m-%d %I:%M:%S"}):
        with pytest.raises(InputError, match="12-hour clock"):
            read(path, **options)
    assert read(write(make_fleet(nine_to_two).text(time="%Y-%m-%d %I:%M:%S %p"))).rows == nine_to_two
    assert read(path, times_in="local").rows[0][1] == 1_468_976_400 - 8 * 3600


def test_the_time_zone_comes_from_within_the_bounds(fleet, write, read):
    new_york = "".join(f"N,-74.0,40.7,2016-07-20 09:00:{second:02},0\n" for second in range(60))
    path = write(fleet.text() + 2 * new_york)
    assert read(path).traces.timezone == "America/New_York"
    result = read(path, bounds=(114.0, 22.5, 114.1, 22.6))
    assert (result.traces.timezone, result.rows[:60]) == ("Asia/Shanghai", fleet.rows)
