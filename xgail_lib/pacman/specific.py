"""SARFA: saliency that is specific to the chosen action (Puri and others, ICLR 2020; arXiv 1912.12191)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import log_softmax

from xgail_lib.errors import InputError
from xgail_lib.pacman.policies import Decision
from xgail_lib.pacman.saliency import Saliency
from xgail_lib.pacman.scene import GameObject


def sarfa(
    agent: Any, ram: Any, objects: Iterable[GameObject] | None = None, temperature: float = 1.0
) -> Saliency:
    """For each object, 2KΔp / (K + Δp), from 0 to 1. `agent` and `ram` are as in `describe`.

    With P = softmax(Q / temperature), Δp is what the chosen action's P loses without the object, if anything.
    K = 1 / (1 + KL) is 1 if the other actions keep their shares among themselves. The published temperature
    is 1, so unlike `describe` the result depends on the units of Q.
    """
    if not 0 < temperature < np.inf:
        raise InputError(f"The temperature must be a positive number, not {temperature}.")
    decision = Decision(agent, ram)
    objects = tuple(decision.scene.others if objects is None else objects)
    scores = decision.scores([[], *([item] for item in objects)]) / temperature
    action = int(scores[0].argmax())
    chosen = np.exp(log_softmax(scores, axis=1)[:, action])
    drop = (chosen[0] - chosen[1:]).clip(min=0)
    others = np.isfinite(scores).all(axis=0) & (np.arange(scores.shape[1]) != action)
    rest = log_softmax(scores[:, others], axis=1) if others.any() else scores[:, others]
    similarity = 1 / (1 + (np.exp(rest[1:]) * (rest[1:] - rest[0])).sum(axis=1))
    return Saliency(objects, 2 * similarity * drop / (similarity + drop), action)
