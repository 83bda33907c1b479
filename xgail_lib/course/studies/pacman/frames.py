"""The recorded frames that the studies look at, and intervals that respect their order."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from xgail_lib.course.records import with_interval
from xgail_lib.pacman.emulator import Episode
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.rules import RADIUS
from xgail_lib.pacman.scene import IN_PLAY, PHASE, States, read_scene

BLOCKS = 20


def recorded_rams(split: str = "test") -> np.ndarray:
    """(steps, 128): the games of a split, one after another."""
    return np.concatenate([_replayed(game.seed, game.actions.tobytes()) for game in shipped_episodes(split)])


def spread(rams: np.ndarray, count: int, *, junctions: bool = False) -> np.ndarray:
    """Up to `count` evenly spread steps at which the game is in play (and she is at a junction)."""
    eligible = rams[:, PHASE] == IN_PLAY
    if junctions:
        eligible &= States(rams).legal.sum(axis=1) > 2
    steps = np.flatnonzero(eligible)
    return steps[np.linspace(0, len(steps) - 1, min(count, len(steps))).astype(int)]


def busiest(rams: np.ndarray, count: int) -> list[int]:
    """Steps worth a picture: in each of `count` stretches, the junction with most kinds of object near."""

    def variety(step: int) -> int:
        return len({item.kind for item in read_scene(rams[step]).within(RADIUS)})

    steps = spread(rams, 60 * count, junctions=True)
    return [int(max(stretch, key=variety)) for stretch in np.array_split(steps, count) if len(stretch)]


def share(name: str, outcomes: Sequence[bool] | Sequence[float] | np.ndarray) -> dict[str, float]:
    """The mean of outcomes that are in order of time, with a 95% interval. Zero of none is given as 0.

    Neighbouring frames are alike, so the interval treats BLOCKS stretches of play as the samples.
    """
    values = np.asarray(outcomes, dtype=float)
    if len(values) < 2:
        return {name: float(values.sum()), f"{name}.low": 0.0, f"{name}.high": 1.0}
    return {key: float(np.clip(value, 0, 1)) for key, value in mean_over_play(name, values).items()}


def mean_over_play(name: str, values: np.ndarray) -> dict[str, float]:
    """The same for two or more numbers of any size or sign, such as paired differences."""
    blocks = with_interval(name, [block.mean() for block in np.array_split(values, min(BLOCKS, len(values)))])
    return {key: float(value - blocks[name] + values.mean()) for key, value in blocks.items()}


@lru_cache(maxsize=6)
def _replayed(seed: int, actions: bytes) -> np.ndarray:
    return Episode(seed, np.frombuffer(actions, np.uint8)).rams()
