"""The search for a fare as a Gymnasium environment, registered as `xgail/Seeking-v0`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.taxi.advising.counts import ANY_HEADING, SearchCounts, period_of, periods
from xgail_lib.taxi.advising.model import fit_model
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import LONGEST_EPISODE, City, load_city
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, PICKUP, SLOT_SECONDS, STAY
from xgail_lib.taxi.world.mdp import Motion, SeekingMDP
from xgail_lib.taxi.world.states import STANDING_SECONDS

PIXELS = 12  # along a cell's side
WATER, LAND, DEMAND, TRAIL, TAXI, FARE = np.array(
    [(221, 227, 232), (255, 255, 229), (204, 76, 2), (86, 180, 233), (0, 60, 130), (0, 158, 115)]
)


class SeekingEnv(gymnasium.Env):
    """One vacant taxi in `city`, by default San Francisco, until it finds a fare.

    In each step a passenger hails it as often as they hailed real taxis in that cell at those hours of the
    training days. That terminates the episode. Otherwise the taxi moves as far as real ones did; "stay" and
    "pickup" both wait. 120 steps truncate the episode.

    A step pays minus its minutes, so the return is minus the minutes to a fare. With a `reward` net, it pays
    log sigmoid of the net's score instead. Neither is ever positive, so nothing is earned by lingering.

    `reset(options={"state": s})` starts from a `city.state`. `info["state"]` is the state after each call.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012 (Gymnasium's own name and type)

    def __init__(
        self,
        city: City | None = None,
        reward: Callable[[torch.Tensor], torch.Tensor] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f'render_mode must be None or "rgb_array", not {render_mode!r}.')
        self.city, self.render_mode = city or load_city(), render_mode
        self._mdp, self._observe, self._reward = SeekingMDP(self.city), Observer(self.city), reward
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, self._observe.shape, np.float32)
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self.demand = _demand(self.city)  # (periods, cells): the chance of a fare in one step
        self._trail: list[int] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if unknown := (options or {}).keys() - {"state"}:
            raise InputError(f'The only option of reset is "state", not {min(unknown)!r}.')
        self._generator = torch.Generator().manual_seed(int(self.np_random.integers(2**63)))
        if options:
            self._start_at(options["state"])
        else:
            self._cell, self._clock = self._mdp.start(1, self._generator)
            self._motion: Motion | None = Motion.at_rest(self._cell)
        self._trail, self._has_fare = [], False
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
        if not self._trail:
            raise InputError("Call reset before the first step.")
        reward = -self.city.step / 60
        if self._reward:
            with torch.no_grad():
                reward = float(torch.nn.functional.logsigmoid(self._reward(self._observation)[0, action]))
        self._has_fare = bool(self.np_random.random() < self._demand_now[self._trail[-1]])
        chosen = torch.tensor([STAY if self._has_fare or action == PICKUP else int(action)])
        self._cell, self._clock, _ = self._mdp.step(self._cell, self._clock, chosen, self._generator)
        if self._motion is not None or chosen < DIRECTIONS:
            self._motion = (self._motion or Motion.at_rest(self._cell)).after(chosen, self.city.step)
        truncated = not self._has_fare and len(self._trail) >= LONGEST_EPISODE
        observation, info = self._look()
        return observation, reward, self._has_fare, truncated, info

    def render(self) -> Any:
        """North up: demand in orange, the way so far in blue, and the taxi, green once it has a fare."""
        if self.render_mode is None or not self._trail:
            return None
        depth = np.sqrt(self._demand_now / self.demand.max())[:, None]
        colours = np.where(self.city.reachable.reshape(-1, 1), LAND + depth * (DEMAND - LAND), WATER)
        colours[self._trail] = TRAIL
        colours[self._trail[-1]] = FARE if self._has_fare else TAXI
        return colours.astype(np.uint8).reshape(*self.city.grid.shape, 3).repeat(PIXELS, 0).repeat(PIXELS, 1)

    @property
    def _demand_now(self) -> np.ndarray:
        return self.demand[period_of(self.city, self._state)]

    def _start_at(self, state: Any) -> None:
        space = self.city.space
        is_state = isinstance(state, int | np.integer) and 0 <= state < space.full_size
        if not (is_state and self.city.reachable.flat[space.cell(state)]):
            raise InputError(f"{state!r} is not a state that taxis reach. Get one from `city.state`.")
        start = torch.tensor([int(state)])
        self._cell, self._clock = space.cell(start), space.moment(start) * SLOT_SECONDS
        standing = torch.tensor([*STANDING_SECONDS, STANDING_SECONDS[-1] + 1])[space.standing(start)]
        self._motion = Motion(space.heading(start), standing) if space.heading(state) >= 0 else None

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        motion = None if self.city.with_heading is None else self._motion
        state = self._mdp.state(self._cell, self._clock, motion)
        self._observation, self._state = self._observe(state), int(state)
        self._trail.append(int(self._cell))
        return self._observation[0].numpy().copy(), {"state": self._state}


def _demand(city: City) -> np.ndarray:
    counts = SearchCounts(city, "train")
    models = (fit_model(counts, period) for period in periods(city))
    fares_a_minute = np.array([(model.fare / model.dwell)[:, ANY_HEADING] for model in models])
    return np.minimum(fares_a_minute * city.step / 60, 1) * (city.by_cell().sum(1) > 0)


gymnasium.register("xgail/Seeking-v0", entry_point=f"{__name__}:SeekingEnv")
