"""Whose fix a row is, and what its flag means, judged also by how the taxis move."""

import pytest

from xgail_lib.errors import InputError

START = 1_468_987_200


def shift(taxi, lon, start=START, minutes=240):
    """A taxi that drives 220 m in every minute of a fare, and in every other minute without one."""
    rows, lat = [], 22.5
    for minute in range(minutes):
        occupied = minute // 20 % 2 == 1
        lat += 0.002 * (occupied or minute % 2) * (-1) ** (minute // 40)
        rows.append((taxi, start + 60 * minute + 7, round(lat, 4), lon, occupied))
    return rows


def without_ids(fleet):
    return "".join(line.partition(",")[2] + "\n" for line in fleet.lines())


@pytest.mark.parametrize("together", [240, 30], ids=["all the time", "for half an hour"])
def test_files_that_number_their_taxis_alike_are_not_merged(together, make_fleet, write, read, tmp_path):
    red, green = shift("1", 114.0), shift("1", 114.1, START + 60 * (240 - together))
    write(make_fleet(red + shift("2", 114.2, minutes=900)).text(), "red/day.csv", tmp_path)
    write(make_fleet(green).text(), "green/day.csv", tmp_path)
    with pytest.raises(InputError, match=r"'1' keeps leaping.*between files.*id=file\+COLUMN"):
        read(tmp_path)
    for within in ("file+plate", "folder+1"):
        rows = read(tmp_path, columns={"id": within}).rows
        assert [row[1:] for row in rows[:480]] == [row[1:] for row in green + red]
        assert len({row[0] for row in rows}) == 3


def test_one_id_for_the_whole_fleet_is_refused(make_fleet, write, read):
    with pytest.raises(InputError, match="mixed"):
        read(write(make_fleet(shift("0", 114.0) + shift("0", 114.1, START + 30)).text()))


def test_one_cloned_id_in_a_fleet_is_only_noted(make_fleet, write, read):
    rows = [row for lane, taxi in enumerate("AABCDE") for row in shift(taxi, 114 + lane / 8, minutes=40)]
    assert "shared by two vehicles: 1" in read(write(make_fleet(rows).text())).traces.notes[-1]


def test_times_rounded_to_minutes_are_no_mix_of_taxis(make_fleet, write, read):
    fast = [("A", START + 20 * step, 22 + step * 3 % 300 / 750, 114.1, step % 40 > 20) for step in range(90)]
    assert len(read(write(make_fleet(fast[::-1]).text(time="%Y-%m-%d %H:%M"))).rows) == 90


@pytest.mark.parametrize("name", ["{taxi}_07{day}", "2016-07-{day}_{taxi}", "{taxi}-201607{day}"])
def test_a_date_in_a_files_name_is_no_part_of_the_taxi(name, make_fleet, write, read, tmp_path):
    rows = []
    for taxi, lon in (("cab7", 114.0), ("cab8", 114.1)):
        for day in (20, 21):
            rows += (part := shift(taxi, lon, START + 86400 * (day - 20), 40))
            write(without_ids(make_fleet(part)), name.format(taxi=taxi, day=day) + ".csv", tmp_path)
    assert read(tmp_path).rows == rows


def test_a_number_that_looks_like_a_date_may_be_the_taxis(make_fleet, write, read, tmp_path):
    for taxi, lon in (("cab_0517", 114.0), ("cab_0518", 114.1)):
        write(without_ids(make_fleet(shift(taxi, lon))), f"{taxi}.csv", tmp_path)
    assert {row[0] for row in read(tmp_path).rows} == {"cab_0517", "cab_0518"}


def test_files_that_take_turns_are_not_taken_for_a_fleet(make_fleet, write, read, tmp_path):
    parts = [shift("cab7", 114.0, START + 86400 * day, 40) for day in range(3)]
    for day, part in enumerate(parts):
        write(without_ids(make_fleet(part)), f"cab7 part {day}.csv", tmp_path)
    with pytest.raises(InputError, match=r"3 taxis.*--id-pattern"):
        read(tmp_path)
    with pytest.raises(InputError, match="finds nothing"):
        read(tmp_path, id_pattern="van")
    assert read(tmp_path, id_pattern=r"(cab\d+) part").rows == [row for part in parts for row in part]


def test_spellings_of_one_id_are_one_taxi_unless_they_drive_apart(make_fleet, write, read):
    one, apart = shift("B007", 114.0), shift("01", 114.1) + shift("1", 114.2)
    spelt = [(["B007", "b007", "B7", "ｂ7 "][index // 60], *row[1:]) for index, row in enumerate(one)]
    assert read(write(make_fleet(spelt + apart).text())).rows == apart + one


@pytest.mark.parametrize("name", ["status", "occupied"])
def test_an_inverted_flag_is_noticed_because_it_is_vacant_taxis_that_wait(name, make_fleet, write, read):
    rows = shift("A", 114.1, minutes=1200)
    assert read(write(make_fleet(rows).text().replace("status", name))).rows == rows
    inverted = write(make_fleet(rows).text(flags="10").replace("status", name))
    with pytest.raises(InputError, match=r"inverted.*--vacant 1"):
        read(inverted)
    assert read(inverted, vacant="1").rows == rows


@pytest.mark.parametrize("options", [{}, {"vacant": "0"}, {"vacant": "1"}])
def test_a_flag_inverted_in_some_files_is_noticed(options, make_fleet, write, read, tmp_path):
    for lane, taxi in enumerate("ABCDE"):
        text = make_fleet(shift(taxi, 114 + lane / 8, minutes=720)).text(flags="10" if taxi == "D" else "01")
        write(text, f"{taxi}.csv", tmp_path)
    odd_one = "[ABCE]" if options.get("vacant") == "1" else "D"
    with pytest.raises(InputError, match=rf"opposite things.*{odd_one}\.csv"):
        read(tmp_path, **options)


def test_occupied_and_empty_are_each_read_by_their_name(make_fleet, write, read):
    first, second = shift("A", 114.0, minutes=60), shift("B", 114.1, minutes=60)
    empty = write(make_fleet(second).text(flags="10").replace("status", "empty"))
    named, unnamed = (
        write(make_fleet(first).text().replace("status", name)) for name in ("occupied", "flag")
    )
    for options in ({}, {"vacant": "1"}, {"vacant": "0"}):
        assert read([named, empty], **options).rows == first + second
    assert read([unnamed, empty]).rows == first + second
    with pytest.raises(InputError, match="would hold for all files"):
        read([unnamed, empty], vacant="1")


@pytest.mark.parametrize("stuck_on", [False, True])
def test_a_taxi_that_drives_for_hours_under_one_flag_is_dropped(stuck_on, make_fleet, write, read):
    def stuck(rows):
        return [(*row[:4], stuck_on) for row in rows]

    kept = stuck(shift("B", 114.1, minutes=60)) + shift("C", 114.2)
    result = read(write(make_fleet(stuck(shift("A", 114.0)) + kept).text()))
    assert (result.rows, result.traces.dropped) == (kept, {"flag never changes": 240})
    with pytest.raises(InputError, match="no pickup"):
        read(write(make_fleet(stuck(shift("A", 114.0))).text()))


def test_without_a_header_a_speed_is_not_taken_for_the_status(write, read):
    def saved(first_status):
        """Id, time, longitude, latitude, speed, heading and status. The taxi is parked at first."""
        speeds, statuses = [0] * 300 + list(range(100)), [first_status] * 300 + [0, 1, 2, 3] * 25
        fields = enumerate(zip(speeds, statuses, strict=True))
        return write(
            "".join(f"A,{START + at},114.1,22.5,{speed},90,{code}\n" for at, (speed, code) in fields)
        )

    with pytest.raises(InputError, match=r"which column .* holds the occupied flag"):
        read(saved(2), columns={"id": "1"})
    with pytest.raises(InputError, match=r"column 5 of .* looks like a speed"):
        read(saved(12), columns={"id": "1"}, vacant="0")
    with pytest.raises(InputError, match=r"means vacant. The flag, column 7 of"):
        read(saved(2), columns={"id": "1", "occupied": "7"})
