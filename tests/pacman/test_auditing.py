"""Planted flaws are what they claim to be, and the audit reads them from words."""

import numpy as np
import pytest

from xgail_lib.course.records import all_figures
from xgail_lib.errors import InputError
from xgail_lib.pacman import FLAWS, Flawed, audit, audit_sentences, describe, read_scene
from xgail_lib.pacman.auditing import LIMITS, Symptom, named_in
from xgail_lib.pacman.language import DIRECTIONS, directions_of
from xgail_lib.pacman.scene import GHOST_COLOURS, MOVES, maze_distances, without


@pytest.mark.parametrize(
    ("flaw", "hidden"),
    [
        ("blind to the pink ghost", lambda ghost, dx, dy: ghost.slot == 2),
        ("blind on her left", lambda ghost, dx, dy: dx < 0 and ghost.box.x < 150),
        ("blind below her", lambda ghost, dx, dy: dy > 0),
    ],
)
def test_a_blind_agent_plays_as_if_those_ghosts_were_gone(agent, rams, flaw, hidden):
    for ram in rams[:120:10]:
        scene = read_scene(ram)
        ghosts = [item for item in scene.objects if "ghost" in item.kind]
        gone = [
            ghost
            for ghost, offset in zip(ghosts, scene.offsets(ghosts), strict=True)
            if hidden(ghost, *offset)
        ]
        blind = agent.q_values(without(ram, [gone]))
        np.testing.assert_allclose(Flawed(agent, flaw)(ram), blind, atol=1e-4)
        np.testing.assert_allclose(
            Flawed(agent, flaw, 0.5)(ram), (blind + agent.q_values(ram)) / 2, atol=1e-4
        )


def test_an_obsessed_agent_favours_the_shortest_way_to_the_fruit(agent, rams):
    ram, fruit = next((ram, x) for ram in rams[::10] for x in read_scene(ram).objects if x.kind == "cherry")
    way = MOVES[maze_distances(ram, [fruit]).argmin()]
    assert Flawed(agent, "obsessed with fruit")(ram)[0, way] == pytest.approx(agent.q_values(ram)[way] + 1)


def test_what_is_read_from_a_sentence_is_what_it_was_written_from(agent, rams):
    described = [(read_scene(ram), said) for ram in rams[::6] if (said := describe(agent, ram))]
    assert {item.kind for _, said in described for item in said.objects} >= {"ghost", "edible ghost", "dot"}
    for scene, said in described:
        colours = [GHOST_COLOURS[item.slot] if item.kind == "ghost" else "" for item in said.objects]
        wanted = zip((x.kind for x in said.objects), colours, directions_of(scene, said.objects), strict=True)
        assert {named[:3] for named in named_in(said.text)} == set(wanted)


def transcript(colours=GHOST_COLOURS, directions=DIRECTIONS, edible="toward", fruit=1):
    ghosts = [f"Pac-Man moves up, away from the {c} ghost {d}." for c in colours for d in directions]
    others = 20 * [f"Pac-Man moves up, {edible} the edible ghost above her."]
    return 5 * ghosts + 3 * others + fruit * ["Pac-Man moves up, toward the cherry above her."]


@pytest.mark.parametrize(
    ("changes", "flaws"),
    [
        ({}, ()),
        ({"colours": GHOST_COLOURS[:3]}, ("blind to the red ghost",)),
        ({"directions": DIRECTIONS[:5]}, ("blind on her left",)),
        ({"directions": DIRECTIONS[2:7]}, ("blind above her",)),
        ({"edible": "away from"}, ("afraid of edible ghosts",)),
        ({"fruit": 200}, ("obsessed with fruit",)),
    ],
)
def test_the_audit_names_what_the_sentences_leave_out(changes, flaws):
    found = audit_sentences(transcript(**changes))
    assert (found.flaws, found.unchecked) == (flaws, ())
    assert all(flaw in found.text for flaw in flaws)


def test_too_few_sentences_raise_no_alarm_and_say_so():
    found = audit_sentences([])
    assert (found.flaws, found.unchecked) == ((), FLAWS)
    assert "Too little was said" in found.text
    assert Symptom(0, 20).at_most == pytest.approx(1 - 0.05 ** (1 / 20))


def test_an_agent_that_says_little_plays_more_games(agent):
    three, unfixed = (audit(agent, games, steps=68).sentences for games in (3, None))
    assert len(unfixed) == 4 * len(three) > 0


def test_the_library_ships_the_limits_that_were_tuned():
    assert {family: all_figures()[f"pacman.audit.limit.{family}"] for family in LIMITS} == LIMITS


def test_an_unknown_flaw_lists_the_known(agent):
    with pytest.raises(InputError, match="obsessed with fruit"):
        Flawed(agent, "lazy")
