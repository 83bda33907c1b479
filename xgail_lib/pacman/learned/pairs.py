"""Inputs for a learned explainer (Wang and others, section 4.1), paired with the rules' sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.agent import Agent
from xgail_lib.pacman.emulator import Episode
from xgail_lib.pacman.maze import MAZE_HEIGHT
from xgail_lib.pacman.rules import explain_by_rules
from xgail_lib.pacman.saliency import MAP_SIZE, object_saliency, paint
from xgail_lib.pacman.scene import IN_PLAY, KINDS, PHASE, read_scene

HISTORY = 5
SLOTS = 164  # 158 sites and six sprites
SALIENCY_SCALE = 0.05  # saliency spans four orders of magnitude, so networks read asinh(saliency / this)


class Inputs(NamedTuple):
    """All that a learned explainer sees. Each is (B, channels, 100, 100), with the oldest frame first."""

    frames: Tensor  # 15 channels: five RGB frames, from 0 to 1
    positions: Tensor  # 5 channels: Pac-Man's box in each of those frames
    saliency: Tensor  # 6 channels, one for each of KINDS, for the last frame


@dataclass(frozen=True)
class Pairs:
    """N moments of play. The two kinds of map are kept as boxes, and painted when they are asked for."""

    frames: Tensor  # (N, 15, 100, 100) bytes
    trails: Tensor  # (N, 5, 4) her boxes
    boxes: Tensor  # (N, SLOTS, 4), padded with empty boxes
    kinds: Tensor  # (N, SLOTS)
    values: Tensor  # (N, SLOTS) saliency
    headings: np.ndarray  # (N,) the way she faces in the last frame
    moments: np.ndarray  # (N, 2) the seed and step of that frame
    rams: np.ndarray  # (N, 128) at that step
    actions: np.ndarray  # (N,) at that step
    explanations: np.ndarray  # (N,) the rules' Explanation, or None where they skip the step
    next_explanations: np.ndarray  # (N,) the same for the following step

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, index: slice | np.ndarray) -> "Pairs":
        return Pairs(**{name: column[index] for name, column in vars(self).items()})

    def to(self, device: str | torch.device) -> "Pairs":
        moved: dict[str, Any] = {name: x.to(device) for name, x in vars(self).items() if torch.is_tensor(x)}
        return replace(self, **moved)

    def inputs(self, index: slice | Tensor = slice(None)) -> Inputs:
        trails, size = self.trails[index], self.frames.shape[-1]
        order = torch.arange(HISTORY, device=trails.device).expand(len(trails), -1)
        return Inputs(
            self.frames[index] / 255,
            paint(trails, order, torch.ones_like(order, dtype=torch.float32), HISTORY, size),
            paint(self.boxes[index], self.kinds[index], self.values[index], len(KINDS), size),
        )

    def one_step_ahead(self) -> "Pairs":
        """The same inputs, labelled with the following step's sentence wherever there is one."""
        return replace(self, explanations=self.next_explanations)[self.next_explanations.astype(bool)]

    def shrunk(self, size: int) -> "Pairs":
        """Pairs whose inputs are these, averaged down to `size` cells on a side."""
        if size == self.frames.shape[-1]:
            return self
        chunks = (
            torch.nn.functional.avg_pool2d(chunk.float(), MAP_SIZE // size) for chunk in self.frames.split(16)
        )
        return replace(self, frames=torch.cat([chunk.round().byte() for chunk in chunks]))

    @staticmethod
    def joined(parts: Sequence["Pairs"]) -> "Pairs":
        def join(columns: list[Any]) -> Any:
            return torch.cat(columns) if torch.is_tensor(columns[0]) else np.concatenate(columns)

        return Pairs(**{name: join([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def sample_pairs(agent: Agent, episode: Episode, count: int, *, skipped: bool = False) -> Pairs:
    """Up to `count` random steps of an episode that the rules explain (or, if `skipped`, that they skip)."""
    rams = episode.rams()
    order = np.random.default_rng(episode.seed).permutation(len(rams)).tolist()
    suitable = (
        step
        for step in order
        if HISTORY < step < len(rams) - 1
        and rams[step, PHASE] == IN_PLAY
        and (explain_by_rules(agent, rams[step], episode.actions[step]) is None) == skipped
    )
    if not (steps := sorted(islice(suitable, max(count, 0)))):
        raise InputError(
            "No step was found. Ask for one or more, from a game that outlasts the opening tune."
        )
    return pairs_at(agent, episode, steps)


def pairs_at(agent: Agent, episode: Episode, steps: Sequence[int]) -> Pairs:
    """The pairs for some steps of an episode."""
    actions = episode.actions
    if not len(steps) or min(steps) < HISTORY - 1 or max(steps) > len(actions) - 2:
        raise InputError(f"Give at least one step, each from {HISTORY - 1} to {len(actions) - 2}.")
    histories = np.array(steps)[:, None] + np.arange(1 - HISTORY, 1)
    wanted, rams, pictures = set(histories.ravel().tolist()), [], {}
    for step, game in enumerate(episode.until(max(steps) + 2).replay()):
        rams.append(game.ram)
        if step in wanted:
            pictures[step] = resized(game.screen)
    scenes = {step: read_scene(rams[step]) for step in wanted}

    table = torch.zeros(len(steps), SLOTS, 6)
    for row, step in zip(table, steps, strict=True):
        saliency = object_saliency(agent.probe(rams[step]), scenes[step].objects, actions[step])
        described = [(*item.box, KINDS.index(item.kind)) for item in saliency.objects]
        row[: len(described)] = torch.from_numpy(np.column_stack([described, saliency.values]))
    return Pairs(
        frames=torch.stack([torch.cat([pictures[step] for step in history]) for history in histories]),
        trails=torch.tensor([[scenes[step].pacman.box for step in history] for history in histories]),
        boxes=table[..., :4].short(),
        kinds=table[..., 4].byte(),
        values=table[..., 5].clone(),
        headings=np.array([scenes[step].heading for step in steps]),
        moments=np.array([(episode.seed, step) for step in steps]),
        rams=np.array([rams[step] for step in steps]),
        actions=actions[list(steps)],
        explanations=np.array([explain_by_rules(agent, rams[t], actions[t]) for t in steps]),
        next_explanations=np.array([explain_by_rules(agent, rams[t + 1], actions[t + 1]) for t in steps]),
    )


def resized(screen: np.ndarray) -> Tensor:
    """The maze without the scoreboard, as (3, 100, 100) bytes."""
    maze = torch.from_numpy(screen[None, :MAZE_HEIGHT]).permute(0, 3, 1, 2)
    return torch.nn.functional.interpolate(maze, MAP_SIZE, mode="bilinear", antialias=True)[0].contiguous()
