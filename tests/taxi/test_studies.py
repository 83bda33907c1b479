from collections import defaultdict

import numpy as np
import pytest
import torch

from xgail_lib import explain, taxi
from xgail_lib.course import records
from xgail_lib.course.studies.taxi import findings, masking, planted
from xgail_lib.course.studies.taxi.claims import claims
from xgail_lib.taxi.explaining.interventions import sectors


@pytest.fixture(scope="module")
def observe(san_francisco):
    return taxi.Observer(san_francisco)


@pytest.mark.parametrize("aligned", [True, False])
def test_planted_models_read_their_causal_cells_and_nothing_else(observe, aligned):
    for case in planted.plant(observe, 6, aligned, "validation"):
        seen = torch.from_numpy(case.observation)[None]
        assert case(seen.where(torch.from_numpy(case.causal), torch.rand_like(seen))) == case(seen)
        assert case(seen + 0.1 * torch.from_numpy(case.causal)) != case(seen)
        assert (case.observation[case.decoy] == 1).all() and not (case.causal & case.decoy).any()


def test_the_recommended_setting_finds_planted_cells(observe):
    found = []
    for case in planted.plant(observe, 12, aligned=False, split="validation"):
        scores = planted.ranking(case, observe, taxi.RECOMMENDED)
        found.append(explain.auroc(scores[~np.isnan(scores)], case.causal[~np.isnan(scores)]))
    assert np.mean(found) > 0.95


def test_leanings_recover_a_planted_taste_and_no_other(observe, san_francisco):
    def policy(x):
        return (x[:, 2] - x[:, 4]).flatten(1) @ torch.from_numpy(sectors(2)).flatten(1).float().T

    found = planted.leanings(policy, observe, san_francisco.sample_states(10))
    assert planted.recovers(found, (0, 1, 0, -1))
    assert not any(planted.recovers(found, likes) for likes in [(0, -1, 0, 1), (0, 1, 0, 0)])


def test_covering_an_additive_model_hurts_most_with_every_top_region():
    seen = np.random.default_rng(0).random((5, 6, 6)).astype(np.float32)

    def total(x):
        return x.sum((1, 2, 3))[:, None]

    found = explain.spatial_rise(total, seen, channels=taxi.TRAFFIC_CHANNELS, sampler="pixel", baseline=0)
    drops = masking.largest_drops(total, seen, 0, found)
    assert drops[4] == pytest.approx(seen[1:].max((1, 2)).sum(), abs=1e-4) and (np.diff(drops) > 0).all()


def test_held_out_blocks_share_no_cell_with_training(san_francisco):
    tested = 0
    for fold in range(5):
        city = findings.without_fold(san_francisco, fold)
        seen = np.concatenate([city.train.states, city.validation.states]) % city.grid.cells
        assert not np.isin(city.test.states % city.grid.cells, seen).any()
        tested += len(city.test.states)
    assert tested == len(san_francisco.test.states)


@pytest.mark.parametrize(
    ("with_context", "maps_only", "holds"),
    [((1, 2), (1, 2), True), ((-2, -1), (-2, -1), False), ((1, 2), (-2, -1), None), ((1, 2), (-1, 2), None)],
)
def test_a_finding_gets_a_verdict_only_where_both_kinds_of_policy_agree(with_context, maps_only, holds):
    figures = defaultdict(float, records.all_figures())
    for view, (low, high) in (("with_context", with_context), ("maps_only", maps_only)):
        figures |= {f"taxi.pull.{view}.pickups.low": low, f"taxi.pull.{view}.pickups.high": high}
    assert next(claim for claim in claims(figures) if claim.source == "Finding 1").holds is holds
