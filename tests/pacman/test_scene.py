"""Scenes are checked against the pixels that the console draws."""

from collections import Counter

import ale_py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib.course.studies.pacman.pixels import compare_with_pixels
from xgail_lib.errors import InputError
from xgail_lib.pacman import Game, read_scene
from xgail_lib.pacman.maze import atlas
from xgail_lib.pacman.pixels import SPRITE_COLOURS
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import States, without


@pytest.fixture(scope="module")
def longest():
    return max(shipped_episodes("train"), key=lambda episode: len(episode.actions))


@pytest.mark.slow
def test_scenes_match_the_pixels_in_every_maze(longest):
    tally = compare_with_pixels(longest, every=4)
    for maze in range(4):
        assert tally[maze]["frames"] > 200
        assert tally[maze]["stray pixels"] == 0
        assert tally[maze]["objects unseen"] == 0
    total = sum(tally.values(), Counter())
    for case in ("ghost", "edible ghost", "cherry", "pellet", "dot", "pacman", "eyes", "in a tunnel"):
        assert total[case] > 0, case


@pytest.mark.parametrize(
    ("spoil", "symptom"),
    [
        (lambda objects: [item for item in objects if item.kind != "pellet"], "stray pixels"),
        (lambda objects: [item for item in objects if item.slot != 3], "stray pixels"),
        (lambda objects: [*objects, type(objects[0])("dot", (78, 7, 4, 2), 99)], "objects unseen"),
        (
            lambda objects: [type(o)(o.kind.removeprefix("edible "), o.box, o.slot) for o in objects],
            "objects unseen",
        ),
    ],
)
def test_the_comparison_notices_a_wrong_scene(opening, spoil, symptom):
    tally = compare_with_pixels(opening, every=20, read=lambda ram: spoil(read_scene(ram).objects))
    assert tally[0][symptom] > 0


@pytest.mark.slow
def test_every_frame_of_a_long_game_adds_up_and_lies_on_the_maze(longest):
    rams = longest.rams()
    read_scene(rams[-1])
    rams = rams[rams[:, 39] == 255]
    states, tables = States(rams), atlas()
    assert np.array_equal(states.food.sum(axis=1) + rams[:, 119], np.array([154, 150, 158, 154])[states.maze])
    on_graph = tables.place[states.maze, states.node] * (2, 3) + (0, 8)
    assert abs((states.centres[:, 4] - on_graph + 80) % 160 - 80).max() <= 2


@pytest.mark.parametrize(("mode", "ghosts"), [(0, 4), (1, 1), (2, 2), (3, 3)])
def test_each_game_mode_has_the_ghosts_that_it_draws(agent, mode, ghosts):
    game, drawn, listed = Game(0), set(), set()
    game.ale.setMode(mode)
    game.ale.reset_game()
    for step in range(200):
        game.step(agent.act(game.ram), frames=5)  # an odd number, as sprites are drawn by turns
        if step % 3 == 0:
            drawn |= {slot for slot in range(4) if (game.screen[:172] == SPRITE_COLOURS[slot]).all(-1).any()}
        listed |= {item.slot for item in read_scene(game.ram).objects if "ghost" in item.kind}
    assert listed == drawn == set(range(ghosts))


def test_the_first_frame_holds_what_the_manual_says(start):
    scene = read_scene(start)
    assert Counter(item.kind for item in scene.objects) == {"dot": 150, "pellet": 4, "ghost": 4, "pacman": 1}
    assert [move.word for move in scene.moves] == ["right", "left"]
    assert scene.playing
    assert not read_scene(Game(0).ram).playing


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.data())
def test_removal_takes_away_the_group_and_nothing_else(rams, data):
    ram = rams[data.draw(st.integers(0, len(rams) - 1))]
    scene = read_scene(ram)
    group = data.draw(st.lists(st.sampled_from(scene.others), max_size=12))
    assert set(read_scene(without(ram, [group])[0]).objects) == set(scene.objects) - set(group)


def test_ram_may_be_bytes_a_list_or_whole_floats(start):
    for ram in (start.tobytes(), start.tolist(), start.astype(float)):
        assert read_scene(ram) == read_scene(start)


@pytest.mark.parametrize(
    ("ram", "cause"),
    [
        (np.zeros((210, 160, 3), np.uint8), "shape"),
        (np.zeros((2, 128), np.uint8), "shape"),
        (None, "shape"),
        ([[1, 2], [3]], "unequal shape"),
        ((np.zeros(128, np.uint8), {"lives": 3}), "first item"),
        ((np.zeros(128, np.uint8), 0.0, False, False, {}), "first item"),
        (np.full(128, 0.5), "whole numbers"),
        (np.full(128, 300), "whole numbers"),
        (np.zeros(128, np.uint8), "not Ms. Pac-Man"),
    ],
)
def test_what_is_not_ram_is_refused(ram, cause):
    with pytest.raises(InputError, match=cause):
        read_scene(ram)


def test_any_tensor_of_the_bytes_is_read(start):
    for tensor in (torch.tensor(start).float().requires_grad_(), torch.tensor(start).bfloat16()):
        assert read_scene(tensor) == read_scene(start)


@pytest.mark.parametrize("name", ["pong", "breakout", "pacman"])
def test_another_games_ram_is_refused(name):
    ale = ale_py.ALEInterface()
    ale.loadROM(ale_py.roms.get_rom_path(name))
    for _ in range(200):
        ale.act(ale_py.Action.FIRE)
        with pytest.raises(InputError, match="not Ms"):
            read_scene(ale.getRAM())
