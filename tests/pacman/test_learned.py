import math
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from xgail_lib.errors import InputError
from xgail_lib.pacman import explain_by_rules, object_saliency, parse, read_scene
from xgail_lib.pacman.language import DIRECTIONS, NAMED_KINDS
from xgail_lib.pacman.learned import (
    TABLE_1,
    CentredExplainer,
    Pairs,
    PaperExplainer,
    Schedule,
    load_explainer,
    pairs_at,
    sample_pairs,
    speak,
    train_explainer,
    training,
)
from xgail_lib.pacman.learned.centred_model import centred_view
from xgail_lib.pacman.learned.pairs import Inputs
from xgail_lib.pacman.learned.paper_model import PAD, VOCABULARY
from xgail_lib.pacman.learned.scoring import actions_named, bleu, judge, precision_and_recall
from xgail_lib.pacman.saliency import paint

TRUTH = "Pac-Man moves right to avoid the ghost on the left and to eat the dot on the right."


@pytest.fixture(scope="module")
def pairs(agent, opening):
    return sample_pairs(agent, opening.until(300), 16)


def test_a_pair_holds_the_papers_inputs_and_the_rules_sentence(agent, pairs):
    frames, positions, saliency = pairs.inputs()
    assert [image.shape for image in (frames, positions, saliency)] == [(16, n, 100, 100) for n in (15, 5, 6)]
    for index, ram in enumerate(pairs.rams[:4]):
        assert pairs.explanations[index] == explain_by_rules(agent, ram)
        maps = object_saliency(agent.probe(ram), read_scene(ram).objects).maps()
        np.testing.assert_allclose(saliency[index], maps, atol=1e-4)
    red_under_her = (frames[:, ::3] * positions).sum((2, 3)) / positions.sum((2, 3))
    assert red_under_her.min() > 0.2  # she is yellow, and the background has no red


def test_next_step_inputs_hold_nothing_of_the_step_that_is_explained(agent, opening):
    now = pairs_at(agent, opening, [10, 80, 81])  # the rules skip the opening tune
    ahead = now.one_step_ahead()
    assert ahead.moments[0, 1] == 80
    assert all(torch.equal(a[1], b[0]) for a, b in zip(now.inputs(), ahead.inputs(), strict=True))
    assert (ahead.explanations[0], ahead.headings[0]) == (now.explanations[2], now.headings[1])
    with pytest.raises(InputError, match="from 4 to 698"):
        pairs_at(agent, opening, [3])


def test_skipped_pairs_have_no_sentence_and_cannot_be_trained_on(agent, opening):
    skipped = sample_pairs(agent, opening.until(300), 3, skipped=True)
    assert skipped.explanations.tolist() == 3 * [None]
    with pytest.raises(InputError, match="sentence for every pair"):
        train_explainer(CentredExplainer, skipped, skipped, Schedule(1))


@pytest.mark.parametrize("variant", TABLE_1)
def test_no_later_word_reaches_a_step_and_state_only_means_it(variant, pairs):
    torch.manual_seed(0)
    model, inputs = PaperExplainer(variant, width=4).eval(), pairs[:1].inputs()
    words = torch.randint(3, len(VOCABULARY), (1, 12))
    changed = torch.cat([words[:, :7], words[:, 7:] - 1], dim=1)
    blanked = inputs._replace(positions=0 * inputs.positions, saliency=0 * inputs.saliency)
    with torch.no_grad():
        before, after, blind = model(inputs, words), model(inputs, changed), model(blanked, words)
    assert torch.equal(before[:, :7], after[:, :7])
    assert not torch.equal(before[:, 7], after[:, 7])
    assert torch.equal(before, blind) == ("state only" in variant)
    assert (model.attention is not None) == ("ATTEN" in variant)


def test_the_word_filter_is_a_convolution_over_the_last_five_words():
    model, words = PaperExplainer(width=2), torch.arange(3, 12)[None]
    expected = model.word_filter(model.embedding(words[:, 2:7])[None]).flatten()
    torch.testing.assert_close(model.read(words)[0, 6], expected)


def test_shrunk_pairs_give_the_averages_of_the_full_inputs(pairs):
    for small, full in zip(pairs.shrunk(50).inputs(), pairs.inputs(), strict=True):
        torch.testing.assert_close(small, torch.nn.functional.avg_pool2d(full, 2), atol=0.003, rtol=1e-3)


def test_the_proposed_encoder_is_built_as_section_4_1_says():
    frames, positions, saliency = (encoder.trunk for encoder in PaperExplainer(width=2).encoders)
    assert [type(layer).__name__ for layer in frames] == 2 * ["Conv2d", "ReLU", "BatchNorm2d"]
    for trunk in (positions, saliency):
        assert [type(layer).__name__ for layer in trunk] == 2 * ["Conv2d", "ReLU", "MaxPool2d"]
    assert frames(torch.zeros(1, 15, 100, 100)).shape == (1, 2, 82, 82)


def test_a_model_that_knows_nothing_pays_log_vocabulary_for_each_word(pairs):
    model = PaperExplainer(width=2).eval()
    torch.nn.init.zeros_(model.output.weight), torch.nn.init.zeros_(model.output.bias)
    targets = model.targets([parse(TRUTH), parse("Pac-Man moves up to eat the dot above her.")])
    assert (targets == PAD).any()
    assert model.loss(pairs[:2].inputs(), targets).item() == pytest.approx(
        (20 + 11) / 2 * math.log(len(VOCABULARY))
    )


def test_free_decoding_follows_the_likeliest_word_at_each_step(pairs):
    model, inputs = load_explainer("paper"), pairs[:2].inputs()
    targets = model.targets([parse(sentence) for sentence in model.speak(inputs)])
    with torch.no_grad():
        likeliest = model(inputs, targets[:, :-1]).argmax(dim=2)
    assert ((likeliest == targets[:, 1:]) | (targets[:, 1:] == PAD)).all()


@pytest.mark.parametrize("her_x", [30, 101])
def test_the_dartboard_holds_an_object_by_its_offset_wherever_she_is(her_x):
    trail = torch.tensor([[[her_x - 2 * age, 75, 8, 10] for age in range(4, -1, -1)]])
    dot = torch.tensor([[[her_x + 2 - 20, 79 - 20, 4, 2]]])
    positions = paint(trail, torch.arange(5)[None], torch.ones(1, 5), 5)
    view = centred_view(
        Inputs(
            torch.zeros(1, 15, 100, 100),
            positions,
            paint(dot, torch.tensor([[4]]), torch.tensor([[-0.2]]), 6),
        )
    )
    where = DIRECTIONS.index("in the upper-left"), 3, NAMED_KINDS.index("dot")  # 28 pixels: the fourth ring
    assert view.board[0, ..., 3].nonzero().tolist() == [list(where)]
    assert view.board[0][where][3] == pytest.approx(math.asinh(0.2 / 0.005) / 3, rel=1e-4)
    np.testing.assert_allclose(3 * view.trail[0], 4 * [[2, 0]], atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "build", [partial(CentredExplainer, 32, 0), partial(PaperExplainer, "ResNet+ATTEN+GRU", 12, 0, 25)]
)
def test_a_model_can_learn_a_few_pairs_by_heart(build, pairs):
    few = pairs[::4]
    # In a batch of four, the luck of the mirrors would set batch norm's statistics, and with them the result.
    batch = Pairs.joined(4 * [few])
    model, log = train_explainer(build, batch, few, Schedule(100, learning_rate=0.01), progress=False)
    assert log["validation"][-1] < log["validation"][0] / 10
    assert (
        sum(said == wanted.text for said, wanted in zip(speak(model, few), few.explanations, strict=True))
        >= 3
    )


@pytest.mark.slow
def test_a_resumed_run_repeats_an_unbroken_one_and_survives_saving(pairs, tmp_path, monkeypatch):
    train = partial(train_explainer, partial(CentredExplainer, 16), pairs, pairs, progress=False)
    schedule, path, save = Schedule(3, batch=8), tmp_path / "run.safetensors", training.save_checkpoint
    unbroken, log = train(schedule)

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "save_checkpoint", save_and_stop)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            train(schedule, path)
    resumed, resumed_log = train(schedule, path)
    assert resumed_log["validation"] == log["validation"]
    training.save_explainer(tmp_path / "mine.safetensors", resumed)
    assert all(
        map(torch.equal, load_explainer(tmp_path / "mine.safetensors").parameters(), unbroken.parameters())
    )
    with pytest.raises(KeyboardInterrupt):  # other settings start afresh
        train(replace(schedule, seed=1), path)


def test_the_shipped_best_model_mostly_says_what_the_rules_say(pairs):
    sentences = speak(load_explainer(), pairs)
    assert sum(said == wanted.text for said, wanted in zip(sentences, pairs.explanations, strict=True)) >= 8


def test_bleu_agrees_with_a_count_by_hand():
    precisions = np.array([5 / 6, 3 / 5, 2 / 4, 1 / 3])
    expected = math.exp(1 - 7 / 6) * np.cumprod(precisions) ** (1 / np.arange(1, 5))
    assert bleu(["a b c d x f"], ["a b c d e f g"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("", "", set()),
        ("moves right", "moves up", {"action", "exact"}),
        ("dot on the right", "dot above her", {"directions", "exact"}),
        ("the dot", "the pellet", {"objects", "directions", "exact", "invented"}),
        ("the ghost", "the two ghosts", {"objects", "directions", "exact", "invented"}),
        ("and to", "and and to", {"well_formed"}),
    ],
)
def test_each_kind_of_error_is_told_apart(old, new, changes):
    present = Counter([("ghost", "on the left"), ("dot", "on the right"), ("dot", "above her")])
    verdict = judge(TRUTH.replace(old, new), parse(TRUTH), present)
    assert {question for question, answer in verdict.items() if answer == (question == "invented")} == changes


def test_precision_and_recall_of_the_named_moves():
    named = actions_named([TRUTH, TRUTH, "the dot", "Pac-Man moves up."])
    scores = precision_and_recall(named, np.array([2, 1, 1, 1]))
    assert scores == {"right": (0.5, 1), "up": (1, 1 / 3), "down": (0, 0), "left": (0, 0)}


def test_impossible_requests_say_what_to_do(agent, opening, pairs):
    with pytest.raises(InputError, match="Choose from CNN"):
        PaperExplainer("LSTM")
    with pytest.raises(InputError, match="Choose from paper, centred"):
        load_explainer("best")
    with pytest.raises(InputError, match="opening tune"):
        sample_pairs(agent, opening.until(20), 5)
    for validation, schedule in [
        (pairs[:0], Schedule(1)),
        (pairs, Schedule(0)),
        (pairs, Schedule(1, batch=1)),
    ]:
        with pytest.raises(InputError, match="Training needs validation pairs"):
            train_explainer(CentredExplainer, pairs, validation, schedule)
