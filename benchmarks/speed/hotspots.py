"""Gi* of many observations."""

import warnings

import numpy as np
from esda import G_Local
from libpysal.weights import fill_diagonal, lat2W

from benchmarks.timing import agree, medians, race, ratio
from xgail_lib import explain, taxi
from xgail_lib.course.records import Lab, Result, recorded_as


@recorded_as("speed_gi_star")
def gi_star(lab: Lab) -> Result:
    city = taxi.load_city()
    maps = taxi.Observer(city)(city.sample_states(lab.scaled(1000))).numpy()[:, 1:]
    # With the cell itself already among its neighbours, esda need not rebuild the weights for each map.
    weights = fill_diagonal(lat2W(*maps.shape[-2:], rook=False), 1)

    def with_esda() -> np.ndarray:
        rows = maps.reshape(-1, weights.n).astype(float)
        with warnings.catch_warnings(action="ignore"):
            scores = [G_Local(row, weights, "B", permutations=0, star=None).Zs for row in rows]
        return np.reshape(scores, maps.shape)

    seconds, scores = race(
        {"ours": lambda: explain.gi_star(maps), "peer": with_esda}, lab.scaled(10, least=2)
    )
    agree(np.allclose(scores["ours"], scores["peer"], atol=1e-6), "Gi*")
    figures = ratio("speed.gi_star", seconds["peer"], seconds["ours"]) | medians("speed.gi_star", seconds)
    return Result(figures, 0, {"shape": maps.shape})
