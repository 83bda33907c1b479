import numpy as np
import pytest

from xgail_lib.course.records import Lab, all_figures
from xgail_lib.course.studies.pacman.agents import REPLAY_SEEDS, SCORING_SEEDS
from xgail_lib.course.studies.pacman.claims import claims
from xgail_lib.course.studies.pacman.frames import mean_over_play, share
from xgail_lib.course.studies.pacman.learning import CENTRED, FULL_MODEL, load_sentences, nearest_neighbours
from xgail_lib.course.studies.pacman.sentences import eats, escapes, rule_coverage
from xgail_lib.errors import InputError
from xgail_lib.pacman import explain_by_rules, read_scene
from xgail_lib.pacman.learned import load_explainer, pairs_at, sample_pairs, speak
from xgail_lib.pacman.replays import shipped_episodes


def test_no_seed_serves_two_purposes():
    seeds = [*SCORING_SEEDS, *(episode.seed for split in REPLAY_SEEDS for episode in shipped_episodes(split))]
    assert len(set(seeds)) == len(seeds) == 136
    assert max(seeds) < 2**20


def test_all_models_were_tested_on_the_same_moments_of_the_test_games():
    (seven, facts), (centred, same_facts) = load_sentences("seven"), load_sentences("centred")
    assert np.array_equal(facts["moments"], same_facts["moments"])
    # They were labelled on different processors, whose rounding decides between two equally salient dots.
    assert np.equal(seven["test"]["rules"], centred["test"]["rules"]).mean() > 0.995
    assert set(facts["moments"][:, 0]) == set(REPLAY_SEEDS["test"])


@pytest.mark.parametrize(
    ("group", "name", "file"), [("seven", FULL_MODEL, "paper"), ("centred", CENTRED, CENTRED)]
)
def test_the_shipped_weights_write_the_shipped_sentences(agent, opening, group, name, file):
    written, facts = load_sentences(group)
    pairs = pairs_at(agent, opening, facts["moments"][:24, 1].tolist())
    assert np.array_equal(pairs.rams, facts["rams"][:24])
    same = np.equal(speak(load_explainer(file), pairs), written["test"][name][:24])
    assert same.sum() >= 23  # another processor's rounding may tip a close choice


def test_an_unknown_split_lists_the_known():
    with pytest.raises(InputError, match="train, validation, test"):
        shipped_episodes("dev")


def test_a_paired_difference_keeps_its_sign():
    found = mean_over_play("x", np.repeat(np.arange(20) % 2, 50) - 1.0)
    assert found["x.low"] < found["x"] == -0.5 < found["x.high"] < 0


def test_runs_of_like_outcomes_widen_an_interval():
    in_runs = np.repeat(np.arange(20) % 2, 50)
    wide, narrow = share("x", in_runs), share("x", np.random.default_rng(0).permutation(in_runs))
    assert wide["x"] == pytest.approx(narrow["x"]) == 0.5
    assert wide["x.high"] == pytest.approx(0.5 + 2.093 * 0.5 / np.sqrt(19), abs=1e-3)
    assert narrow["x.high"] < 0.55


def test_she_eats_the_dot_that_vanishes_next_and_not_a_far_one(rams):
    scenes = [read_scene(ram) for ram in rams[:40]]
    eaten = next(gone for scene in scenes if (gone := {*scenes[0].others[4:]} - {*scene.others}))
    assert eats(scenes.__getitem__, 0, list(eaten))
    assert not eats(scenes.__getitem__, 0, scenes[0].within(np.inf)[-1:])


def test_escaping_means_more_maze_between_her_and_the_same_ghost(start):
    near, far = start.copy(), start.copy()
    near[[6, 12]], far[[6, 12]] = (100, 98), (120, 98)
    assert escapes(near, far, read_scene(near).objects[:1])
    assert not escapes(far, near, read_scene(far).objects[:1])


def test_a_pair_is_its_own_nearest_neighbour(agent, opening):
    pairs = sample_pairs(agent, opening.until(150), 5)
    assert nearest_neighbours(pairs[np.array([3, 0])], pairs).tolist() == [3, 0]


@pytest.mark.parametrize(
    ("name", "good", "bad", "words"),
    [
        ("pacman.signs.ghost", 0.99, 0.5, "Removing a ghost"),
        ("pacman.signs.dot", 0.99, 0.5, "or a dot lowers"),
        ("pacman.signs.edible_ghost", 0.99, 0.5, "an edible ghost"),
        ("verbal.bleu4.model7", 1.0, 0.0, "best of the seven"),
        ("pacman.flips.rules.over_matched", 0.1, -0.1, "are accurate"),
        ("verbal.gap.7_1", 0.1, -0.1, "Attention helps"),
        ("verbal.attention.positions", 1.0, 0.0, "most attention"),
        ("verbal.half_missing.directions.model7", 1.0, 0.0, "misses half"),
        ("verbal.p.learned", 0.047, 0.06, "p values"),
    ],
)
def test_a_verdict_follows_its_figure(name, good, bad, words):
    trained = all_figures() | {"verbal.action.model6": 0.9}
    verdicts = [
        claim.holds
        for value in (good, bad)
        for claim in claims(trained | dict.fromkeys((name, f"{name}.low", f"{name}.high"), value))
        if words in claim.statement
    ]
    assert verdicts == [True, False]


def test_no_verdict_rests_on_a_model_that_failed_to_train():
    sound, failed = (claims(all_figures() | {"verbal.action.model6": right}) for right in (0.9, 0.5))
    doubted = [(before, after) for before, after in zip(sound, failed, strict=True) if before != after]
    assert len(doubted) == 5
    assert all(after.verdict == "inconclusive" and "failed to train" in after.ours for _, after in doubted)


def test_an_interval_that_spans_the_bar_is_inconclusive():
    spanning = {"pacman.signs.ghost.low": 0.85, "pacman.signs.ghost.high": 0.95}
    (claim,) = (claim for claim in claims(all_figures() | spanning) if "Removing a ghost" in claim.statement)
    assert claim.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("ours", "strictest", "holds"), [(0.2, 0.1, True), (0.7, 0.3, False), (0.7, 0.1, None)]
)
def test_coverage_gets_a_verdict_only_if_every_reading_of_the_rules_agrees(ours, strictest, holds):
    changed = {"pacman.rule_coverage": ours, "pacman.rule_coverage_strict_smallest_area": strictest}
    (claim,) = (claim for claim in claims(all_figures() | changed) if "small share" in claim.statement)
    assert claim.holds is holds


def test_strict_coverage_skips_a_frame_whose_sentence_names_a_lone_dot(agent, rams, monkeypatch):
    kinds = [
        [item.kind for item in getattr(explain_by_rules(agent, ram), "objects", ())] for ram in rams[:99]
    ]
    lone, mixed = kinds.index(["dot"]), next(step for step, named in enumerate(kinds) if len(named) > 1)
    monkeypatch.setattr(
        "xgail_lib.course.studies.pacman.sentences.recorded_rams", lambda: rams[[lone, mixed]]
    )
    figures = rule_coverage(Lab("cpu")).figures
    assert (figures["pacman.rule_coverage"], figures["pacman.rule_coverage_strict"]) == (1, 0.5)
