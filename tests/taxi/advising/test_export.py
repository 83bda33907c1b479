"""Exported files, read back as users read them; and the commands, manual and explorer for advice."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from typer.testing import CliRunner

from xgail_lib import cli, taxi
from xgail_lib.course.records import Lab
from xgail_lib.course.studies.taxi import advice_trials
from xgail_lib.errors import InputError
from xgail_lib.taxi.exporting import files
from xgail_lib.viz import explorers


def xgail(*arguments):
    return CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def state(san_francisco):
    return san_francisco.state_at("the Marina", "18:50")  # near the grid's edge


@pytest.fixture(scope="module")
def table(san_francisco, state):
    return taxi.cell_table(san_francisco, state, taxi.load_strategy().policy, importance=True)


def test_a_row_says_what_advise_and_the_policy_say(san_francisco, state, table):
    frame = pd.DataFrame(table, index=san_francisco.grid.cell_of(table["lat"], table["lon"]))
    row, advice = frame.loc[san_francisco.space.cell(state)], taxi.advise(san_francisco, state)
    assert row.direction == advice.direction and row.bearing == 45 * taxi.ACTIONS.index(advice.direction)
    assert [row.minutes, row.saved_low] == pytest.approx([advice.minutes, advice.saved.low], abs=1e-5)
    assert frame.decisions.sum() == san_francisco.summary["decisions"]

    policy, observe = taxi.load_strategy().policy, taxi.Observer(san_francisco)
    assert row.filter(like="policy_").tolist() == pytest.approx(
        policy(observe([state]))[0].tolist(), abs=1e-5
    )
    signed = taxi.important_traffic(policy, observe, state).signed[taxi.ACTIONS.index(row.importance_for)]
    seen = observe.valid(state)
    cells = san_francisco.grid.cell_of(*taxi.window_coordinates(san_francisco, state))[seen]
    assert frame.importance_speed[cells].to_numpy() == pytest.approx(signed[3][seen], abs=1e-6)
    assert frame.importance_speed.count() == seen.sum()


def test_no_saving_is_exported_without_advice_or_visits(table):
    blank = (table["direction"] == "") | (table["visits"] == 0)
    assert 0 < blank.sum() < len(blank)
    for name in ("minutes", "saved_low", "saved_high"):
        assert (np.isnan(table[name]) == blank).all()


def test_csv_opens_in_pandas(san_francisco, table, tmp_path):
    found = pd.read_csv(taxi.write_cells(table, san_francisco.grid, tmp_path / "cells.CSV"))
    pd.testing.assert_frame_equal(found, pd.DataFrame(table).replace("", np.nan), check_dtype=False)


@pytest.mark.parametrize("ending", ["geojson", "gpkg"])
def test_polygons_open_in_gdal(san_francisco, table, tmp_path, ending):
    path = taxi.write_cells(table, san_francisco.grid, tmp_path / f"cells.{ending}")
    about, _, shapes, values = pyogrio.raw.read(path, columns=["minutes", "bearing"])
    assert about["crs"] == "EPSG:4326"
    np.testing.assert_allclose(values, [table["minutes"], table["bearing"]])
    [ways] = pyogrio.raw.read(path, columns=["direction"])[3]
    assert None in ways and ways.tolist() == [way or None for way in table["direction"]]
    squares = shapely.from_wkb(shapes)
    assert shapely.contains_xy(squares, table["lon"], table["lat"]).all() and shapely.is_ccw(
        squares[0].exterior
    )
    assert shapely.area(squares) == pytest.approx(san_francisco.grid.cell_size**2)


def test_a_raster_has_each_value_at_its_coordinates(san_francisco, table, tmp_path):
    with rasterio.open(taxi.write_cells(table, san_francisco.grid, tmp_path / "cells.tif")) as image:
        band = image.descriptions.index("usual_minutes") + 1
        found = np.ravel(list(image.sample(zip(table["lon"], table["lat"], strict=True), band)))
        assert found == pytest.approx(table["usual_minutes"])
        assert image.read(band, masked=True).count() == len(found)
        assert (image.crs, image.tags()["time"]) == ("EPSG:4326", "18:50")


def test_the_commands_need_only_a_prepared_folder(city, tmp_path):
    city.save(tmp_path)
    by_name = json.loads(xgail("advise", tmp_path, "--at", "hazel square", "--time", "18:50", "--json"))
    advice = taxi.advise(city, city.state_at("Hazel Square", "18:50"))
    assert (by_name["direction"], by_name["usual_minutes"]) == (
        advice.direction,
        round(advice.usual_minutes, 2),
    )
    assert advice.headline in xgail(
        "advise", tmp_path, "--at", "{},{}".format(*advice.route[0]), "--time", "18:50"
    )
    assert "not trained" in xgail("export", tmp_path, "--out", tmp_path / "cells.csv")
    assert len(pd.read_csv(tmp_path / "cells.csv")) == city.reachable.sum()
    with pytest.raises(InputError, match="xgail train"):
        xgail("export", tmp_path, "--out", tmp_path / "more.csv", "--at", "Hazel Square")


def test_no_file_is_replaced_unasked(san_francisco, table, tmp_path, monkeypatch):
    (path := tmp_path / "traces.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        xgail("export", "--out", path)
    assert path.read_text() == "mine"
    assert taxi.write_cells(table, san_francisco.grid, path, overwrite=True).read_text().startswith("lat,lon")
    with pytest.raises(InputError, match="must end in"):
        xgail("export", "--out", tmp_path / "cells.shp")
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install rasterio"):
        xgail("export", "--out", tmp_path / "cells.tif")


@pytest.mark.slow
def test_the_manuals_examples_run():
    names = {}
    page = (Path(__file__).parents[3] / "book/advice.md").read_text(encoding="utf-8")
    for example in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(example, names)
    assert names["minutes"] >= 1 and names["picture"].shape[-1] == 3 and names["comparison"].differs
    assert [name for name in names["table"] if name not in page and not name.startswith("policy_")] == []


@pytest.mark.slow
def test_the_explorers_page_holds_what_advise_says(san_francisco, state):
    explorer, cell = explorers.advice(), san_francisco.space.cell(state)
    explorer.choose(cell=cell, period=4)
    advice = taxi.advise(san_francisco, state)
    assert explorer.view["text"] == advice.headline
    page, index = explorer.scenery["periods"][4], explorer.scenery["reachable"].index(cell)
    assert page["tenths"][0][index] == round(10 * advice.usual_minutes)
    route = san_francisco.grid.cell_of(*np.transpose(advice.route))
    assert page["routes"][index] == np.diff(route).tolist()
    with pytest.raises(InputError, match="taxis reach"):
        explorer.choose(period=12)


@pytest.mark.slow
def test_crowding_eats_the_gain_in_a_rehearsal(tmp_path):
    figures = advice_trials.crowding(Lab("cpu", 0.002, tmp_path)).figures
    assert figures["taxi.advice.crowding.all.tenth"] > figures["taxi.advice.crowding.all.whole"]
