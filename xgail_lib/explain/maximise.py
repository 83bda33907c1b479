"""SpatialAM (section 5.1): what would the surroundings look like if an action were at its most likely?"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import cos, pi
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.explain.labels import aligned, channel_numbers, labelled
from xgail_lib.explain.models import Model, ReadyModel, as_array, changeable, evaluating, finite
from xgail_lib.explain.question import Question, without_gaps

ADAM_BETA, ADAM_EPSILON = 0.9, 1e-12  # one beta serves both running means
EASING_POWER = 4  # the weight stays small for most of the time that it takes to ease in


@dataclass(frozen=True)
class Maximum:
    """The best observation found. A batch of problems adds a first axis to the first four fields."""

    observation: Any  # (C, H, W)
    output: Any  # the target's probability or score there
    realness: Any  # eq. 6: 0 at the mean observation, and negative elsewhere
    history: np.ndarray  # (steps + 1,) the objective at each step
    mean: Any = None  # the mean observation, as it was given
    bounds: Any = None  # each channel's lowest value in the search, and its highest


def realness(x: Tensor, mean: Tensor) -> Tensor:
    """Eq. 6: minus the mean squared distance from the mean observation."""
    return -(x - mean).square().mean((-3, -2, -1))


# What eq. 7, 12, 13 and 14 add to the output, before weighting.
REGULARISERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "realness": realness,
    "l1": lambda x, mean: -x.flatten(1).sum(1),  # x is never negative
    "l2": lambda x, mean: -x.flatten(1).norm(dim=1),
    "none": lambda x, mean: x.new_zeros(len(x)),
}


def spatial_am(
    model: Model,
    mean: Any,
    target: Any = None,
    *,
    channels: Sequence[int | str] | None = None,
    weight: Any = 98.0,
    regulariser: Literal["realness", "l1", "l2", "none"] = "realness",
    valid: Any = None,
    bounds: tuple[Any, Any] | None = None,
    start: Any = None,
    steps: int = 200,
    rate: float = 0.05,
    ease_in: float = 0.25,
) -> Maximum:
    """Solve eq. 7, max of model(x)[target] + weight * realness(x), for x within `bounds`.

    `bounds` are the lowest and highest values, each a number or one for each channel. They default to [0, 1]
    if `mean` lies within that, and otherwise to each channel's own range, made twice as wide. Realness and
    `rate` are in units of the width of the bounds, so the answer does not depend on a channel's unit.
    Only `channels` (None for all) and `valid` cells move; the rest keep the values of `mean`, and
    realness averages over those channels. `start` is the first guess, by default `mean`.
    The weight grows to its full size over the first `ease_in` of the steps: an unlikely target has so flat
    a slope that the full weight would pin the search to the mean.
    `target` is as in `spatial_rise`. Many problems are solved at once if `mean` is (B, C, H, W), or if
    `weight` or the numbers in `target` are (B,).
    """
    if regulariser not in REGULARISERS:
        raise InputError(f"regulariser must be one of {tuple(REGULARISERS)}, not {regulariser!r}.")
    weights = as_array(weight).astype(np.float32)
    if not ((weights >= 0) & np.isfinite(weights)).all() or not (
        steps >= 1 and rate > 0 and 0 <= ease_in < 1
    ):
        raise InputError("Need a finite weight >= 0, steps >= 1, rate > 0 and 0 <= ease_in < 1.")
    with evaluating(model, mean) as net, torch.inference_mode(False), torch.enable_grad():
        given = net.tensor(mean, "mean observation", (3, 4))
        means = given if _takes_gaps(net, given) else without_gaps(given)
        outputs, targets = _outputs(net, means.reshape(-1, *means.shape[-3:])[0], target)
        shapes = {means.shape[:-3], targets.shape, weights.shape} - {()}
        if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
            raise InputError(
                "mean, target and weight must each give one problem, or the same number of them."
            )
        batch = tuple(shapes.pop()) if shapes else ()
        means, numbers = means.expand(*batch, -1, -1, -1), channel_numbers(channels, mean)
        free = torch.tensor(changeable(means.shape, numbers, aligned(valid, mean)), device=net.device)
        free &= ~given.isnan()
        low, width = _bounds(means, free, bounds)

        usual = first = (means - low) / width  # the search is within [0, 1]
        if start is not None:
            guess = torch.tensor(as_array(aligned(start, mean))).to(means)
            first = ((guess - low) / width).clamp(0, 1).where(free, usual)
        columns = [part.reshape(-1, *means.shape[-3:]) for part in (first, usual, free)]
        columns += [
            torch.tensor(np.broadcast_to(part, batch).ravel(), device=net.device)
            for part in (targets, weights)
        ]
        chosen = slice(None) if numbers is None else sorted(set(numbers))
        search = (chosen, REGULARISERS[regulariser], steps, rate, ease_in)
        solved = [
            _solve(lambda x: outputs(torch.addcmul(low, x, width)), *chunk, *search)  # type: ignore[call-arg]
            for chunk in zip(
                *(part.split(net.batch_size(columns[0][0].numel())) for part in columns), strict=True
            )
        ]
    best, *others = (torch.cat(part) for part in zip(*solved, strict=True))
    best = torch.addcmul(low, best, width).view(means.shape).where(free, given)
    output, real, history = (as_array(part if batch else part[0]) for part in others)
    return Maximum(
        labelled(as_array(best), mean, "problem"),
        output if batch else output.item(),
        real if batch else real.item(),
        history,
        labelled(as_array(given), mean),
        (as_array(low).ravel(), as_array(low + width).ravel()),
    )


def ascend(
    terms: Callable[[Tensor], tuple[Tensor, Tensor]],
    x: Tensor,
    free: Tensor,
    steps: int,
    rate: float,
    ease_in: float,
) -> tuple[Tensor, Tensor]:
    """Adam, uphill, within [0, 1], slowing to a halt. Returns each problem's best x, and its history."""
    best, best_value, history = x, torch.full((len(x),), -torch.inf, device=x.device), []
    # Adam is written out, because importing torch.optim takes longer than solving a problem.
    mean_gradient, mean_square = torch.zeros_like(x), torch.zeros_like(x)
    for step in range(1, steps + 2):
        x = x.detach().requires_grad_()
        output, penalty = terms(x)
        penalty_share = min(1, (step - 1) / (ease_in * steps)) ** EASING_POWER if ease_in else 1
        (gradient,) = torch.autograd.grad((output + penalty_share * penalty).sum(), x)
        x, value = x.detach(), (output + penalty).detach()

        improved = value > best_value
        best = torch.where(improved.view(-1, 1, 1, 1), x, best)
        best_value = torch.maximum(value, best_value)
        history.append(value)

        gradient *= free
        mean_gradient.lerp_(gradient, 1 - ADAM_BETA)
        mean_square.lerp_(gradient.square(), 1 - ADAM_BETA)
        slowing = (1 + cos(pi * step / (steps + 1))) / 2
        bias = (1 - ADAM_BETA**step) ** 0.5  # both means start from 0
        moved = x.addcdiv(mean_gradient, mean_square.sqrt() + ADAM_EPSILON, value=rate * slowing / bias)
        x = torch.where(free, moved.clamp_(0, 1), x)
    return best, torch.stack(history, 1)


def _solve(
    outputs: Callable[[Tensor], Tensor],
    first: Tensor,
    mean: Tensor,
    free: Tensor,
    target: Tensor,
    weight: Tensor,
    channels: slice | list[int],
    regularise: Callable[[Tensor, Tensor], Tensor],
    steps: int,
    rate: float,
    ease_in: float,
) -> tuple[Tensor, ...]:
    has_gaps = bool(mean.isnan().any())

    def output(x: Tensor) -> Tensor:
        return outputs(x).gather(1, target.long()[:, None])[:, 0]

    def regularised(x: Tensor) -> Tensor:
        return x[:, channels].nan_to_num() if has_gaps else x[:, channels]

    def terms(x: Tensor) -> tuple[Tensor, Tensor]:
        return output(x), weight * regularise(regularised(x), usual)

    usual = regularised(mean)
    try:
        trial = first.clone().requires_grad_()
        torch.autograd.grad(output(trial).sum(), trial)
    except RuntimeError as error:
        raise InputError(f"SpatialAM needs a model that torch can differentiate ({error})") from error
    best, history = ascend(terms, first, free, steps, rate, ease_in)
    return best, output(best).detach(), realness(regularised(best), usual), finite(history)


def _takes_gaps(net: ReadyModel, means: Tensor) -> bool:
    """Whether missing cells can stay NaN: the model's outputs and slopes must be finite elsewhere."""
    if not means.isnan().any():
        return True
    trial = means.reshape(-1, *means.shape[-3:]).clone().requires_grad_()
    with suppress(Exception):
        (slopes,) = torch.autograd.grad(net(trial.clone()).sum(), trial)
        return bool((slopes.isfinite() | trial.isnan()).all())
    return False


def _outputs(net: ReadyModel, mean: Tensor, target: Any) -> tuple[Callable[[Tensor], Tensor], np.ndarray]:
    """The model as a function to (N, outputs), and which of those each problem is to raise."""
    with torch.no_grad():
        shape = net.answer(mean[None].clone()).shape[1:]
        # For a row of outputs, numbers are a batch of problems. Any other target picks one thing for them
        # all.
        is_numbers = (
            len(shape) < 2 and target is not None and np.asarray(as_array(target)).dtype.kind in "iuf"
        )
        picked = None if is_numbers else target
        question = Question(net, picked, mean, mean / 2, np.ones(mean.shape, bool), batch_size=1).tried()
        question.check_steady()
    count, targets = len(question.output), as_array(target if is_numbers else 0)
    if target is None and count > 1:
        raise InputError(f"The model has {count} outputs. Choose one with `target`.")
    if targets.dtype.kind not in "iu" or not targets.size or not ((targets >= 0) & (targets < count)).all():
        raise InputError(f"target must be a whole number from 0 to {count - 1}, not {targets}.")
    return question.ask, targets


def _bounds(means: Tensor, free: Tensor, bounds: tuple[Any, Any] | None) -> tuple[Tensor, Tensor]:
    """Each channel's lowest value, and the width of its range (C, 1, 1)."""
    count = means.shape[-3]
    values = np.ma.masked_array(as_array(means), ~as_array(free)).swapaxes(0, -3).reshape(count, -1)
    least, most = values.min(1).filled(0), values.max(1).filled(1)
    if bounds is None:
        margin = np.where(most > least, (most - least) / 2, 1)  # a flat channel gets one of its own units
        bounds = (0, 1) if least.min() >= 0 and most.max() <= 1 else (least - margin, most + margin)
    try:
        low, high = (np.broadcast_to(np.ravel(as_array(end)), count).astype(float) for end in bounds)
    except (TypeError, ValueError) as error:
        raise InputError(
            "bounds must be a pair, low and high: each a number, or one for each channel."
        ) from error
    is_outside = (values < low[:, None].astype(values.dtype)) | (values > high[:, None].astype(values.dtype))
    if not (np.isfinite(high - low) & (low < high)).all() or np.ma.filled(is_outside, False).any():
        raise InputError("The bounds must be finite, with low under high, and hold the mean observation.")
    return torch.tensor(low).to(means).view(-1, 1, 1), torch.tensor(high - low).to(means).view(-1, 1, 1)
