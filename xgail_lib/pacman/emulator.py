"""The real game, through ale-py, and episodes stored as a seed plus actions."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support import storage

FRAMES_PER_STEP, STICKINESS, MOST_FRAMES = 4, 0.25, 108_000  # as in ALE/MsPacman-v5
ACTIONS = 9
_KIND = "set of Ms. Pac-Man replays"


def require_ale() -> ModuleType:
    """The `ale_py` module, or a message that says how to get it."""
    try:
        import ale_py.roms  # plain `ale_py` loads this only where Gymnasium is installed
    except ImportError as error:
        raise InputError(
            'Playing Ms. Pac-Man needs ale-py: pip install ".[pacman]" in the repository.'
        ) from error
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return ale_py


class RawFrame(NamedTuple):
    """A (210, 160, 3) screen as the console drew it, and the RAM just afterward."""

    screen: np.ndarray
    ram: np.ndarray


class Game:
    """Frame for frame the game of Gymnasium's ALE/MsPacman-v5 after `reset(seed=seed)`, without Gymnasium.

    `film` keeps the latest `filmed` frames.
    """

    def __init__(self, seed: int, filmed: int = 0) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"A game's seed is a whole number from 0 upward, not {seed!r}.")
        ale_py = require_ale()
        self.ale = ale_py.ALEInterface()
        self.ale.setInt("random_seed", int(np.random.SeedSequence(seed).generate_state(2).view(np.int32)[1]))
        self.ale.setFloat("repeat_action_probability", STICKINESS)
        self.ale.setInt("max_num_frames_per_episode", MOST_FRAMES)
        self.ale.loadROM(ale_py.roms.get_rom_path("ms_pacman"))
        self.ale.reset_game()
        self._pushes = self.ale.getMinimalActionSet()
        self.film = deque([RawFrame(self.screen, self.ram)], maxlen=filmed)

    def step(self, action: int, frames: int = FRAMES_PER_STEP) -> int:
        """Hold the joystick for some frames, and return the points scored."""
        points = 0
        for _ in range(frames):
            points += self.ale.act(self._pushes[action])
            if self.film.maxlen:
                self.film.append(RawFrame(self.screen, self.ram))
        return points

    @property
    def ram(self) -> np.ndarray:
        return self.ale.getRAM()

    @property
    def screen(self) -> np.ndarray:
        """(210, 160, 3) bytes."""
        return self.ale.getScreenRGB()

    @property
    def over(self) -> bool:
        return self.ale.game_over()


@dataclass(frozen=True)
class Episode:
    """A game that replays identically anywhere, since no network takes part in the replay."""

    seed: int
    actions: np.ndarray

    def replay(self) -> Iterator[Game]:
        """The game as it stood before each action. The same object is yielded each time."""
        game = Game(self.seed)
        for action in self.actions.tolist():
            yield game
            game.step(action)

    def rams(self) -> np.ndarray:
        """(steps, 128): the RAM on which each action was chosen."""
        return np.array([game.ram for game in self.replay()])

    def until(self, steps: int) -> "Episode":
        return Episode(self.seed, self.actions[:steps])


def save_episodes(path: Path, episodes: Mapping[str, list[Episode]]) -> None:
    """Store named lists of episodes in one `.npz` file."""
    actions = {
        f"{name}/{index}": np.asarray(episode.actions, np.uint8)
        for name, group in episodes.items()
        for index, episode in enumerate(group)
    }
    seeds = {name: [episode.seed for episode in group] for name, group in episodes.items()}
    storage.save(path, _KIND, actions, {"seeds": seeds})


def load_episodes(path: Path) -> dict[str, list[Episode]]:
    actions, header = storage.load(path, _KIND)
    return {
        name: [Episode(seed, actions[f"{name}/{index}"]) for index, seed in enumerate(seeds)]
        for name, seeds in header["seeds"].items()
    }
