"""One constructed scene for each rule. Objects are (kind, dx, dy, saliency), and y grows downward."""

from dataclasses import replace

import pytest

from xgail_lib.pacman import Move, apply_rules, explain_by_rules, object_saliency, parse, read_scene
from xgail_lib.pacman.rules import RADIUS


@pytest.fixture
def say(staged):
    def sentence(*things, action=Move.RIGHT):
        explanation = apply_rules(*staged(action, *things))
        return explanation and explanation.text.removeprefix(f"Pac-Man moves {action.word} ")

    return sentence


@pytest.mark.parametrize("kind", ["edible ghost", "cherry", "pellet", "dot"])
def test_food_counts_only_when_its_saliency_is_negative(say, kind):
    assert say((kind, 10, 0, -1)) == f"to eat the {kind} on the right."
    assert say((kind, 10, 0, 1)) is None


def test_saliency_within_rounding_error_has_no_sign(staged):
    scene, saliency = staged(Move.RIGHT, ("dot", 10, 0, -1e-7))
    assert apply_rules(scene, saliency)
    assert apply_rules(scene, replace(saliency, rounding=1e-6)) is None


def test_a_ghost_counts_only_when_its_saliency_is_positive(say):
    assert say(("ghost", -10, 0, 1)) == "to avoid the ghost on the left."
    assert say(("ghost", -10, 0, -1)) is None


def test_the_attention_area_is_a_disc(say):
    assert say(("dot", RADIUS, 0, -1))
    assert say(("dot", RADIUS + 1, 0, -1)) is None
    assert say(("dot", RADIUS - 5, RADIUS - 5, -1)) is None


def test_objects_are_named_by_priority_whatever_their_weight(say):
    things = ("dot", 9, 0, -4), ("pellet", 9, 0, -3), ("cherry", 9, 0, -2), ("ghost", -9, 0, 1)
    assert say(*things) == (
        "to avoid the ghost on the left, and to eat the cherry on the right, the pellet on the right"
        " and the dot on the right."
    )


def test_only_the_weightiest_dot_is_named(say):
    assert say(("dot", 8, 0, -1), ("dot", 8, 8, -2)) == "to eat the dot in the lower-right."


def test_the_dot_must_outweigh_the_lightest_special_object(say):
    special = ("ghost", -10, 0, 3), ("pellet", 10, 0, -1)
    assert "dot" in say(*special, ("dot", 8, 0, -2))
    assert "dot" not in say(*special, ("dot", 8, 0, -0.5))


def test_at_most_four_objects_are_named_in_all(say):
    ghosts = [("ghost", -10, 0, weight) for weight in (2, 3, 4, 5)]
    assert say(*ghosts, ("pellet", 9, 0, -1)) == "to avoid the four ghosts on the left."
    assert say(*ghosts, ("pellet", 9, 0, -1), ("dot", 9, 0, -1.5)) == "to avoid the four ghosts on the left."
    assert (
        say(*ghosts, ("dot", 9, 0, -2.5))
        == "to avoid the three ghosts on the left and to eat the dot on the right."
    )


def test_class_one_is_the_reason_and_class_two_the_result(say):
    assert say(("edible ghost", -10, -10, -1), ("ghost", 20, 0, 1), ("dot", 8, 0, -2)) == (
        "to eat the dot on the right. As a result, she is approaching the ghost on the right"
        " and leaving the edible ghost in the upper-left."
    )


def test_a_frame_without_class_one_is_skipped(say):
    assert say(("ghost", 10, 0, 1), ("pellet", -10, 0, -1)) is None
    assert say() is None


def test_a_pause_is_skipped_and_a_diagonal_push_is_the_move_that_it_makes(staged):
    scene, saliency = staged(Move.RIGHT, ("dot", 8, 0, -1))
    assert apply_rules(replace(scene, playing=False), saliency) is None
    assert apply_rules(scene, replace(saliency, action=5)) is None  # she turns up, and leaves the dot
    assert apply_rules(replace(scene, heading=Move.UP), replace(saliency, action=5)).action == Move.RIGHT


@pytest.mark.parametrize(
    ("dx", "dy", "action", "direction"),
    [
        (3, -12, Move.UP, "above her"),
        (8, -12, Move.UP, "in the upper-right"),
        (12, 3, Move.RIGHT, "on the right"),
        (8, 12, Move.DOWN, "in the lower-right"),
        (0, 12, Move.DOWN, "below her"),
        (-8, 12, Move.LEFT, "in the lower-left"),
        (-8, 0, Move.LEFT, "on the left"),
        (-8, -12, Move.UP, "in the upper-left"),
    ],
)
def test_directions_are_relative_to_her(say, dx, dy, action, direction):
    assert say(("dot", dx, dy, -1), action=action) == f"to eat the dot {direction}."


def test_real_frames_parse_back_and_need_only_the_nearby_saliency(agent, rams):
    said = [explain_by_rules(agent, ram) for ram in rams[::25]]
    assert sum(map(bool, said)) > 10
    for ram, explanation in zip(rams[::25], said, strict=True):
        scene = read_scene(ram)
        assert explanation == apply_rules(scene, object_saliency(agent.probe(ram), scene.objects))
        assert explanation is None or parse(explanation.text) == explanation
