"""Frames of the real game, and constructed scenes whose answers are known."""

import numpy as np
import pytest

from xgail_lib import pacman
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import IN_PLAY, MOVES, PHASE, Box, GameObject, Scene


@pytest.fixture(scope="session")
def agent():
    return pacman.load_agent()


@pytest.fixture(scope="session")
def opening():
    """The first 700 steps of a recorded game: a pellet, edible ghosts, eyes and fruit all come up."""
    return shipped_episodes()[0].until(700)


@pytest.fixture(scope="session")
def rams(opening):
    """Its frames in play."""
    every = opening.rams()
    return every[every[:, PHASE] == IN_PLAY]


@pytest.fixture(scope="session")
def start():
    """The RAM as play begins: every dot in place, and Pac-Man below the pen, facing left."""
    game = pacman.Game(0)
    while game.ram[PHASE] != IN_PLAY:
        game.step(0, frames=1)
    return game.ram


@pytest.fixture(scope="session")
def staged():
    """Makes a scene and its saliency from an action and (kind, dx, dy, saliency) for each object."""

    def stage(action, *things):
        her = GameObject("pacman", Box(76, 76, 8, 8), 0)
        objects = tuple(
            GameObject(kind, Box(79 + dx, 79 + dy, 2, 2), slot)
            for slot, (kind, dx, dy, _) in enumerate(things, 1)
        )
        scene = Scene((her, *objects), her, pacman.Move.LEFT, MOVES, maze=0, playing=True)
        return scene, pacman.Saliency(objects, np.array([thing[3] for thing in things]), action)

    return stage
