from collections import defaultdict

import numpy as np
import pytest
import torch

from xgail_lib import explain, taxi
from xgail_lib.course import records
from xgail_lib.course.studies.taxi import cities, masking, planted, procedures, verdicts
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


@pytest.mark.parametrize(
    ("settled", "direction", "holds"), [(1, -1, True), (1, 1, False), (1, 0, False), (0, 0, None)]
)
def test_a_claim_about_drivers_follows_the_recorded_verdict(settled, direction, holds):
    figures = defaultdict(float, records.all_figures())
    figures |= {"taxi.finding.speed.settled": settled, "taxi.finding.speed.direction": direction}
    assert next(claim for claim in claims(figures) if claim.source == "Finding 3").holds is holds


def test_the_test_cities_cover_every_kind_and_share_no_seed_with_tuning():
    tested, tuned = cities.benchmark_cities(), cities.benchmark_cities(cities.TUNING_SEED)
    assert len(tested) >= 40 and not {w.seed for _, w in tested} & {w.seed for _, w in tuned}
    for kind in cities.KINDS:
        worlds = [world for each, world in tested if each == kind]
        assert 3 * sum(not any(world.likes) for world in worlds) == len(worlds)
        assert {3, 500} <= {world.taxis for world in worlds}


def test_a_verdict_is_false_unless_it_is_true_or_unclear():
    truth = {"pickups": 1, "volume": 0, "speed": -1, "waiting": 0, "jams": 0}
    said = {"pickups": 1, "volume": 1, "speed": 0, "waiting": None, "jams": 0}
    trials = [
        {"kind": "shared", "taxis": 100, "truth": truth, "said": {"ours": said}},
        {"kind": "hidden", "taxis": 8, "truth": truth, "said": {"ours": dict.fromkeys(truth)}},
    ]
    found = verdicts.scores(trials, "ours")
    assert (found["false"], found["false.shared"], found["false.hidden"]) == pytest.approx((0.2, 0.4, 0))
    assert (found["false_of_firm"], found["found"], found["cleared"]) == pytest.approx((0.5, 0.5, 0))


def test_the_papers_procedure_reads_a_known_policy_rightly(observe):
    ahead = torch.from_numpy(sectors(2)).flatten(1).float()

    def policy(x):
        return torch.nn.functional.pad((x[:, 1] - x[:, 3]).flatten(1) @ ahead.T, (0, 2)).softmax(1)

    said = procedures.by_pictures(procedures.read_pictures(policy, observe))
    assert (said["pickups"], said["speed"]) == (1, -1)
    assert procedures.by_pulls(policy, observe)["volume"] == 0
