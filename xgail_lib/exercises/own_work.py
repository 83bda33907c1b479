"""Checks of the coding exercises in chapters 12 and 13."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.exercises.expecting import expect
from xgail_lib.explain.models import Model
from xgail_lib.taxi.learning.observations import SHAPE
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS

__all__ = ["culprit", "region_effect"]


def region_effect(answer: Callable[..., Any], rng: np.random.Generator) -> None:
    for _ in range(5):
        weights = torch.tensor(rng.normal(0, 0.04, (*SHAPE, len(ACTIONS)))).float()
        seen = torch.tensor(rng.random(SHAPE) * rng.uniform(0.2, 1, (len(weights), 1, 1))).float()
        channel, direction = int(rng.integers(1, len(seen))), int(rng.integers(DIRECTIONS))
        cells = torch.tensor(rng.random(SHAPE[1:]) < 0.2)
        seen[channel][cells] = 1
        # Levelling lowers the logits by these amounts, so the effect needs no call of the policy.
        logits = torch.tensordot(seen, weights, 3)
        drop = (1 - seen[channel].mean()) * weights[channel][cells].sum(0)
        rivals = [way for way in range(DIRECTIONS) if way != direction]
        rivals_drop = logits[rivals].logsumexp(0) - (logits - drop)[rivals].logsumexp(0)

        given = seen.clone()
        found = answer(_linear_policy(weights), given, channel, cells, direction)
        expect(given, seen, "Level a copy: the caller still needs `seen`.")
        expect(
            found,
            1 - (rivals_drop - drop[direction]).exp(),
            "Level to the mean of that one channel, and compare odds, not chances. The odds are against the "
            "other seven directions only: staying and picking up take no part.",
            tolerance=1e-3,
        )


def culprit(answer: Callable[..., Any], rng: np.random.Generator) -> None:
    for _ in range(3):
        patch = torch.tensor(rng.uniform(0.4, 0.6, (2, 6, 8))).float()
        stamp, rival, decoy = rng.choice(patch.numel(), 3, replace=False)
        patch.view(-1)[[stamp, rival, decoy]] = torch.tensor([0.9, 0.9, 1.0])
        output = int(rng.integers(2))
        weights = torch.zeros(patch.numel(), 2)
        weights[stamp, output], weights[rival, 1 - output] = 3, 4
        expect(
            answer(_linear_policy(weights.reshape(*patch.shape, 2)), patch, output),
            np.unravel_index(stamp, patch.shape),
            "Use the signed importance of this output: the brightest cell may do nothing, and the most "
            "influential may work against it.",
        )


def _linear_policy(weights: Tensor) -> Model:
    return lambda maps: torch.tensordot(maps, weights, 3).softmax(-1)
