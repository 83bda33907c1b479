"""SpatialRISE (section 5.2): which parts of one observation does an output depend on?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.explain.hotspots import segment
from xgail_lib.explain.masks import ClusterMasks, SmoothMasks
from xgail_lib.explain.models import Model, ReadyModel, changeable, evaluating, fill_values, finite

SAMPLERS = ("rise", "pixel", "solid", "spatial", "mixed")
PILOT_MASKS = 64


@dataclass(frozen=True)
class Importance:
    """Eq. 10 for every output. An entry that changes nothing, or is never masked, scores `mean_output`."""

    importance: np.ndarray  # (outputs, C, H, W)
    stderr: np.ndarray  # (outputs, C, H, W), from the finite number of masks
    mean_output: np.ndarray  # (outputs,) over all masks
    clusters: np.ndarray  # (C, H, W) entries covered together, or -1 where never masked

    @property
    def signed(self) -> np.ndarray:
        """Positive where keeping an entry raises the output, and negative where keeping it lowers it."""
        return self.importance - self.mean_output[:, None, None, None]


def spatial_rise(
    model: Model,
    observation: Any,
    *,
    channels: Sequence[int] | None = None,
    n_masks: int = 3000,
    seed: int = 0,
    sampler: Literal["spatial", "solid", "pixel", "rise", "mixed"] = "spatial",
    threshold: Any = 0.8,
    max_size: int | None = None,
    alpha: float = 0.3,
    cover: float = 0.3,
    baseline: Any = 0.0,
    valid: Any = None,
    estimator: Literal["controlled", "eq11"] = "controlled",
    batch_size: int | None = None,
) -> Importance:
    """Estimate eq. 10, E[f(masked observation) m] / E[m], for an observation (C, H, W).

    Only `channels` (None for all) and `valid` cells (H, W) are masked, each channel independently.
    `sampler` picks SpatialRISE, SolidRISE, PixelRISE or RISE; "mixed" averages the first and the last, with
    half of the masks each, and so also finds causes that cut across clusters. `threshold` (one, or one for
    each masked channel) and `max_size` go to `segment`; `alpha` and `cover` are eq. 9's. A covered entry
    takes `baseline`: a number, an array, or "mean" for its channel's mean. Estimator "eq11" is the paper's;
    "controlled" has the same expectation and less noise, for about a tenth more calls of the model.
    """
    if sampler not in SAMPLERS or estimator not in ("controlled", "eq11"):
        raise InputError(f"sampler must be one of {SAMPLERS}, and estimator 'controlled' or 'eq11'.")
    if n_masks < 2 or not 0 < cover < 1 or not 0 <= alpha <= 1 or (batch_size is not None and batch_size < 1):
        raise InputError("Need n_masks >= 2, 0 < cover < 1, 0 <= alpha <= 1 and batch_size >= 1.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")

    with evaluating(model, observation) as net, torch.no_grad():
        seen = net.tensor(observation, "observation", (3,))
        masked = changeable(seen.shape, channels, valid)
        labels = np.broadcast_to(np.arange(masked[0].size).reshape(masked[0].shape), masked.shape).copy()
        if sampler in ("spatial", "solid", "mixed"):
            chosen = list(range(len(seen)) if channels is None else channels)
            labels[chosen] = segment(seen[chosen], threshold, valid=valid, max_size=max_size)
        clusters = _largest_first(labels, masked)

        families: list[ClusterMasks | SmoothMasks] = []
        if sampler != "rise":
            numbers = torch.as_tensor(np.where(masked, clusters, clusters.max() + 1), device=seen.device)
            families.append(ClusterMasks(numbers, cover, 0 if sampler in ("solid", "pixel") else alpha, seed))
        if sampler in ("rise", "mixed"):
            families.append(SmoothMasks(seen, cover, seed))
        run = _MaskedModel(net, seen, fill_values(seen, baseline, masked), batch_size)
        each, found = max(2, n_masks // len(families)), []
        for masks in families:
            guess = _NO_GUESS if estimator == "eq11" else _fit_guess(run, masks, each // 10 - PILOT_MASKS)
            found.append([part.cpu().numpy() for part in estimate(run, masks, each, guess)])

    means, errors = np.swapaxes(found, 0, 1)
    estimates = means.mean(0), np.sqrt((errors**2).sum(0)) / len(families)
    importance, stderr = (
        np.where(masked.ravel(), part[:, :-1], part[:, -1:]).reshape(-1, *masked.shape) for part in estimates
    )
    return Importance(importance, stderr, estimates[0][:, -1], clusters)


class _MaskedModel:
    """The model as a function of the mask."""

    def __init__(self, net: ReadyModel, seen: Tensor, fill: Tensor, batch_size: int | None) -> None:
        self._net, self._fill, self._difference = net, fill, seen - fill
        self.device = seen.device
        # No gradients are kept, so batches can be larger, which spreads the cost of drawing each one.
        self._batch_size = batch_size or net.batch_size(seen.numel() // 3)

    def __call__(self, masks: Tensor) -> Tensor:
        masked = torch.addcmul(self._fill, masks.view(-1, *self._fill.shape), self._difference)
        return self._net.unchecked(masked)

    def batches(self, count: int) -> Iterator[range]:
        return (range(count)[start : start + self._batch_size] for start in range(0, count, self._batch_size))


@dataclass(frozen=True)
class _Guess:
    """A linear stand-in for the model, whose own eq. 10 is known exactly."""

    outputs: Callable[[Tensor], Tensor | float]  # from trends to (N, outputs)
    importance: Tensor | float  # as `estimate` returns it


_NO_GUESS = _Guess(lambda trend: 0.0, 0.0)


def estimate(
    run: _MaskedModel, masks: ClusterMasks | SmoothMasks, n_masks: int, guess: _Guess
) -> tuple[Tensor, Tensor]:
    """Eq. 11, applied only to what a guess gets wrong. Keeps running sums, so memory does not grow.

    Returns estimates and standard errors (outputs, entries + 1); the last column is the mean output.
    """
    weighted = weighted_squares = plain = plain_squares = torch.zeros((), device=run.device)
    for batch in run.batches(n_masks):
        m, trend = masks.draw(len(batch))  # m is (masks, entries)
        residual = (run(m) - guess.outputs(trend)).T  # (outputs, masks)
        weighted = torch.addmm(weighted, residual, m)
        weighted_squares = torch.addmm(weighted_squares, residual.square(), m.square_())
        plain = plain + residual.sum(1)
        plain_squares = plain_squares + residual.square().sum(1)

    # The mean output is the importance of an entry whose mask never varies.
    sums = torch.column_stack([finite(weighted), plain * masks.mean])
    squares = torch.column_stack([weighted_squares, plain_squares * masks.mean**2])
    sums, squares = sums.cpu().double(), squares.cpu().double()  # not every GPU has float64
    variance = (squares - sums**2 / n_masks).clamp(min=0) / (n_masks - 1)
    importance = torch.as_tensor(guess.importance).cpu() + sums / n_masks / masks.mean
    return importance, (variance / n_masks).sqrt() / masks.mean


def _fit_guess(run: _MaskedModel, masks: ClusterMasks | SmoothMasks, probes: int) -> _Guess:
    """Find the slope of each of the largest clusters by covering it alone; fit level and scale on a pilot."""
    pilot = [(run(m), trend) for m, trend in (masks.draw(len(batch)) for batch in run.batches(PILOT_MASKS))]
    outputs, trends = (torch.cat(part) for part in zip(*pilot, strict=True))
    if isinstance(masks, SmoothMasks):
        level = outputs.mean(0)
        return _Guess(lambda trend: level, level[:, None])

    keep, probes = 1 - masks.cover, min(max(probes - 1, 1), masks.count)
    covered = []
    for batch in run.batches(probes + 1):
        cluster = torch.arange(batch.start - 1, batch.stop - 1, device=trends.device)  # -1 covers none
        covered.append(run(torch.where(masks.clusters == cluster[:, None], masks.alpha / 2, masks.mean)))
    whole, each = torch.cat(covered).split([1, probes])
    slopes = torch.nn.functional.pad((whole - each) / keep, (0, 0, 0, masks.count - probes))

    guessed = (trends - keep) @ slopes
    centred = guessed - guessed.mean(0)
    scale = ((centred * outputs).sum(0) / (centred**2).sum(0).clamp(min=1e-30)).clamp(0, 2)
    level, slopes = (outputs - scale * guessed).mean(0), scale * slopes
    lift = (1 - masks.alpha) * keep * masks.cover / masks.mean  # Cov(trend, m) / E[m]
    importance = level[:, None] + torch.nn.functional.pad(lift * slopes[masks.clusters].T, (0, 1))
    return _Guess(lambda trend: level + (trend - keep) @ slopes, importance)


def _largest_first(labels: np.ndarray, masked: np.ndarray) -> np.ndarray:
    """Number the clusters of all channels 0, 1, ... by falling size, with -1 for what is not masked."""
    distinct = labels + labels[0].size * np.arange(len(labels))[:, None, None]
    _, inverse, sizes = np.unique(distinct[masked], return_inverse=True, return_counts=True)
    clusters = np.full(labels.shape, -1)
    clusters[masked] = np.argsort(np.argsort(-sizes, kind="stable"))[inverse]
    return clusters
