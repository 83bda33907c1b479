"""Checks of an importance map, for any model and from any explainer."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.explain.models import Model, as_array, changeable, evaluating, fill_values


class Curves(NamedTuple):
    """The target's output as the best-ranked `share` of entries is removed, or alone is present."""

    share: np.ndarray
    deletion: np.ndarray
    insertion: np.ndarray

    @property
    def areas(self) -> tuple[float, float]:
        """Under each curve. A faithful ranking has a small first area and a large second one."""
        return float(np.trapezoid(self.deletion, self.share)), float(np.trapezoid(self.insertion, self.share))


def deletion_insertion(
    model: Model,
    observation: Any,
    ranking: Any,
    target: int,
    *,
    channels: Sequence[int] | None = None,
    valid: Any = None,
    baseline: Any = 0.0,
    steps: int = 20,
    seed: int = 0,
) -> Curves:
    """Remove, or put back, entries in falling order of `ranking` (C, H, W), the same area for any ranking.

    Removed entries take `baseline`, as in `spatial_rise`. Ties are broken at random by `seed`.
    """
    with evaluating(model, observation) as net, torch.no_grad():
        seen = net.tensor(observation, "observation", (3,))
        scores, free = as_array(ranking), changeable(seen.shape, channels, valid)
        if scores.shape != seen.shape or not np.isfinite(scores[free]).all():
            raise InputError(
                f"The ranking must be finite and shaped like the observation, {tuple(seen.shape)}."
            )
        rank = np.full(free.shape, np.inf)
        rank[free] = np.argsort(np.lexsort((np.random.default_rng(seed).random(free.sum()), -scores[free])))
        share = np.linspace(0, 1, steps + 1)
        top = torch.as_tensor(rank < np.rint(share * free.sum())[:, None, None, None], device=net.device)
        fill = fill_values(seen, baseline, free)
        deletion, insertion = (net(x).cpu().numpy() for x in (fill.where(top, seen), seen.where(top, fill)))
    if not 0 <= target < deletion.shape[1]:
        raise InputError(f"target must be from 0 to {deletion.shape[1] - 1}, not {target}.")
    return Curves(share, deletion[:, target], insertion[:, target])


def model_free_rankings(observation: Any, seed: int = 0) -> dict[str, np.ndarray]:
    """Rankings that never consult the model. An explanation that cannot beat them has found nothing."""
    values = as_array(observation)
    row, column = np.indices(values.shape[-2:]) - (np.array(values.shape[-2:])[:, None, None] - 1) / 2
    return {
        "random": np.random.default_rng(seed).random(values.shape),
        "centre": np.broadcast_to(-np.hypot(row, column), values.shape),
        "magnitude": np.abs(values),
    }


def randomised(model: torch.nn.Module, seed: int = 0) -> torch.nn.Module:
    """A copy with each layer's weights shuffled. An explanation that survives this is not about the model."""
    if not isinstance(model, torch.nn.Module):
        raise InputError(
            "Only a torch module has weights to shuffle. Randomise the module, and then wrap it."
        )
    shuffled, generator = copy.deepcopy(model), torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weights in shuffled.parameters():
            order = torch.randperm(weights.numel(), generator=generator)
            weights.copy_(weights.flatten()[order].view_as(weights))
    return shuffled


def agreement(first: Any, second: Any, where: Any = True) -> float:
    """Spearman's rank correlation of two maps over the entries in `where`; 0 if either is flat."""
    from scipy.stats import spearmanr  # takes a second to import

    chosen = np.broadcast_to(where, np.shape(first))
    one, other = as_array(first)[chosen], as_array(second)[chosen]
    is_flat = (one == one[0]).all() or (other == other[0]).all()
    return 0.0 if is_flat else float(spearmanr(one, other).statistic)


def auroc(scores: Any, truth: Any) -> float:
    """The chance that a random true entry outscores a random false one, with ties counting half."""
    scores, truth = as_array(scores), as_array(truth).astype(bool)
    if truth.all() or not truth.any():
        raise InputError("AUROC needs both true and false entries.")
    false = np.sort(scores[~truth])
    below = sum(np.searchsorted(false, scores[truth], side).mean() for side in ("left", "right"))
    return float(below / (2 * len(false)))
