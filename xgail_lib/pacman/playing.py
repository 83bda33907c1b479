"""Watching any agent play."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, Game
from xgail_lib.pacman.frames import DEPTH, PixelGame
from xgail_lib.pacman.pixel_agent import PixelAgent
from xgail_lib.pacman.pixels import MARGIN, steady_picture
from xgail_lib.pacman.policies import Decision, pixel_scores, ram_scores
from xgail_lib.pacman.scene import IN_PLAY, PHASE
from xgail_lib.pacman.sight import Sight


class Moment(NamedTuple):
    """What an agent saw, which explainers take in place of RAM, and the action that it then took."""

    sight: Sight
    action: int

    def picture(self) -> np.ndarray:
        """(172, 160, 3): the maze, without flicker."""
        return steady_picture(self.sight.frames[::-1][:FRAMES_PER_STEP], MARGIN)


def watch(agent: Any, seed: int = 0, steps: int = 27_000, env: Any = None) -> Iterator[Moment]:
    """Play one greedy game for at most `steps` steps, and yield each moment that is not in a pause.

    `agent` reads RAM, or is our pixel agent. For a pixel network of your own, also give its Gymnasium `env`,
    with a `Recorder` inside your wrappers.
    """
    sights = _own_game(agent, seed) if env is None else _users_game(env, seed)
    action = None
    for step in range(steps):
        try:
            sight = sights.send(action)
        except StopIteration:
            return
        if step == 0:
            Decision(agent, sight).scores([[]])  # an unsuitable agent is refused now, and by name
        scores = (
            ram_scores(agent, sight.ram[None])
            if sight.is_ram or hasattr(agent, "q_values")
            else pixel_scores(agent, sight.observation[None])
        )
        action = int(scores.argmax())
        if sight.ram[PHASE] == IN_PLAY:
            yield Moment(sight, action)


def _own_game(agent: Any, seed: int) -> Any:
    """Yields a sight, and is sent the action to take."""
    pixels = isinstance(agent, PixelAgent)
    game = PixelGame(seed, DEPTH * FRAMES_PER_STEP) if pixels else Game(seed, FRAMES_PER_STEP)
    while not game.over:
        game.step((yield Sight(game.stack if isinstance(game, PixelGame) else game.ram, tuple(game.film))))


def _users_game(env: Any, seed: int) -> Any:
    try:
        sight = env.get_wrapper_attr("sight")
    except AttributeError:
        raise InputError("Give one Gymnasium game, with a pacman.Recorder inside its wrappers.") from None
    observation, _ = env.reset(seed=seed)
    while not env.unwrapped.ale.game_over():
        observation, _, ended, cut_short, _ = env.step((yield sight(observation)))
        if cut_short or (ended and env.unwrapped.ale.game_over()):
            return
        if ended:  # a wrapper makes an episode of each life
            observation, _ = env.reset()
