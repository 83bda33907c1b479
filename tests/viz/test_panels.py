"""A panel's words leave the picture, so that a browser can set them in any script."""

import warnings

import pytest
from matplotlib.colors import LogNorm

from xgail_lib.viz.panels import make_panel


def test_words_are_lifted_off_the_picture_with_their_places():
    def draw(axes):
        axes.imshow([[1, 5], [20, 300]], extent=(0, 10, 0, 20), norm=LogNorm(1, 100))
        axes.annotate("北京站 서울 とうきょう", (2, 15), (0, 3), textcoords="offset points", ha="right")

    with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it lacks
        panel = make_panel("title", draw, "metres")
    assert panel.labels == [("北京站 서울 とうきょう", 20, 75, "right")]
    assert panel.tallness == pytest.approx(2)
    assert panel.key.ticks == ["1", "10", "≥ 100"]
