"""A user's layer lands in the right cells and half hours, or is refused with its cause."""

import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.layering import check_layers, lay_over
from xgail_lib.taxi.world.grid import Grid


@pytest.fixture
def lay(small_city, tmp_path):
    """Two by two cells of one degree, eight hours ahead of UTC, with Monday, Tuesday and Saturday."""
    days = {"train": ["2024-01-01", "2024-01-06"], "test": ["2024-01-02"]}
    summary = {"timezone": "Asia/Shanghai", "days": days}
    city = replace(small_city, grid=Grid(10, 20, 1, 2, 2), reachable=np.ones((2, 2), bool), summary=summary)

    def laid(text, suffix="csv"):
        (path := tmp_path / f"layer.{suffix}").write_text(text, encoding="utf-8")
        return lay_over(city, "rain", path)

    return laid


def test_points_are_counted_or_their_values_added(lay):
    counted = lay("stop_id,lat,lon\n7,21.5,10.5\n8,21.2,10.1\n9,20.5,11.5\n10,0,0")
    assert counted.values[1, 7].tolist() == [[2, 0], [0, 1]] and not counted.varies
    added = lay("\ufeffLatitude;Longitude;Rain\r\n21,5;10,5;1,5\r\n21,2;10,1;-4\r\n")
    assert added.values[0, 0].tolist() == [[-2.5, 0], [0, 0]]


def test_a_polygon_counts_by_the_share_of_the_cell_that_it_covers(lay):
    area = shapely.box(10, 20, 11.25, 21)
    feature = {"type": "Feature", "geometry": area.__geo_interface__, "properties": {"value": 8}}
    layer = lay(json.dumps({"type": "FeatureCollection", "features": [feature]}), "geojson")
    assert layer.values[0, 0].tolist() == [[0, 0], [8, 2]]
    np.testing.assert_array_equal(lay(f'WKT,value\n"{area.wkt}",8').values, layer.values)


@pytest.mark.parametrize(
    ("columns", "given", "expected"),
    [
        ("hour", "8", {(0, 16): 1, (0, 17): 1, (1, 16): 1, (1, 17): 1}),
        ("start,end,day", "8:15,09:00,Weekends", {(1, 16): 0.5, (1, 17): 1}),
        ("start,end,day", "23:30,00:30,friday", {(0, 47): 0.2, (1, 0): 0.5}),
        ("time", "2024-01-01 08:00", {(0, 16): 0.5, (0, 17): 0.5}),
        ("start,end", "2024-01-06T00:00Z,2024-01-06T00:30Z", {(1, 16): 1}),
        ("date", "2024-01-06", {(1, period): 1 for period in range(48)}),
    ],
)
def test_times_land_in_the_usual_week(lay, columns, given, expected):
    layer = lay(f"lat,lon,{columns}\n21.5,10.5,{given}")
    week = layer.values[:, :, 0, 0]
    assert {tuple(at): week[tuple(at)] for at in np.argwhere(week).tolist()} == pytest.approx(expected)
    assert layer.varies


def test_the_readings_of_a_series_do_not_overlap(lay):
    rows = [f"21.5,10.5,08:{minute:02},6" for minute in range(0, 60, 10)]
    assert lay("\n".join(["lat,lon,time,value", *rows])).values[0, 15:19, 0, 0] == pytest.approx([0, 6, 6, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon\n10.5,21.5", "swapped"),
        ("lat,lon\n2400000,500000", "WGS 84"),
        ("lat,lon,mm\n21.5,10.5,3", "Which column"),
        ("lat,lon,value\n21.5,10.5,", "line 2 .* not a number"),
        ('lat,lon,value\n21.5,10.5,"1,200"', "thousands"),
        ("lat,lon,time\n21.5,10.5,01/02/2024", "not a time"),
        ("lat,lon,time\n21.5,10.5,1999-01-01 08:00", "Check its dates"),
        ("lat,lon,date,time\n21.5,10.5,2024-01-01,08:00", "in one"),
        ("lat,lon,value\n21.5,10.5,0", "the same wherever"),
        ('wkt\n"LINESTRING (10 20, 11 21)"', "not a point or a polygon"),
        ("x,y\n1,2", "needs the columns lat, lon"),
    ],
)
def test_a_bad_layer_is_refused_with_its_cause(lay, text, cause):
    with pytest.raises(InputError, match=cause):
        lay(text)


@pytest.mark.parametrize(
    ("name", "cause"), [("Speed", "already"), ("=cmd()", "name is"), ("rain", "no file")]
)
def test_names_and_files_are_checked_before_any_work(name, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        check_layers({name: tmp_path / "missing.csv"})
