"""Verdicts about drivers, on choices and numbers whose right verdict is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from xgail_lib import taxi
from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.explaining import choices
from xgail_lib.taxi.explaining.findings import Finding, retest_findings
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.taxi.explaining.measures import PAPERS_WAY, WAYS, log_ratio
from xgail_lib.taxi.explaining.tastes import Estimate, Taste, judge, measure_tastes
from xgail_lib.taxi.world.folds import FoldedMoves


@pytest.fixture(scope="module")
def keen():
    """Drivers who like pickups and dislike speed."""
    return taxi.SimulatedCity(11, taxis=80, sharing=0).prepare()


def directions(city):
    return {taste.channel: taste.direction for taste in measure_tastes(city)}


def test_planted_tastes_are_found_and_no_others(keen):
    found = directions(keen)
    assert (found.pop("pickups"), found.pop("speed")) == (1, -1)
    assert set(found.values()) <= {0, None}


def test_indifferent_drivers_fool_the_papers_maps_and_get_no_claim():
    tastes = measure_tastes(taxi.SimulatedCity(12, taxis=80, likes=(0, 0, 0, 0), hidden=1).prepare())
    assert {taste.direction for taste in tastes} <= {0, None}
    [naive] = (e for e in tastes[0].estimates if (e.measure, e.reach) == (PAPERS_WAY, "near"))
    assert naive.low > 0.05
    assert "how the maps are measured" in tastes[0].reason


@pytest.mark.parametrize(
    ("size", "words"), [({"taxis": 3}, "10 taxis"), ({"taxis": 20, "days": 2}, "five full")]
)
def test_too_little_data_is_unclear_and_says_what_is_missing(size, words):
    for taste in measure_tastes(taxi.SimulatedCity(13, **size).prepare()):
        assert taste.direction is None and words in taste.reason


def test_a_taste_for_a_layer_is_found_and_noise_and_a_fixed_map_get_no_claim(tmp_path):
    world = taxi.SimulatedCity(14, taxis=60, likes=(0, 0, 0, 0), likes_layer=-0.6)
    (tmp_path / "hotels.csv").write_text("lat,lon\n1.02,1.03\n1.05,1.06\n")
    layers = {
        "rain": world.write_layer(tmp_path / "rain.csv"),
        "noise": taxi.SimulatedCity(15).write_layer(tmp_path / "noise.csv"),
        "hotels": tmp_path / "hotels.csv",
    }
    *_, rain, noise, hotels = measure_tastes(world.prepare(layers))
    assert (rain.direction, noise.direction, hotels.direction) == (-1, 0, None)
    assert "never shifts" in hotels.reason


def test_a_city_of_format_1_gets_no_claim(keen):
    old = replace(keen, folds=None, with_heading=None, more_traffic=None, held_out_traffic=None)
    findings = retest_findings(lambda seen: torch.full((len(seen), 10), 0.1), taxi.Observer(old))
    assert [finding.channel for finding in findings] == ["pickups", "volume", "waiting", "jams", "speed"]
    assert all(finding.verdict == "unclear" and "Prepare it again" in finding.reason for finding in findings)


def test_tastes_and_findings_survive_json(keen):
    tastes = measure_tastes(keen)
    assert [Taste.from_json(json.loads(json.dumps(taste.as_json()))) for taste in tastes] == tastes
    ahead = torch.as_tensor(sectors()).flatten(1).float()

    def likes_pickups(seen):
        return torch.nn.functional.pad(seen[:, 1].flatten(1) @ ahead.T, (0, 2)).softmax(1)

    pickups, volume, *_ = retest_findings(likes_pickups, taxi.Observer(keen), tastes)
    stored = json.loads(json.dumps(pickups.as_json(), allow_nan=False))
    assert stored["verdict"] == "holds" and stored["pull"]["low"] > 1
    assert volume.pull.mean == 0


def one_district(taste, noise, rng):
    """Moves from four cells by an exact conditional logit, and the model's sums on maps with some noise."""
    true = rng.normal(size=(1, 200, 16, 16, 1))
    exact, noisy = (
        choices.Sides((true + size * rng.normal(size=(2, *true.shape[1:]))), np.ones((16, 16), bool))
        for size in (0, noise)
    )
    cells = np.array([119, 120, 135, 136])
    x = np.stack([exact(cell) for cell in cells])  # cell, half, period, direction, reach
    counts = rng.multinomial(300, softmax(rng.normal(size=(4, 1, 1, 8)) + x @ taste, -1))
    cell, half, period, direction = np.indices(counts.shape).reshape(4, -1)
    moves = FoldedMoves(4 * period, cells[cell], 0 * cell, direction, half, 0 * cell, counts.ravel())
    sums = choices.sum_district(moves, noisy)
    return x, counts, np.linalg.solve(sums.information, sums.score)


def test_one_newton_step_lands_near_the_maximum_of_the_likelihood():
    x, counts, stepped = one_district(np.array([0.3, -0.5]), 0, np.random.default_rng(0))

    def loss(weights):
        return -(counts * log_softmax(weights[2:].reshape(4, 1, 1, 8) + x @ weights[:2], -1)).mean()

    assert stepped == pytest.approx(minimize(loss, np.zeros(34), tol=1e-4).x[:2], abs=0.02)


def test_noise_in_the_maps_does_not_shrink_a_taste():
    *_, stepped = one_district(np.array([0.3, 0]), 1, np.random.default_rng(1))
    assert stepped[0] == pytest.approx(0.3, abs=0.03)  # a plain fit would find half


def test_a_ratio_is_exact_with_much_data_and_average_with_none():
    amount, per = np.array([[[4e6, 1e6, 0]]] * 2), np.array([[[1e6, 1e6, 0]]] * 2)
    assert np.exp(log_ratio(amount, per))[0, 0] == pytest.approx([1.6, 0.4, 1], rel=1e-4)


def estimates(near, far=(0, 0, 0, 0), margin=0.03, widest="days", papers=0.0):
    means = {"near": [*near, papers], "far": [*far, 0]}
    return [
        Estimate(way, reach, mean, mean - margin, mean + margin, widest)
        for reach in means
        for way, mean in zip([*WAYS, PAPERS_WAY], means[reach], strict=True)
    ]


@pytest.mark.parametrize(
    ("found", "direction", "words"),
    [
        (estimates([0.4, 0.4, 0.1, 0.1], papers=-1), 1, "by +11% to +49%"),
        (estimates([0] * 4, far=[-0.2] * 4), -1, "within 7 cells"),
        (estimates([0.2] * 4, far=[-0.2] * 4), None, "other way far off"),
        (estimates([0.4, 0.4, -0.2, -0.2]), None, "how the maps are measured"),
        (estimates([0.04] * 4, margin=0.001), 0, "rules out"),
        (estimates([0] * 4, margin=0.19), None, "about 4 times as many days"),
        (estimates([0.2] * 4, margin=0.3, widest="cabs"), None, "about 3 times as many taxis"),
        (estimates([0] * 4, far=[0, 0, 0, 0.09]), None, "finds little"),
    ],
)  # fmt: skip
def test_the_rule(found, direction, words):
    taste = judge("speed", found)
    assert taste.direction == direction and words in taste.reason


def test_a_leaning_needs_every_way_and_no_narrow_interval():
    assert judge("speed", estimates([0] * 4, far=[-0.2] * 4, margin=1)).leaning == -1
    assert judge("speed", estimates([0.3, 0.3, 0.3, 0], margin=1)).leaning is None


@pytest.mark.parametrize(
    ("near", "papers", "pull", "verdict"),
    [
        (-0.3, -0.3, -2, "holds"),
        (0.3, 0.3, 2, "the opposite holds"),
        (-0.3, -0.3, 0, "holds"),  # an untrained policy takes nothing from the drivers' choices
        (-0.3, -0.3, 2, "unclear"),
        (-0.3, 0.3, 2, "holds"),  # the policy's own maps mislead it
        (0, 0, 0, "no effect"),
        (0, 0, 2, "unclear"),
    ],
)
def test_the_policy_withholds_a_verdict_only_by_contradicting_the_choices(near, papers, pull, verdict):
    taste = judge("volume", estimates([near] * 4, papers=papers))
    assert Finding("Drivers avoid it", -1, taste, Interval(pull, pull - 1, pull + 1)).verdict == verdict
