"""The seeking MDP as a Gymnasium environment, registered as `xgail/Seeking-v0`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import LONGEST_EPISODE, City, load_city
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP
from xgail_lib.taxi.world.mdp import Motion, SeekingMDP


class SeekingEnv(gymnasium.Env):
    """One taxi in `city`, by default San Francisco.

    Imitation has no reward of its own, so each step pays 0 unless a `reward` net is given, which then
    pays its score. A pickup terminates the episode; a broken-off search or 120 steps truncate it.
    """

    def __init__(
        self, city: City | None = None, reward: Callable[[torch.Tensor], torch.Tensor] | None = None
    ) -> None:
        city = city or load_city()
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self._mdp, self._observe, self._reward = SeekingMDP(city), Observer(city), reward
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, self._observe.shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._generator = torch.Generator().manual_seed(int(self.np_random.integers(2**63)))
        self._cell, self._clock = self._mdp.start(1, self._generator)
        self._motion, self._steps = Motion.at_rest(self._cell), 0
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
        with torch.no_grad():
            reward = float(self._reward(self._observation)[0, action]) if self._reward else 0.0
        chosen = torch.tensor([int(action)])
        self._cell, self._clock, ended = self._mdp.step(self._cell, self._clock, chosen, self._generator)
        self._motion = self._motion.after(chosen, self._mdp.step_seconds)
        self._steps += 1
        terminated = bool(action == PICKUP)
        truncated = not terminated and (bool(ended) or self._steps >= LONGEST_EPISODE)
        observation, info = self._look()
        return observation, reward, terminated, truncated, info

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        has_headings = self._observe.city.with_heading is not None
        state = self._mdp.state(self._cell, self._clock, self._motion if has_headings else None)
        self._observation = self._observe(state)
        return self._observation[0].numpy().copy(), {"state": int(state)}


gymnasium.register("xgail/Seeking-v0", entry_point=f"{__name__}:SeekingEnv")
