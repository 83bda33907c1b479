"""One way to question any agent, whatever it reads, whichever actions it uses and in whatever units."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import ACTIONS
from xgail_lib.pacman.pixel_agent import PixelAgent
from xgail_lib.pacman.saliency import Probe
from xgail_lib.pacman.scene import GameObject, Move, Scene, checked_ram, read_scene, without
from xgail_lib.pacman.sight import Sight

Groups = Sequence[Sequence[GameObject]]

# Gymnasium's nine actions: nothing, the four straight pushes, and the four diagonals.
PUSHES: tuple[tuple[Move, ...], ...] = (
    (),
    *((move,) for move in Move),
    *((upright, across) for upright in (Move.UP, Move.DOWN) for across in (Move.RIGHT, Move.LEFT)),
)
OPPOSITE = {Move.UP: Move.DOWN, Move.DOWN: Move.UP, Move.LEFT: Move.RIGHT, Move.RIGHT: Move.LEFT}


def move_of(action: int, scene: Scene) -> Move | None:
    """Where an action takes her, or None if she is left standing against a wall.

    With no push, or one into a wall, she keeps going. A diagonal turns her if it can. If it cannot, it
    reverses her along a row, but not along a column.
    """
    if action not in range(ACTIONS):
        raise InputError(f"Ms. Pac-Man's actions are numbered 0 to {ACTIONS - 1}, so there is no {action!r}.")
    pushes = PUSHES[action]
    if len(pushes) == 2 and scene.heading in (Move.UP, Move.DOWN):
        pushes = pushes[1:]
    return next((move for move in (*pushes, scene.heading) if move in scene.moves), None)


class Decision:
    """An agent facing one frame: its `scene`, and its `scores` with any groups of objects removed.

    `state` is 128 bytes of RAM, or a `Sight` if the agent reads pixels.
    """

    def __init__(self, agent: Any, state: Any) -> None:
        if not (callable(agent) or hasattr(agent, "probe")):
            raise InputError(
                f"Expected an agent, a network, a function of RAM or a probe, and then the RAM or a sight; "
                f"got {type(agent).__name__} first."
            )
        self._agent, self._state = agent, state
        self.ram = checked_ram(state.ram if isinstance(state, Sight) else state)
        self.scene = read_scene(self.ram)
        self.gives_probabilities: bool | None = None  # the first scores tell

    def scores(self, groups: Groups) -> np.ndarray:
        """(groups, 9). Probabilities come back as logarithms, so that they tell the same story as logits."""
        scores = _checked(_as_array(self.probe(groups)), len(groups))
        if self.gives_probabilities is None:
            self.gives_probabilities = bool(scores.min() >= 0 and abs(scores.sum(axis=1) - 1).max() < 1e-3)
        return np.log(scores.clip(min=np.finfo(np.float32).tiny)) if self.gives_probabilities else scores

    @cached_property
    def probe(self) -> Probe:
        agent, state, ram = self._agent, self._state, self.ram
        if hasattr(agent, "probe"):
            return agent.probe(ram)
        if isinstance(agent, nn.Module):
            _check_steady(agent)
        elif _takes_groups(agent):
            return agent
        if isinstance(state, Sight) and not state.is_ram:
            return lambda groups: pixel_scores(agent, state.without(groups))
        if isinstance(agent, PixelAgent):
            raise InputError("This agent reads pixels. Give it recorder.sight(observation), and not the RAM.")
        return _probe_of_function(agent, ram)


def ram_scores(agent: Any, rams: np.ndarray) -> np.ndarray:
    """(B, 9) for (B, 128) bytes. A torch module is given floats from 0 to 255, and a function the bytes."""
    if hasattr(agent, "q_values"):
        return agent.q_values(rams)
    if isinstance(agent, nn.Module):
        return pixel_scores(agent, rams)
    with torch.no_grad():
        return _checked(_as_array(agent(rams)), len(rams))


@torch.no_grad()
def pixel_scores(network: Callable[..., Any], observations: np.ndarray) -> np.ndarray:
    """(B, 9) for a batch of observations, which the network gets as floats on its own device."""
    batch = torch.from_numpy(observations).float()
    if isinstance(network, nn.Module):
        batch = batch.to(next(network.parameters(), batch))
    return _checked(_as_array(network(batch)), len(batch))


def _takes_groups(function: Callable[..., Any]) -> bool:
    return inspect.isfunction(function) and function.__code__.co_varnames[:1] == ("groups",)


def _probe_of_function(function: Callable[..., Any], ram: np.ndarray) -> Probe:
    """A function that fails on RAM may be a probe whose argument has another name than `groups`."""

    def probe(groups: Groups) -> Any:
        try:
            return ram_scores(function, without(ram, groups))
        except (AttributeError, TypeError, ValueError, IndexError, RuntimeError) as error:
            try:
                return _checked(_as_array(function(groups)), len(groups))
            except Exception:
                raise InputError(
                    f"Expected an agent that maps (B, 128) bytes of RAM to (B, 9) scores, but: {error} "
                    "If it reads pixels, pass recorder.sight(observation) for the RAM, or its game as env=."
                ) from error

    return probe


def _check_steady(network: nn.Module) -> None:
    unsteady = nn.Dropout, nn.Dropout2d, nn.BatchNorm1d, nn.BatchNorm2d
    if any(isinstance(layer, unsteady) and layer.training for layer in network.modules()):
        raise InputError("The network's dropout or batch norm is in training mode. Call its eval() first.")


def _as_array(output: Any) -> np.ndarray:
    if isinstance(output, tuple | dict):
        raise InputError("The agent must return (B, 9) scores alone. Pick them from its outputs.")
    return np.asarray(output.detach().cpu().double() if isinstance(output, torch.Tensor) else output, float)


def _checked(scores: np.ndarray, count: int) -> np.ndarray:
    if scores.shape != (count, ACTIONS):
        raise InputError(
            f"The agent must give a score for each of the game's {ACTIONS} actions, as (B, {ACTIONS}); "
            f"for B = {count} it gave {scores.shape}."
        )
    if not np.isfinite(scores.max(axis=1)).all():
        raise InputError("The agent's scores hold NaN or +inf, or no action has a finite one.")
    return scores
