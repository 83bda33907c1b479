"""The one wrapper that a pixel agent's game needs."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, RawFrame, require_ale
from xgail_lib.pacman.sight import MOST_PLANES, Sight

gymnasium.register_envs(require_ale())


class Recorder(gymnasium.Wrapper):
    """Keeps the latest raw frames, and changes nothing. Put it inside all of your own wrappers.

    `env` is what `gymnasium.make` gives, or the name to make, with `options` such as `frameskip=1`.
    """

    def __init__(self, env: gymnasium.Env | str = "MsPacmanNoFrameskip-v4", **options: Any) -> None:
        super().__init__(gymnasium.make(env, **options) if isinstance(env, str) else env)
        if not hasattr(self.unwrapped, "ale") or self.observation_space != self.unwrapped.observation_space:
            raise InputError("Put the Recorder straight round an Atari game, inside every other wrapper.")
        self._ale = self.unwrapped.ale
        self._film: deque[RawFrame] = deque(maxlen=MOST_PLANES * FRAMES_PER_STEP)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._film.clear()
        return self._filmed(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        return self._filmed(self.env.step(action))

    def sight(self, observation: Any) -> Sight:
        """The latest observation from your outermost wrapper, in the form that explainers take."""
        if not self._film:
            raise InputError("Nothing is recorded yet. Reset the game that this Recorder lies inside.")
        if isinstance(observation, tuple):
            raise InputError(
                "This is all that env.reset() or env.step() returned. Pass its first item alone."
            )
        seen = np.array(
            observation.detach().cpu().numpy() if isinstance(observation, Tensor) else observation
        )
        in_a_batch = seen.shape[:1] == (1,) and seen.ndim in (2, 4)  # as a vector of one game gives it
        return Sight(seen[0] if in_a_batch else seen, tuple(self._film))

    def _filmed(self, outcome: Any) -> Any:
        self._film.append(RawFrame(self._ale.getScreenRGB(), self._ale.getRAM()))
        return outcome
