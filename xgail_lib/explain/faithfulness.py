"""Checks of an importance map, for any model and from any explainer."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.explain.labels import aligned
from xgail_lib.explain.models import Model, as_array, valid_cells
from xgail_lib.explain.question import asking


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
    target: Any = None,
    *,
    channels: Sequence[int | str] | None = None,
    valid: Any = None,
    baseline: Any = "mean",
    steps: int = 20,
    seed: int = 0,
    batch_size: int | None = None,
) -> Curves:
    """Remove, or put back, entries in falling order of `ranking` (C, H, W), the same area for any ranking.

    Removed entries take `baseline`. That, `target`, `channels` and `valid` are as in `spatial_rise`; only a
    model with one output needs no target. Ties are broken at random by `seed`.
    """
    if steps < 1:
        raise InputError(f"steps must be 1 or more, not {steps}.")
    with asking(model, observation, target, channels, valid, baseline, batch_size) as question:
        if len(question.output) > 1:
            raise InputError(f"The model has {len(question.output)} outputs. Choose one with `target`.")
        scores, free = as_array(aligned(ranking, observation)).astype(float), question.free
        if scores.shape != free.shape or not np.isfinite(scores[free]).all():
            raise InputError(f"The ranking must be finite and shaped like the observation, {free.shape}.")
        rank = np.full(free.shape, np.inf)
        rank[free] = np.argsort(np.lexsort((np.random.default_rng(seed).random(free.sum()), -scores[free])))
        share = np.linspace(0, 1, steps + 1)
        counts = np.rint(share * free.sum())[:, None, None, None]
        deletion = question.showing(len(share), lambda batch: rank >= counts[batch])
        insertion = question.showing(len(share), lambda batch: rank < counts[batch])
    return Curves(share, deletion[:, 0], insertion[:, 0])


def model_free_rankings(observation: Any, seed: int = 0) -> dict[str, np.ndarray]:
    """Rankings that never consult the model. An explanation that cannot beat them has found nothing."""
    values = as_array(observation).astype(float)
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
    """Spearman's rank correlation of two maps over the entries in `where` that both have; 0 if flat."""
    from scipy.stats import spearmanr  # takes a second to import

    one, other = _present(first, second, where)
    is_flat = (one == one[:1]).all() or (other == other[:1]).all()
    return 0.0 if is_flat else float(spearmanr(one, other).statistic)


def auroc(scores: Any, truth: Any) -> float:
    """The chance that a random true entry outscores a random false one, with ties counting half."""
    scores, truth = _present(scores, truth)
    truth = truth.astype(bool)
    if truth.all() or not truth.any():
        raise InputError("AUROC needs both true and false entries.")
    false = np.sort(scores[~truth])
    below = sum(np.searchsorted(false, scores[truth], side).mean() for side in ("left", "right"))
    return float(below / (2 * len(false)))


def _present(first: Any, second: Any, where: Any = True) -> tuple[np.ndarray, np.ndarray]:
    """The entries in `where` that neither map is missing, as floats."""
    one, other = (as_array(aligned(values, first)).astype(float) for values in (first, second))
    if one.shape != other.shape:
        raise InputError(f"The two maps must have one shape, not {one.shape} and {other.shape}.")
    chosen = valid_cells(one.shape, aligned(where, first)) & ~np.isnan(one) & ~np.isnan(other)
    return one[chosen], other[chosen]
