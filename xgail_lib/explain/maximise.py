"""SpatialAM (section 5.1): what would the surroundings look like if an action were at its most likely?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import cos, pi
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.explain.models import Model, ReadyModel, as_array, changeable, evaluating, finite

ADAM_BETA, ADAM_EPSILON = 0.9, 1e-12  # one beta serves both running means
EASING_POWER = 4  # the weight stays small for most of the time that it takes to ease in


@dataclass(frozen=True)
class Maximum:
    """The best observation found. A batch of problems adds a first axis to every field."""

    observation: np.ndarray  # (C, H, W)
    output: Any  # the target's probability or score there
    realness: Any  # eq. 6: 0 at the mean observation, and negative elsewhere
    history: np.ndarray  # (steps + 1,) the objective at each step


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
    target: Any,
    *,
    channels: Sequence[int] | None = None,
    weight: Any = 98.0,
    regulariser: Literal["realness", "l1", "l2", "none"] = "realness",
    valid: Any = None,
    start: Any = None,
    steps: int = 200,
    rate: float = 0.05,
    ease_in: float = 0.25,
) -> Maximum:
    """Solve eq. 7, max of model(x)[target] + weight * realness(x), for x within [0, 1].

    Only `channels` (None for all) and `valid` cells move; the rest keep the values of `mean`, and
    realness averages over those channels. `start` is the first guess, by default `mean`.
    The weight grows to its full size over the first `ease_in` of the steps: an unlikely target has so flat
    a slope that the full weight would pin the search to the mean.
    Many problems are solved at once if `mean` is (B, C, H, W) or `target` or `weight` is (B,).
    """
    if regulariser not in REGULARISERS:
        raise InputError(f"regulariser must be one of {tuple(REGULARISERS)}, not {regulariser!r}.")
    with evaluating(model, mean) as net, torch.inference_mode(False), torch.enable_grad():
        means = net.tensor(mean, "mean observation", (3, 4))
        targets, weights = as_array(target), as_array(weight).astype(np.float32)
        batch = _batch_shape(means, targets, weights, net)
        if not ((weights >= 0) & np.isfinite(weights)).all() or not (
            steps >= 1 and rate > 0 and 0 <= ease_in < 1
        ):
            raise InputError("Need a finite weight >= 0, steps >= 1, rate > 0 and 0 <= ease_in < 1.")
        means = means.expand(*batch, -1, -1, -1)
        free = torch.tensor(changeable(means.shape, channels, valid), device=net.device)
        if ((means < 0) | (means > 1))[free].any():
            raise InputError("SpatialAM searches within [0, 1]: scale the mean observation into that range.")
        first = (
            means if start is None else torch.tensor(as_array(start)).to(means).clamp(0, 1).where(free, means)
        )

        columns = [part.reshape(-1, *means.shape[-3:]) for part in (first, means, free)]
        columns += [
            torch.tensor(np.broadcast_to(part, batch).ravel(), device=net.device)
            for part in (targets, weights)
        ]
        chosen = slice(None) if channels is None else sorted(set(channels))
        solved = [
            _solve(net, *chunk, chosen, REGULARISERS[regulariser], steps, rate, ease_in)  # type: ignore[call-arg]
            for chunk in zip(
                *(part.split(net.batch_size(columns[0][0].numel())) for part in columns), strict=True
            )
        ]
    fields = (torch.cat(part).cpu().numpy() for part in zip(*solved, strict=True))
    return Maximum(
        *(field if batch else field[0].item() if field.ndim == 1 else field[0] for field in fields)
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
    net: ReadyModel,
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
    def output(x: Tensor) -> Tensor:
        return net.unchecked(x).gather(1, target.long()[:, None])[:, 0]

    def terms(x: Tensor) -> tuple[Tensor, Tensor]:
        return output(x), weight * regularise(x[:, channels], usual)

    usual = mean[:, channels]
    try:
        trial = first.clone().requires_grad_()
        torch.autograd.grad(output(trial).sum(), trial)
    except RuntimeError as error:
        raise InputError(f"SpatialAM needs a model that torch can differentiate ({error})") from error
    best, history = ascend(terms, first, free, steps, rate, ease_in)
    return best, output(best).detach(), realness(best[:, channels], usual), finite(history)


def _batch_shape(means: Tensor, targets: np.ndarray, weights: np.ndarray, net: ReadyModel) -> tuple[int, ...]:
    """() for one problem, or (B,)."""
    with torch.no_grad():
        outputs = net(means.reshape(-1, *means.shape[-3:])[:1]).shape[1]
    if targets.dtype.kind not in "iu" or not targets.size or not ((targets >= 0) & (targets < outputs)).all():
        raise InputError(f"target must be a whole number from 0 to {outputs - 1}, not {targets}.")
    shapes = {means.shape[:-3], targets.shape, weights.shape} - {()}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        raise InputError("mean, target and weight must each give one problem, or the same number of them.")
    return tuple(shapes.pop()) if shapes else ()
