"""Regions are matched by their labels, and a sentence can hold two causes of one kind."""

import numpy as np
import pytest
import xarray as xr

from xgail_lib import explain
from xgail_lib.errors import InputError


@pytest.fixture
def weather():
    values = np.zeros((1, 20, 30))
    values[0, 3:7, 4:9], values[0, 13:17, 4:9] = 10, 7
    coords = {"variable": ["heat"], "lat": np.arange(40.0, 60), "lon": np.arange(30.0)}
    return xr.DataArray(values, coords, list(coords))


def both_patches(x):
    return x[:, 0, 3:7, 4:9].mean((1, 2)) + x[:, 0, 13:17, 4:9].mean((1, 2))


def turned_over(region):
    return region.sortby("lat", ascending=False).transpose("lon", "lat")


def test_a_target_is_matched_by_its_labels(weather):
    south = (weather.lat < 50) & (weather.lon >= 0)
    found = explain.spatial_rise(lambda x: x[:, 0], weather, turned_over(south), baseline=0).signed
    assert found.values[0, :10].sum() == pytest.approx(10 * 20 / 300) and not found.values[0, 10:].any()


def test_two_causes_of_one_kind_are_both_named_in_their_own_places(weather):
    south = (weather.lat < 50) & (weather.lon >= 0)
    places = {"the south": turned_over(south), "the north": turned_over(~south)}
    said = explain.describe(both_patches, weather, place=places, baseline=0)
    assert [clause.phrase for clause in said.clauses] == ["high heat in the south", "high heat in the north"]


def test_a_place_off_the_map_is_refused(weather):
    with pytest.raises(InputError, match="'Madrid' must be a cell"):
        explain.describe(both_patches, weather, place={"Madrid": (42, -2)})


def test_a_cell_of_an_output_map_is_named_as_a_target_would_name_it(weather):
    assert explain.describe(lambda x: x[:, 0], weather).text.startswith("Output (3, 4) is")
