"""How well a policy fits: decision by decision, and over whole searches."""

from collections.abc import Callable
from math import prod
from typing import TypeVar

import numpy as np
import torch

from xgail_lib.explain.models import Model, evaluating, finite
from xgail_lib.taxi.learning.nets import Net
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import LONGEST_EPISODE, TEST, City
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.mdp import Motion, SeekingMDP, choose

# From states (n,) to the probability of each action (n, 10).
Predictor = Callable[[np.ndarray], np.ndarray]
Chances = TypeVar("Chances", np.ndarray, torch.Tensor)
CELLS_FOR_A_WINDOW = 8  # a pass over the whole city costs about one window for this many of its cells


def predict(model: Model, observe: Observer, states: np.ndarray) -> np.ndarray:
    """A net's outputs (n, 10) at each state."""
    with evaluating(model) as net, torch.no_grad():
        if isinstance(model, Net) and _worth_sharing(model, observe, states):
            return _predict_by_moment(model, observe, np.asarray(states))
        chunks = torch.as_tensor(states).split(net.batch_size(prod(observe.shape)))
        return torch.cat([net(observe(chunk).to(net.device)) for chunk in chunks]).cpu().numpy()


def _worth_sharing(net: Net, observe: Observer, states: np.ndarray) -> bool:
    """Are there so many states at each moment that one pass over the city beats a window for each?"""
    city, is_plain = observe.city, type(observe) is Observer  # a subclass may show other windows
    if not (is_plain and net.can_share_convolutions(observe)):
        return False
    moments = len(np.unique(city.space.moment(np.asarray(states))))
    return len(states) > moments * max(city.grid.cells / CELLS_FOR_A_WINDOW, 200)


def _predict_by_moment(net: Net, observe: Observer, states: np.ndarray) -> np.ndarray:
    moment = observe.city.space.moment(states)
    order = np.argsort(moment, kind="stable")
    sizes = np.unique(moment, return_counts=True)[1].tolist()
    logits = [net.logits_at(observe, some[None]) for some in observe.checked(states[order]).split(sizes)]
    outputs = finite(net.activate(torch.cat(logits))).cpu().numpy()
    return outputs[np.argsort(order)]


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
    """0 for a policy as good as action frequencies, 1 for one as good as the table."""
    return (frequencies_nll - policy_nll) / (frequencies_nll - table_nll)


def roll_out(
    policy: Predictor, city: City, episodes: int, seed: int = 0, headings: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Let a policy drive, told its `headings` or not.

    Returns the decisions taken in each cell, and the episodes of each length.
    """
    mdp, generator = SeekingMDP(city), torch.Generator().manual_seed(seed)
    visits, lengths = np.zeros(city.grid.cells, int), np.zeros(LONGEST_EPISODE + 1, int)
    cell, clock = mdp.start(episodes, generator)
    motion = Motion.at_rest(cell)
    for length in range(1, LONGEST_EPISODE + 1):
        visits += np.bincount(cell.numpy(), minlength=len(visits))
        states = mdp.state(cell, clock, motion if headings else None)
        action = choose(torch.as_tensor(policy(states.numpy())), generator)
        cell, clock, ended = mdp.step(cell, clock, action, generator)
        lengths[length] = int(ended.sum()) if length < LONGEST_EPISODE else len(cell)
        cell, clock = cell[~ended], clock[~ended]
        motion = Motion(*(part[~ended] for part in motion.after(action, city.step)))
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
