import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

from xgail_lib import explain, viz
from xgail_lib.errors import InputError

SEEN = np.random.default_rng(0).normal(280, 5, (3, 6, 9))
SEEN[:, 0, 0] = np.nan


def model(x):
    return torch.stack([x[:, 0, 1, 2], 2 * x[:, 1, 4, 7]], 1) / 50


@pytest.fixture(autouse=True)
def closing():
    yield
    plt.close("all")


def drawn(axes):
    return axes.collections[0].get_array()


def test_importance_shows_the_largest_output_on_the_covered_channels():
    found = explain.spatial_rise(model, SEEN, channels=[0, 1], n_masks=100)
    figure = viz.plot_importance(found, names=["heat", r"$\fare$", "rain"])
    figure.canvas.draw()
    first, second, _ = figure.axes
    assert second.get_title() == r"$\fare$" and first.yaxis_inverted()
    np.testing.assert_array_equal(drawn(second).filled(0), found.signed[1, 1])
    assert drawn(second).mask.sum() == 1
    np.testing.assert_array_equal(drawn(viz.plot_importance(found, 0).axes[0]).filled(0), found.signed[0, 0])


def test_labels_give_names_and_coordinates_with_north_up():
    xr = pytest.importorskip("xarray")
    seen = xr.DataArray(SEEN, {"field": ["a", "b", "c"], "lat": 50 - np.arange(6), "lon": np.arange(9)})
    axes = viz.plot_importance(explain.spatial_rise(model, seen, 0, n_masks=20), channels=["b"]).axes[0]
    assert (axes.get_title(), axes.get_ylabel(), axes.get_ylim()) == ("b", "lat", (44.5, 50.5))


def test_a_photograph_gets_the_sum_over_channels():
    found = explain.spatial_rise(model, SEEN, 0, together=True, n_masks=50)
    axes = viz.plot_importance(found, photograph=np.zeros((6, 9, 3))).axes[0]
    np.testing.assert_array_equal(axes.images[1].get_array(), found.signed.sum(0))


def test_the_maximum_is_drawn_as_a_change():
    ideal = explain.spatial_am(model, SEEN, [0, 1], steps=20)
    axes = viz.plot_maximum(ideal, 1).axes[0]
    assert axes.get_title() == "channel 1" and drawn(axes).argmax() == 4 * 9 + 7


def test_curves_are_drawn_by_name():
    curves = explain.deletion_insertion(model, SEEN, SEEN, 0)
    left, right = viz.plot_curves({"_ours": curves}).axes
    np.testing.assert_array_equal([axes.lines[0].get_ydata() for axes in (left, right)], curves[1:])
    assert left.get_legend().get_texts()[0].get_text().startswith("_ours (area")


@pytest.mark.parametrize(
    "options",
    [{"output": 2}, {"names": ["one"]}, {"channels": ["snow"]}, {"coordinates": {"lat": [1], "lon": [2]}}],
)
def test_bad_input_is_refused(options):
    with pytest.raises(InputError):
        viz.plot_importance(explain.spatial_rise(model, SEEN, n_masks=10), **options)


def test_importing_viz_loads_no_plotter():
    program = "import sys, xgail_lib.viz; print({'matplotlib', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
