"""However the same fixes are saved, they are read the same, or refused with the cause and the option."""

import datetime
import gzip
import re

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import ReadOptions, parse_columns, tables, text

COLUMNS = ["taxi", "time", "lat", "lon", "occupied"]


def decimal_comma(fleet):
    return fleet.text(separator=";").replace(".", ",")


def without_header(fleet, **spelling):
    return fleet.text(**spelling).split("\n", 1)[1]


def with_column(fleet, name, value):
    header, *body = fleet.lines()
    return "\n".join([f"{header},{name}", *(f"{line},{value}" for line in body), ""])


SAVED = {
    "clean": lambda fleet: fleet.text(),
    "tabs": lambda fleet: fleet.text(separator="\t"),
    "bars": lambda fleet: fleet.text(separator="|"),
    "comma and space": lambda fleet: fleet.text(separator=", "),
    "spaces, with a space in the time": lambda fleet: fleet.text(separator=" "),
    "aligned columns": lambda fleet: fleet.text(separator="   ", time=str),
    "decimal comma": decimal_comma,
    "quoted decimal comma": lambda fleet: re.sub("[^;\n]+", r'"\g<0>"', decimal_comma(fleet)).replace(
        ";", ","
    ),
    "no header": without_header,
    "no header, spaces": lambda fleet: without_header(fleet, separator=" "),
    "header in capitals, with units": lambda fleet: (
        "Plate,LONGITUDE (°),Lat [deg], Time ,STATUS\n" + without_header(fleet)
    ),
    "title": lambda fleet: 'Fleet export, 5" tyres,,,\n\nJuly 2016\n' + fleet.text(),
    "title and no header": lambda fleet: "Fleet export,,,,\n" + without_header(fleet),
    "byte-order mark": lambda fleet: fleet.text().encode("utf-8-sig"),
    "UTF-16": lambda fleet: fleet.text(separator="\t").encode("utf-16"),
    "GBK in an unused column": lambda fleet: with_column(fleet, "路", "深南大道").encode("gbk"),
    "line break in an unused column": lambda fleet: with_column(fleet, "note", '"two\nlines"'),
    "row number called id": lambda fleet: with_column(fleet, "id", 5),
    "full-width digits": lambda fleet: fleet.text().replace("114.01,", "１１４．０１,", 3),
    "CRLF": lambda fleet: fleet.text().replace("\n", "\r\n"),
    "mixed line ends": lambda fleet: fleet.text().replace("\n", "\r", 9).replace("\n", "\r\n", 9),
    "empty rows": lambda fleet: fleet.text().replace("\n7,", "\n\n  \n,,,,\n7,") + "\n\n",
    "no last line end": lambda fleet: fleet.text().rstrip(),
    "separator after each row": lambda fleet: fleet.text().replace("\n", ",\n").replace("status,", "status"),
    "Unix seconds": lambda fleet: fleet.text(time=str),
    "Unix milliseconds": lambda fleet: fleet.text(time=lambda stamp: stamp * 1000 + 999),
    "Unix nanoseconds": lambda fleet: fleet.text(time=lambda stamp: stamp * 10**9),
    "spreadsheet days": lambda fleet: fleet.text(time=lambda stamp: f"{(stamp + 28800) / 86400 + 25569:.8f}"),
    "ISO in UTC": lambda fleet: fleet.text(time="%Y-%m-%dT%H:%M:%S.250Z", zone="UTC"),
    "ISO with an offset": lambda fleet: fleet.text(time="%Y-%m-%dT%H:%M:%S%z", zone="America/St_Johns"),
    "UTC by the column's name": lambda fleet: fleet.text(zone="UTC").replace("time", "time (UTC)"),
    "an offset in the column's name": lambda fleet: fleet.text(zone="Asia/Kolkata").replace(
        "time", "time (UTC+5:30)"
    ),
    "the city's offset in the name": lambda fleet: fleet.text().replace("time", "Time [GMT+08]"),
    "UTC in lower case": lambda fleet: fleet.text(time="%Y-%m-%d %H:%M:%S utc", zone="UTC"),
    "the city's abbreviation": lambda fleet: fleet.text(time="%d %b %Y %I:%M:%S %p %Z"),
    "UTC in the date's name": lambda fleet: fleet.text(time="%Y-%m-%d,%H:%M:%S", zone="UTC").replace(
        "time", "date (UTC),time"
    ),
    "an offset in the date": lambda fleet: fleet.text(
        time="%Y-%m-%d-05:00,%H:%M:%S", zone="Etc/GMT+5"
    ).replace("time", "date,time"),
    "Z on the clock beside a date": lambda fleet: fleet.text(
        time="%Y-%m-%d 00:00:00,%H:%M:%SZ", zone="UTC"
    ).replace("time", "date,time"),
    "a flag named empty": lambda fleet: fleet.text(flags="10").replace("status", "is_empty"),
    "trackintel's names and points": lambda fleet: (
        "user_id,tracked_at,geom,occupied\n"
        + "".join(f"{taxi},{time},POINT ({lon} {lat}),{flag}\n" for taxi, time, lat, lon, flag in fleet.rows)
    ),
    "compact": lambda fleet: fleet.text(time="%Y%m%d%H%M%S"),
    "compact with T": lambda fleet: fleet.text(time="%Y%m%dT%H%M%S"),
    "day first": lambda fleet: fleet.text(time="%d.%m.%Y %H:%M:%S"),
    "month first, PM": lambda fleet: fleet.text(time="%m/%d/%Y %I:%M:%S %p"),
    "month name": lambda fleet: fleet.text(time="%d-%b-%Y %H:%M:%S"),
    "Chinese date": lambda fleet: fleet.text(time="%Y年%m月%d日 %H:%M:%S"),
    "day and clock apart": lambda fleet: fleet.text(time="%Y%m%d,%H:%M:%S").replace("time", "date,time"),
    "flags as floats": lambda fleet: fleet.text(flags=("0.0", "1.0")),
    "flags as booleans": lambda fleet: fleet.text(flags=("FALSE", "True")),
    "flags as words": lambda fleet: fleet.text(flags=("Vacant", "occupied")),
}


@pytest.mark.slow
@pytest.mark.parametrize("layout", SAVED)
def test_a_layout_reads_as_the_clean_file_does(layout, fleet, write, read):
    result = read(write(SAVED[layout](fleet)))
    assert result.rows == fleet.rows
    assert (result.traces.dropped, result.traces.timezone) == ({}, "Asia/Shanghai")


def renamed(fleet, header):
    return f"{header}\n{without_header(fleet)}"


AMBIGUOUS = {
    "unknown names": (
        lambda fleet: renamed(fleet, "Wagen,Ost,Nord,Zeit,Besetzt"),
        "--columns id=",
        {"columns": parse_columns("id=wagen, lon=2,lat=Nord,time=Zeit,occupied=5")},
    ),
    "a name that is SQL": (
        lambda fleet: renamed(fleet, '"x\'); DROP TABLE t; --""",lon,lat,time,status'),
        "holds the taxi",
        {"columns": {"id": "x'); DROP TABLE t; --\""}},
    ),
    "two times": (
        lambda fleet: with_column(fleet, "timestamp", 5),
        "--columns time=",
        {"columns": {"time": "4"}},
    ),
    "a second flag beside a vague name": (
        lambda fleet: "".join(
            f"{line},{index % 2 if index else 'has_pax'}\n" for index, line in enumerate(fleet.lines())
        ),
        "'status' and 'has_pax' could each be",
        {"columns": {"occupied": "status"}},
    ),
    "another zone's abbreviation": (
        lambda fleet: fleet.text(time="%Y-%m-%d %H:%M:%S HKT"),
        "marked HKT, but clocks in Asia/Shanghai then showed CST.*--times-in",
        {"times_in": "local"},
    ),
    "gmt as a habit of naming": (
        lambda fleet: fleet.text().replace("time", "gmt_create"),
        "gmt_create.*--times-in",
        {"times_in": "local"},
    ),
    "swapped coordinates": (
        lambda fleet: renamed(fleet, "plate,lat,lon,time,status"),
        "swapped",
        {"columns": {"lat": "3", "lon": "2"}},
    ),
    "codes 1 and 2": (lambda fleet: fleet.text(flags="21"), "'2' \\(36 rows\\).*--vacant", {"vacant": "2"}),
    "unknown words": (lambda fleet: fleet.text(flags=("frei", "besetzt")), "--vacant", {"vacant": "FREI"}),
    "no date": (lambda fleet: without_header(fleet, time="%H:%M:%S"), "--date", {"date": "2016-07-20"}),
    "a year of two digits": (
        lambda fleet: fleet.text(time="%d/%m/%y %H:%M:%S"),
        "--time-format",
        {"time_format": "%d/%m/%y %H:%M:%S"},
    ),
    "a header in GBK": (
        lambda fleet: renamed(fleet, "车牌,经度,纬度,时间,状态").encode("gbk"),
        "--encoding",
        {"encoding": "gbk"},
    ),
}


@pytest.mark.parametrize("layout", AMBIGUOUS)
def test_an_ambiguous_layout_is_refused_until_the_option_settles_it(layout, fleet, write, read):
    save, message, options = AMBIGUOUS[layout]
    path = write(save(fleet))
    named = {"columns": {"time": "gmt_create"}} if "gmt" in layout else {}
    with pytest.raises(InputError, match=message):
        read(path, **named)
    assert read(path, **options, **named).rows == fleet.rows


@pytest.mark.parametrize("separator", ["\t", ", ", ";"])
def test_a_space_in_an_id_is_no_separator(separator, fleet, write, read):
    text = fleet.text(separator=separator).replace("B12", "B\xa012", 1).replace("B12", "B 12")
    assert read(write(text)).rows == [(row[0].replace("B", "B "), *row[1:]) for row in fleet.rows]


def test_an_empty_column_is_named(fleet, write, read):
    with pytest.raises(InputError, match=r"'plate' of .* is empty"):
        read(write(re.sub(r"\n[^,\n]+", "\n", fleet.text())))


def test_a_wrong_encoding_is_named(fleet, write, read):
    with pytest.raises(InputError, match="not in utf-16"):
        read(write(fleet.text()), encoding="utf-16")


def test_ids_in_another_encoding_are_not_merged(fleet, write, read):
    path = write(fleet.text().replace("\n007,", "\n粤1,").replace("\n7,", "\n京1,").encode("gbk"))
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert {row[0] for row in read(path, encoding="gbk").rows} == {"粤1", "京1", "B12"}


@pytest.mark.parametrize("ids", ["1", "012"])
def test_without_a_header_small_ids_are_not_taken_for_the_flag(ids, fleet, make_fleet, write, read):
    rows = [(ids[index // 20], *row[1:]) for index, row in enumerate(fleet.rows[: 20 * len(ids)])]
    assert read(write(without_header(make_fleet(rows)))).rows == sorted(rows)


def test_without_a_header_latitude_and_longitude_near_greenwich_are_ambiguous(write, read):
    path = write("A,51.5,-0.12,1468987200,0\nA,51.6,-0.13,1468987260,1\n")
    with pytest.raises(InputError, match="latitude or the longitude"):
        read(path)
    assert read(path, columns={"lat": "2"}).traces.timezone == "Europe/London"


@pytest.mark.parametrize("header", ["", "车辆标识,运营状态,时间（YYYYMMDDHHNNSS）,x（m）,y（m）\n"])
def test_metres_are_never_read_as_degrees(header, write, read):
    with pytest.raises(InputError, match="metres"):
        read(write((header + "K1,0,20190101080000,3301234.5,612345.25\n" * 3).encode("gbk")))


def one_file_a_taxi(fleet, write, folder, name):
    for taxi in {row[0] for row in fleet.rows}:
        rows = [row for row in reversed(fleet.rows) if row[0] == taxi]
        text = "".join(f"{lat} {lon} {flag:d} {time}\n" for _, time, lat, lon, flag in rows)
        write(text, name.format(taxi), folder)
    return folder


def test_cabspottings_layout(fleet, write, read, tmp_path):
    folder = one_file_a_taxi(fleet, write, tmp_path / "it's [a] folder=1*", "new_{}.txt")
    for name in ("README", "_cabs.txt", "._new_7.txt"):
        write("not a trace\n", name, folder)
    result = read([folder, folder / "new_7.txt"])
    assert result.rows == fleet.rows
    assert [name.rsplit("/")[-1] for name in result.traces.skipped] == ["README", "_cabs.txt"]


def test_files_named_for_days_are_not_taken_for_taxis(fleet, write, read, tmp_path):
    one_file_a_taxi(fleet, write, tmp_path, "{}/2016-07-20.txt")
    with pytest.raises(InputError, match="id=folder"):
        read(tmp_path)
    assert read(tmp_path, columns={"id": "folder"}).rows == fleet.rows


def test_taxis_mixed_under_one_file_name_are_noticed(fleet, make_fleet, write, read, tmp_path):
    with pytest.raises(InputError, match="mixed"):
        read(one_file_a_taxi(fleet, write, tmp_path, "{}/trace.txt"))


def test_files_of_different_layouts_mix(fleet, make_fleet, write, read, tmp_path):
    thirds = [make_fleet(fleet.rows[start::3]) for start in range(3)]
    write(decimal_comma(thirds[0]), "a.csv", tmp_path)
    write(gzip.compress(thirds[1].text(time=str).encode()), "b.CSV.gz", tmp_path)
    write(fleet.lines()[0] + "\n", "a day with no rows.csv", tmp_path)
    pl.DataFrame(thirds[2].rows, COLUMNS, orient="row").write_parquet(tmp_path / "c.parquet")
    assert read(tmp_path).rows == fleet.rows


def test_a_workbook_with_a_cover_sheet_and_a_title(fleet, read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported by the depot"])
    book.create_sheet("blank")
    sheet = book.create_sheet("fixes")
    for row in (["July"], [], COLUMNS):
        sheet.append(row)
    for taxi, time, *rest in fleet.rows:
        clock = datetime.datetime(1970, 1, 1, 8) + datetime.timedelta(seconds=time)
        sheet.append([7 if taxi == "7" else taxi, clock, *rest])
    book.save(tmp_path / "fleet.xlsx")
    assert read(tmp_path / "fleet.xlsx").rows == fleet.rows


def test_frames(fleet, read):
    frame = pd.DataFrame(fleet.rows, columns=COLUMNS)
    aware = pd.to_datetime(frame.time, unit="s", utc=True).dt.tz_convert("Asia/Shanghai")
    polars = pl.DataFrame(fleet.rows, COLUMNS, orient="row")
    for source in (
        frame,
        frame.assign(time=aware, taxi=frame.taxi.astype("category")).set_index("time"),
        frame.assign(time=aware.dt.tz_localize(None), occupied=frame.occupied.astype(float)),
        polars,
        polars.lazy().with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC")),
    ):
        assert read(source).rows == fleet.rows
    clock = aware.dt.tz_localize(None)
    unused = {"month": clock.dt.to_period("M"), "band": pd.cut(frame.lat, 3), "lag": clock.iloc[30] - clock}
    assert (
        read(frame.assign(**unused, crs=4326, file_index=9, span=pd.interval_range(0, 60))).rows == fleet.rows
    )
    assert read(polars.with_columns(note=pl.Series([object()] * 60))).rows == fleet.rows
    for useless in (frame[:0], 5, {"taxi": [1]}):
        with pytest.raises(InputError):
            read(useless)


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "Mars/Olympus"},
        {"date": "20/07/2016"},
        {"encoding": "morse"},
        {"columns": {"x": "1"}},
        {"times_in": "CST"},
        {"id_pattern": "("},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
        ReadOptions(**options)


def test_a_blank_flag_means_vacant_only_if_the_user_says_so(fleet, write, read):
    path = write(fleet.text(flags=("", "Y")))
    assert "--vacant ''" in read(path).traces.notes[-1]
    assert read(path, vacant="").rows == fleet.rows


def test_a_geodataframe_is_read_by_its_points_in_any_projection(fleet, read):
    geopandas = pytest.importorskip("geopandas")
    frame = pd.DataFrame(fleet.rows, columns=COLUMNS)
    points = geopandas.GeoDataFrame(frame, geometry=geopandas.points_from_xy(frame.lon, frame.lat), crs=4326)
    assert read(points).rows == fleet.rows
    rows = read(points.drop(columns=["lat", "lon"]).to_crs(3857)).rows
    assert [(*row[:2], round(row[2], 6), round(row[3], 6), row[4]) for row in rows] == fleet.rows


def test_a_file_is_known_by_its_content_not_its_ending(fleet, write, read, tmp_path):
    pl.DataFrame(fleet.rows, COLUMNS, orient="row").write_parquet(tmp_path / "fixes.snappy")
    assert read(tmp_path).rows == fleet.rows
    pd.DataFrame(fleet.rows, columns=COLUMNS).to_excel(tmp_path / "book.xlsx", index=False)
    assert read(write((tmp_path / "book.xlsx").read_bytes(), "book.csv")).rows == fleet.rows
    assert read(write(fleet.text(), "text.xls")).rows == fleet.rows
    assert read(write(gzip.compress(fleet.text().encode()), "packed.csv")).rows == fleet.rows


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_hive_folders_give_columns(kind, fleet, write, read, tmp_path):
    frame = pd.DataFrame(fleet.rows, columns=COLUMNS).replace("B12", "B/12")
    clock = pd.to_datetime(frame.time + 8 * 3600, unit="s")
    frame = frame.assign(date=clock.dt.strftime("%F"), time=clock.dt.strftime("%T"))
    getattr(duckdb.from_df(frame), f"write_{kind}")(str(tmp_path / "table"), partition_by=["taxi", "date"])
    metadata = next(tmp_path.rglob(f"*.{kind}")).read_bytes()[-99:]
    for name in ("_metadata", "_common_metadata", "_committed_1", "_temporary/0/part-0.csv", ".part-0.crc"):
        write(metadata, name, tmp_path / "table")
    write("", "taxi=7/part-00001", write("", "_SUCCESS", tmp_path / "table").parent)
    assert read(tmp_path).rows == [(row[0].replace("B", "B/"), *row[1:]) for row in fleet.rows]


@pytest.mark.parametrize("nothing", ["NULL", "\\N", "nan", "", "unknown"])
def test_a_first_row_without_coordinates_is_no_header(nothing, fleet, write, read):
    first = f"PLATE9,{nothing},{nothing},2016-07-20 11:00:00,vacant\n"
    result = read(write(first + without_header(fleet, flags=("vacant", "busy"))))
    assert (result.rows, result.traces.dropped) == (fleet.rows, {"unreadable row": 1})
    assert "PLATE9" not in " ".join(result.traces.notes)


def test_notes_quote_no_name_that_could_be_a_value(fleet, write, read):
    path = write(renamed(fleet, "PLATE9,east,north,never,off"))
    notes = read(path, columns=parse_columns("id=1,lon=2,lat=north,time=4,occupied=5")).traces.notes
    assert notes[0].startswith("Took taxi from column 1, time from column 4, latitude from 'north'")


def test_large_files_are_cut_into_pieces_without_losing_a_row(fleet, write, read, tmp_path, monkeypatch):
    monkeypatch.setattr(text.parts, "__defaults__", (150,))
    monkeypatch.setattr(tables, "PIECE_ROWS", 17)
    pl.DataFrame(fleet.rows, COLUMNS, orient="row").write_parquet(tmp_path / "a.parquet", row_group_size=7)
    for source in (write(with_column(fleet, "note", '"one\ntwo\nthree"')), tmp_path / "a.parquet"):
        result = read(source)
        assert (result.rows, result.traces.dropped) == (fleet.rows, {})
