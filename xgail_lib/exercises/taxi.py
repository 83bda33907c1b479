"""Checks of the coding exercises in chapters 1 to 6 and 14."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import jensenshannon
from torch.autograd.functional import hessian, jacobian

from xgail_lib import explain
from xgail_lib.exercises.expecting import expect
from xgail_lib.taxi.world.grid import action_of

__all__ = [
    "compass_action",
    "east_pull",
    "game_value",
    "moran",
    "newton_step",
    "pairwise_auroc",
    "rise_estimate",
]

Answer = Callable[..., Any]


def compass_action(answer: Answer, rng: np.random.Generator) -> None:
    for down, across in [*product((-1, 0, 1), repeat=2), *rng.integers(-9, 10, (30, 2)).tolist()]:
        hint = f"That was for down={down}, across={across}. Rows count southward, and north is action 0."
        expect(answer(down, across), action_of(down, across), hint)


def game_value(answer: Answer, rng: np.random.Generator) -> None:
    for size in (2, 5, 10):
        expert, policy = rng.dirichlet(np.ones(size), 2)
        hint = "Use natural logarithms, and weigh log D by the expert and log(1 - D) by the policy."
        expect(answer(expert, policy), 2 * jensenshannon(expert, policy) ** 2 - np.log(4), hint)


def moran(answer: Answer, rng: np.random.Generator) -> None:
    for shape in ((4, 4), (5, 9)):
        values = rng.random(shape).cumsum(1)
        hint = "A cell is not its own neighbour, and cells on the edge have fewer than eight."
        expect(answer(values), explain.morans_i(values), hint)


def rise_estimate(answer: Answer, rng: np.random.Generator) -> None:
    for shape in ((20, 3, 3), (7, 4, 6)):
        masks, outputs = rng.random(shape), rng.random(shape[0])
        hint = "Divide by the number of masks, and by the mean of all their entries."
        expect(
            answer(outputs, masks), np.einsum("n,nhw->hw", outputs, masks) / len(masks) / masks.mean(), hint
        )


def east_pull(answer: Answer, rng: np.random.Generator) -> None:
    for channel in (1, 2, 3, 4):
        seen, slope, size = (
            torch.as_tensor(rng.random((5, 15, 15))).float(),
            rng.normal(),
            rng.uniform(0.1, 0.2),
        )

        def policy(x: torch.Tensor, channel: int = channel, slope: float = slope) -> torch.Tensor:
            east = 0.4 + 0.2 * slope * (x[:, channel, 7, 8] - x[:, channel, 7, 6]).tanh()
            return torch.stack([east if action == 2 else (0.9 - east) / 9 for action in range(10)], 1)

        both = seen.repeat(2, 1, 1, 1)
        both[:, channel, 7, 8] += torch.tensor([size, -size])
        moves = policy(both)[:, :8]
        raised, lowered = moves[:, 2] / moves.sum(1)
        hint = "East of the driver is row 7, column 8. Divide by the sum of the eight directions alone."
        expect(answer(policy, seen.clone(), channel, size), raised - lowered, hint)


def pairwise_auroc(answer: Answer, rng: np.random.Generator) -> None:
    for size in (10, 50):
        scores, causal = rng.integers(0, 5, size), rng.permutation(size) < size // 3
        expect(answer(scores, causal), explain.auroc(scores, causal), "A tie counts as half a win.")


def newton_step(answer: Answer, rng: np.random.Generator) -> None:
    for periods in (3, 12):
        y, x = rng.integers(1, 30, (periods, 8)).astype(float), rng.normal(size=(periods, 8))

        def loss(weights: torch.Tensor, y: np.ndarray = y, x: np.ndarray = x) -> torch.Tensor:
            """The weights are the taste, and then the habit of each direction."""
            logits = weights[0] * torch.as_tensor(x) + weights[1:]
            return -(torch.as_tensor(y) * logits.log_softmax(1)).sum()

        start = torch.as_tensor(np.append(0, np.log(y.sum(0))))
        step = -np.linalg.pinv(hessian(loss, start).numpy(), 1e-10) @ jacobian(loss, start).numpy()
        hint = "Weigh the mean over directions by their shares of all moves, and that over periods by theirs."
        expect(answer(y.copy(), x.copy()), step[0], hint)
