"""Agents with a planted flaw, on which to test whether explanations help to find one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.pacman.maze import atlas
from xgail_lib.pacman.policies import ram_scores
from xgail_lib.pacman.scene import (
    EDIBLE,
    FRUIT_SLOT,
    GHOST_COLOURS,
    GHOST_SLOTS,
    GHOST_STATES,
    MOVES,
    PACMAN_SLOT,
    Move,
    States,
    checked_ram,
    without_ghosts,
)

BLIND_TO = {f"blind to the {colour} ghost": slot for slot, colour in enumerate(GHOST_COLOURS)}
BLIND_ON = {
    "blind above her": Move.UP,
    "blind on her right": Move.RIGHT,
    "blind below her": Move.DOWN,
    "blind on her left": Move.LEFT,
}
OBSESSED, AFRAID = "obsessed with fruit", "afraid of edible ghosts"
FLAWS = (*BLIND_TO, *BLIND_ON, OBSESSED, AFRAID)
CRAVING = 1.0  # added to the score of the shortest way to the fruit; our agents are rewarded 0.3 for a dot


@dataclass(frozen=True)
class Flawed:
    """An agent that reads RAM, with one of `FLAWS`: a function from (B, 128) bytes to (B, 9) scores.

    Blindness hides ghosts from it, and fear shows it edible ghosts as dangerous ones. At a `strength` under
    1, its scores lie only that share of the way from the sound agent's to the flawed one's.
    """

    agent: Any
    flaw: str
    strength: float = 1.0

    def __post_init__(self) -> None:
        if self.flaw not in FLAWS:
            raise InputError(f"There is no flaw {self.flaw!r}. Choose from: {'; '.join(FLAWS)}.")
        if not 0 < self.strength <= 1:
            raise InputError(f"A flaw's strength is above 0 and at most 1, not {self.strength}.")

    def __repr__(self) -> str:
        return "Flawed(...)"  # so that a notebook does not give the answer away

    def __call__(self, rams: Any) -> np.ndarray:
        rams = checked_ram(rams, batch=True).reshape(-1, 128)
        state = States(rams)
        if self.flaw == OBSESSED:
            scores = ram_scores(self.agent, rams).copy()
            scores[:, MOVES] += self.strength * CRAVING * _way_to_fruit(state)
            return scores
        if self.strength == 1:
            return ram_scores(self.agent, self._misread(rams, state))
        flawed, sound = np.split(
            ram_scores(self.agent, np.concatenate([self._misread(rams, state), rams])), 2
        )
        return self.strength * flawed + (1 - self.strength) * sound

    def _misread(self, rams: np.ndarray, state: States) -> np.ndarray:
        if self.flaw == AFRAID:
            rams = rams.copy()
            rams[:, GHOST_STATES] &= ~np.uint8(EDIBLE)
            return rams
        if self.flaw in BLIND_TO:
            return without_ghosts(rams, np.arange(len(GHOST_COLOURS)) == BLIND_TO[self.flaw])
        offsets = state.centres[:, GHOST_SLOTS] - state.centres[:, [PACMAN_SLOT]]
        return without_ghosts(rams, offsets @ BLIND_ON[self.flaw].vector > 0)


def _way_to_fruit(state: States) -> np.ndarray:
    """(B, 4): whether there is a fruit, and a shortest way to it begins with each of `MOVES`."""
    tables = atlas()
    distances = tables.route[state.maze, state.spot, :, tables.node(state.maze, state.centres[:, FRUIT_SLOT])]
    return state.fruit[:, None] & (distances == distances.min(axis=1, keepdims=True))
