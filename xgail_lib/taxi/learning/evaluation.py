"""How well a policy fits: decision by decision, and over whole searches."""

from collections.abc import Callable
from math import prod
from typing import TypeVar

import numpy as np
import torch

from xgail_lib.explain.models import Model, evaluating
from xgail_lib.taxi.learning.observations import SHAPE, Observer
from xgail_lib.taxi.world.city import LONGEST_EPISODE, TEST, City
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.mdp import SeekingMDP, choose

# From states (n,) to the probability of each action (n, 10).
Predictor = Callable[[np.ndarray], np.ndarray]
Chances = TypeVar("Chances", np.ndarray, torch.Tensor)


def predict(model: Model, observe: Observer, states: np.ndarray) -> np.ndarray:
    """A net's outputs (n, 10) at each state."""
    with evaluating(model) as net, torch.no_grad():
        chunks = torch.as_tensor(states).split(net.batch_size(prod(SHAPE)))
        return torch.cat([net(observe(chunk).to(net.device)) for chunk in chunks]).cpu().numpy()


def given_a_move(probabilities: Chances) -> Chances:
    """(..., 8). Staying and picking up are mostly not the driver's choice, and have no direction."""
    moves = probabilities[..., :DIRECTIONS] + 1e-12
    return moves / moves.sum(-1)[..., None]


def nll(probabilities: np.ndarray, counts: np.ndarray) -> float:
    """The mean of -log pi(a|s) over the counted decisions, in nats."""
    return float(-(counts * np.log(np.maximum(probabilities, 1e-30), dtype=np.float64)).sum() / counts.sum())


def direction_nll(probabilities: np.ndarray, counts: np.ndarray) -> float:
    """The same over the eight directions alone, given that the taxi moves."""
    return nll(given_a_move(probabilities), counts[:, :DIRECTIONS])


def gap_closed(policy_nll: float, frequencies_nll: float, table_nll: float) -> float:
    """0 for a policy as good as action frequencies, 1 for one as good as the table by cell and time."""
    return (frequencies_nll - policy_nll) / (frequencies_nll - table_nll)


def roll_out(policy: Predictor, city: City, episodes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Let a policy drive. Returns decisions taken in each cell, and episodes of each length."""
    mdp, generator = SeekingMDP(city), torch.Generator().manual_seed(seed)
    visits, lengths = np.zeros(city.grid.cells, int), np.zeros(LONGEST_EPISODE + 1, int)
    cell, clock = mdp.start(episodes, generator)
    for length in range(1, LONGEST_EPISODE + 1):
        visits += np.bincount(cell.numpy(), minlength=len(visits))
        action = choose(torch.as_tensor(policy(mdp.state(cell, clock).numpy())), generator)
        cell, clock, ended = mdp.step(cell, clock, action, generator)
        lengths[length] = int(ended.sum()) if length < LONGEST_EPISODE else len(cell)
        cell, clock = cell[~ended], clock[~ended]
        if not len(cell):
            break
    return visits, lengths


def real_visits(city: City, split: str = "test") -> np.ndarray:
    return city.by_cell(split).sum(1)


def rollout_errors(visits: np.ndarray, lengths: np.ndarray, city: City) -> dict[str, float]:
    """Distances from the test days.

    `visit_distance` is total variation: the share of visits that fall in the wrong cells.
    `length_distance` is the earth mover's: how many decisions an episode must gain or lose, on average.
    """
    from scipy.stats import wasserstein_distance  # slow to import

    decisions = np.arange(len(lengths))
    real, real_lengths = real_visits(city), city.lengths[TEST]
    return {
        "visit_distance": float(np.abs(visits / visits.sum() - real / real.sum()).sum() / 2),
        "length_distance": float(wasserstein_distance(decisions, decisions, lengths, real_lengths)),
        "mean_length": float(np.average(decisions, weights=lengths)),
    }
