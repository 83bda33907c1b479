"""Estimating eq. 10 from random masks: as the paper does (eq. 11), and with less noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from xgail_lib.explain.masks import ClusterMasks, SmoothMasks
from xgail_lib.explain.models import finite
from xgail_lib.explain.question import Question

PILOT_MASKS = 64
BLOCKS, LARGEST_BLOCK = 12, 250
AT_ONCE = 2**22  # outputs times entries

# A few outputs at a time, with their estimates and standard errors (outputs, entries + 1). The last column is
# the mean output.
Estimates = Iterator[tuple[slice, np.ndarray, np.ndarray]]


class MaskedModel:
    """The model as a function of the mask. If `centred`, less its unmasked output, which may be huge."""

    def __init__(self, question: Question, centred: bool) -> None:
        self._question, self._difference = question, question.seen - question.fill
        self.device, self.offset = question.seen.device, question.output * centred
        self.entries = question.seen.numel()

    def __call__(self, masks: Tensor) -> Tensor:
        fill = self._question.fill
        masked = torch.addcmul(fill, masks.view(-1, *fill.shape), self._difference)
        return (self._question.ask(masked) - self.offset).float()

    def batches(self, count: int) -> Iterator[range]:
        size = self._question.batch_size
        return (range(count)[start : start + size] for start in range(0, count, size))


@dataclass(frozen=True)
class Guess:
    """A linear stand-in for the model, whose own eq. 10 is known exactly."""

    outputs: Callable[[Tensor], Tensor | float]  # from trends to (N, outputs)
    importance: Callable[[slice], Tensor | float]  # of some outputs, as `estimate` gives it


NO_GUESS = Guess(lambda trend: 0.0, lambda outputs: 0.0)


def estimate(run: MaskedModel, masks: ClusterMasks | SmoothMasks, n_masks: int, guess: Guess) -> Estimates:
    """Eq. 11, applied only to what a guess gets wrong. Keeps running sums, so memory does not grow."""
    weighted, weighted_squares = torch.zeros(2, len(run.offset), run.entries, device=run.device)
    plain, plain_squares = torch.zeros(2, len(run.offset), device=run.device)
    for batch in run.batches(n_masks):
        m, trend = masks.draw(len(batch))  # m is (masks, entries)
        residual = (run(m) - guess.outputs(trend)).T  # (outputs, masks)
        weighted.addmm_(residual, m)
        weighted_squares.addmm_(residual.square(), m.square_())
        plain += residual.sum(1)
        plain_squares += residual.square().sum(1)
    return _summarised((weighted, weighted_squares), (plain, plain_squares), n_masks, masks.mean, guess)


def estimate_in_blocks(run: MaskedModel, masks: ClusterMasks, n_masks: int, guess: Guess) -> Estimates:
    """As `estimate`, from blocks of masks whose luck cancels. Only whole blocks are independent samples."""
    size = 2 * min(max(n_masks // (2 * BLOCKS), 1), LARGEST_BLOCK // 2)
    blocks = max(BLOCKS, n_masks // size)
    weighted, weighted_squares = torch.zeros(2, len(run.offset), run.entries, device=run.device)
    plain, plain_squares = torch.zeros(2, len(run.offset), device=run.device)
    for m, trend in islice(masks.balanced_blocks(size), blocks):
        outputs = torch.cat([run(m[batch.start : batch.stop]) for batch in run.batches(size)])
        residual = (outputs - guess.outputs(trend)).T / size
        sample = residual @ m
        weighted += sample
        weighted_squares += sample.square_()
        plain += residual.sum(1)
        plain_squares += residual.sum(1).square()
    found = _summarised((weighted, weighted_squares), (plain, plain_squares), blocks, masks.mean, guess)
    widening = stdtrit(blocks - 1, 0.975) / 1.96  # so that 1.96 errors cover 95%, although the blocks are few
    return ((outputs, means, widening * errors) for outputs, means, errors in found)


def _summarised(
    weighted: tuple[Tensor, Tensor],
    plain: tuple[Tensor, Tensor],
    samples: int,
    mean_mask: float,
    guess: Guess,
) -> Estimates:
    """From sums and sums of squares to means and standard errors."""
    count, entries = weighted[0].shape
    at_once = max(1, AT_ONCE // entries)
    for outputs in (slice(first, first + at_once) for first in range(0, count, at_once)):
        # The mean output is the importance of an entry whose mask never varies.
        sums = torch.column_stack([finite(weighted[0][outputs]), plain[0][outputs] * mean_mask])
        squares = torch.column_stack([weighted[1][outputs], plain[1][outputs] * mean_mask**2])
        sums, squares = sums.cpu().double(), squares.cpu().double()  # not every GPU has float64
        variance = (squares - sums**2 / samples).clamp(min=0) / (samples - 1)
        importance = torch.as_tensor(guess.importance(outputs)).cpu() + sums / samples / mean_mask
        yield outputs, importance.numpy(), ((variance / samples).sqrt() / mean_mask).numpy()


def fit_guess(run: MaskedModel, masks: ClusterMasks | SmoothMasks, probes: int) -> Guess:
    """Find the slope of each of the largest clusters by covering it alone; fit level and scale on a pilot."""
    pilot = [(run(m), trend) for m, trend in (masks.draw(len(batch)) for batch in run.batches(PILOT_MASKS))]
    outputs, trends = (torch.cat(part) for part in zip(*pilot, strict=True))
    if isinstance(masks, SmoothMasks):
        level = outputs.mean(0)
        return Guess(lambda trend: level, lambda some: level[some, None])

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

    def importance(some: slice) -> Tensor:
        return level[some, None] + torch.nn.functional.pad(lift * slopes[:, some][masks.clusters].T, (0, 1))

    return Guess(lambda trend: level + (trend - keep) @ slopes, importance)
