"""Every row is kept or counted, clocks and flags are never misread, and order and splitting do not matter."""

import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import partitions

BAD_ROWS = {
    "7,114.1,22.5": "unreadable row",
    "7,114.1,22.5,2016-07-20 09:00:00,0,more": "unreadable row",
    "7,n/a,22.5,2016-07-20 09:00:00,0": "unreadable row",
    "7,114.1,22.5,2016-07-20 29:00:00,0": "unreadable row",
    ",114.1,22.5,2016-07-20 09:00:00,0": "unreadable row",
    "plate,longitude,latitude,time,status": "unreadable row",
    "7,114.1,95.5,2016-07-20 09:00:00,0": "impossible coordinates",
    "7,nan,22.5,2016-07-20 09:00:00,0": "unreadable row",
    "7,0,0,2016-07-20 09:00:00,0": "impossible coordinates",
    "7,114.1,22.5,1970-01-01 08:00:00,0": "impossible time",
    "7,114.1,22.5,2016-07-20 09:00:00,3": "unknown status",
    "7,114.1,22.5,2016-07-20 09:00:00,": "unknown status",
}


def test_each_bad_row_is_counted_under_its_reason(fleet, write, read):
    result = read(write(fleet.text() + "\n".join(BAD_ROWS) + "\n"))
    assert result.rows == fleet.rows
    assert result.traces.dropped == Counter(BAD_ROWS.values())


@pytest.mark.slow
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=False), st.integers(1, 3), st.sets(st.sampled_from(list(BAD_ROWS))))
def test_order_and_splitting_change_nothing(fleet, write, read, random, files, bad):
    header, *lines = fleet.lines()
    lines += sorted(bad)
    random.shuffle(lines)
    result = read([write("\n".join([header, *lines[start::files], ""])) for start in range(files)])
    assert result.rows == fleet.rows
    assert result.traces.rows_read == len(lines)
    assert result.traces.dropped == Counter(BAD_ROWS[line] for line in bad)


@pytest.mark.parametrize("in_memory", [1000, 8], ids=["in memory", "on disk"])
def test_a_taxi_lies_in_one_partition(in_memory, fleet, make_fleet, write, read, monkeypatch):
    monkeypatch.setattr(partitions, "MEMORY_ROWS", in_memory)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 5)
    halves = [make_fleet(fleet.rows[::2]).text(), make_fleet(fleet.rows[1::2]).text(time=str)]
    result = read([write(half) for half in halves])
    assert result.rows == fleet.rows
    taxis = [{row[0] for row in rows} for rows in result.by_partition]
    assert len(taxis) > 1
    assert sum(map(len, taxis)) == 3
    assert any(result.traces.partitions[0].path.parent.iterdir()) == (in_memory == 8)
    assert dict(zip(result.traces.quarters, result.traces.rows_by_quarter, strict=True)) == Counter(
        row[1] // 900 for row in fleet.rows
    )


def night_in_san_francisco(make_fleet, start):
    return make_fleet([("A", start + 600 * step, 37.7 + step / 1024, -122.4, step % 2) for step in range(36)])


@pytest.mark.parametrize(
    ("start", "lost"), [(1_205_049_600, 0), (1_225_605_600, 12)], ids=["spring", "autumn"]
)
def test_a_clock_change_never_moves_a_fix(start, lost, make_fleet, write, read):
    night = night_in_san_francisco(make_fleet, start)
    zone = "America/Los_Angeles"
    assert len({line[-7:-2] for line in night.lines(time="%z", zone=zone)[1:]}) == 2
    local = read(write(night.text(zone=zone)))
    assert set(local.rows) <= set(night.rows)
    assert local.traces.dropped == ({"hour of a clock change": lost} if lost else {})
    assert read(write(night.text(zone=zone, time="%Y-%m-%d %H:%M:%S%z"))).rows == night.rows
    abbreviated = write(night.text(zone=zone, time="%Y-%m-%d %H:%M:%S %Z"))
    assert read(abbreviated).rows == read(abbreviated, time_format="%c %Z").rows == night.rows


def test_the_time_zone_is_the_fleets_and_not_a_far_fixs(fleet, write, read):
    path = write(
        fleet.text() + "7,114.2,22.6,2016-07-20 09:00:00,0\n" * 2 + "7,-70.1,-33.5,2016-07-20 09:00:00,0\n"
    )
    assert "Time zone: Asia/Shanghai, looked up from the coordinates." in read(path).traces.notes
    assert read(write(fleet.text()), timezone="UTC").rows[0][1] == fleet.rows[0][1] + 8 * 3600


def test_day_and_month_are_settled_by_any_file_or_else_asked(fleet, make_fleet, write, read):
    early = make_fleet([(taxi, time - 15 * 86400, *rest) for taxi, time, *rest in fleet.rows])
    fifth, twentieth = (write(days.text(time="%d/%m/%Y %H:%M:%S")) for days in (early, fleet))
    with pytest.raises(InputError, match=r"05/07/2016.*--day-first"):
        read(fifth)
    assert read(fifth, day_first=True).rows == early.rows
    assert read([fifth, twentieth]).rows == sorted(early.rows + fleet.rows)
    with pytest.raises(InputError, match="Some dates put the day first and some the month"):
        read([twentieth, write(fleet.text(time="%m/%d/%Y %H:%M:%S"))])


def test_common_further_codes_must_be_explained(fleet, write, read):
    path = write(fleet.text() + "7,114.1,22.5,2016-07-20 09:00:00,2\n" * 10)
    with pytest.raises(InputError, match=r"'2' \(10 rows\).*--occupied"):
        read(path)
    with pytest.raises(InputError, match="--occupied"):
        read(path, vacant="1")
    with pytest.raises(InputError, match="No row has the status"):
        read(path, vacant="9")
    assert read(path, vacant="0").traces.dropped == {"unknown status": 10}
    assert sum(row[4] for row in read(path, vacant="0", occupied="1,2").rows) == 24 + 10


@pytest.mark.parametrize("missing", [1, 2, 9, 25])
def test_a_file_that_ends_within_a_row_is_refused(missing, fleet, write, read):
    with pytest.raises(InputError, match="cut off"):
        read(write(fleet.text()[: -1 - missing]))


def test_a_file_that_ends_within_its_last_number_is_refused(write, read):
    with pytest.raises(InputError, match="cut off"):
        read(write(("37.7 -122.4 0 1211018404\n" * 9)[:-2], "new_a.txt"))


def test_an_open_quotation_mark_cannot_swallow_rows_unseen(fleet, write, read):
    with pytest.raises(InputError, match="quotation mark"):
        read(write(fleet.text().replace("\nB12", '\n"B12', 1)))


def test_a_layout_that_changes_after_the_first_rows_is_refused(fleet, write, read):
    with pytest.raises(InputError, match="Most rows"):
        read(write(fleet.text() * 5 + fleet.text(separator=";") * 6))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("id,time,lat,lon,status\n", "no rows"),
        (bytes(range(256)), "GPS fixes"),
    ],
)
def test_a_file_without_fixes_is_refused(content, message, write, read):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_a_missing_path_or_an_empty_folder_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read(tmp_path / "typo.csv")
    with pytest.raises(InputError, match="no rows of traces"):
        read(tmp_path)


def test_the_reader_does_not_import_torch():
    code = "import sys, xgail_lib.taxi.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
