"""What every method that covers cells starts from: a model, an observation, and what may be covered."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.explain.labels import aligned, channel_numbers, on_the_grid_of
from xgail_lib.explain.models import (
    Model,
    ReadyModel,
    as_array,
    changeable,
    channel_means,
    evaluating,
    fill_values,
    finite,
)
from xgail_lib.explain.outputs import select

# If covering everything moves the output by less than this share of it, rounding hides one cell's part.
FAINT = 1e-3


@dataclass
class Question:
    """The model's chosen outputs, as a function of which entries of one observation are covered."""

    net: ReadyModel
    target: Any
    seen: Tensor  # (C, H, W)
    fill: Tensor  # (C, H, W) the observation with everything covered that may be
    free: np.ndarray  # (C, H, W) what may be
    batch_size: int
    calls: int = 0  # observations put to the model so far
    output: Tensor = field(init=False)  # (outputs,) for `seen`
    covered_output: Tensor = field(init=False)  # (outputs,) for `fill`

    def ask(self, observations: Tensor) -> Tensor:
        """(N, outputs), unchecked, in the model's own precision."""
        self.calls += len(observations)
        return select(self.net.answer(observations), self.target)

    def showing(self, count: int, shown: Callable[[slice], np.ndarray]) -> np.ndarray:
        """(count, outputs) when only some entries are left uncovered. `shown` marks those, batch by batch."""
        outputs = []
        for start in range(0, count, self.batch_size):
            marks = torch.as_tensor(shown(slice(start, start + self.batch_size)), device=self.seen.device)
            batch = torch.where(marks.view(-1, *self.seen.shape), self.seen, self.fill)
            outputs.append(self.ask(batch).cpu().clone())
        return finite(torch.cat(outputs)).double().numpy()

    def tried(self) -> "Question":
        """Find the output with nothing covered and with everything covered."""
        self.output, self.covered_output = self.ask_apart(self.seen, self.fill)
        finite(self.output)
        return self

    def ask_apart(self, *observations: Tensor) -> Tensor:
        """Like `ask`, but on copies, so that the model can neither edit them nor reuse its answer."""
        return torch.cat(
            [self.ask(part).clone() for part in torch.stack(observations).split(self.batch_size)]
        )

    def check_steady(self) -> None:
        """Ask about the observation again, in other company: the answer must not change."""
        again, size = self.ask_apart(self.seen, self.seen)[0], float(self.output.abs().max())
        if not (again - self.output).abs().max() <= 0.01 * self.reach + self.rounding:
            raise InputError(
                "The model gave two answers for one observation, so a map of it would show noise. If it is "
                "random, call `.eval()` on its nets (before any tracing) or fix its seed. If it compares the "
                "observations in a batch, pass batch_size=1."
            )
        if again.dtype != torch.float64 and size > 1 / FAINT and self.reach < self.rounding:
            warnings.warn(
                f"The output is about {size:.3g}, and rounding to single precision hides how it changes. "
                "Leave its offset out, or add it in double precision.",
                stacklevel=5,
            )

    @property
    def reach(self) -> float:
        """How far covering everything moves the outputs."""
        return float((self.output - self.covered_output).nan_to_num(0, 0, 0).abs().max())

    @property
    def rounding(self) -> float:
        """A move of the outputs that rounding alone could make."""
        return 64 * torch.finfo(self.output.dtype).eps * float(self.output.abs().max())


@contextmanager
def asking(
    model: Model,
    observation: Any,
    target: Any,
    channels: Sequence[int | str] | None,
    valid: Any,
    baseline: Any,
    batch_size: int | None = None,
) -> Iterator[Question]:
    """Check the arguments that all these methods share, and that the model can be explained by covering."""
    if batch_size is not None and batch_size < 1:
        raise InputError("Need batch_size >= 1.")
    with evaluating(model, observation) as net, torch.no_grad():

        def pose(net: ReadyModel) -> Question:
            seen = net.tensor(observation, "observation", (3,))
            free = changeable(seen.shape, channel_numbers(channels, observation), aligned(valid, observation))
            free = free & ~np.isnan(as_array(seen))
            fill = fill_values(seen, aligned(baseline, observation), free)
            # No gradients are kept, so batches can be larger, which spreads the cost of making each one.
            size = batch_size or net.batch_size(seen.numel() // 3)
            return _tried_with_gaps(
                Question(net, on_the_grid_of(target, observation), seen, fill, free, size)
            )

        question = pose(net)
        if question.reach < FAINT * question.output.abs().max() and net.dtype == torch.float32:
            with suppress(Exception):  # it may wrap a net that takes single precision only
                question = pose(_in_double_precision(net))
        question.check_steady()
        yield question


def without_gaps(maps: Tensor) -> Tensor:
    """Maps (..., C, H, W) with each NaN replaced by its channel's mean."""
    values = as_array(maps)
    return torch.where(maps.isnan(), torch.as_tensor(channel_means(values, ~np.isnan(values))).to(maps), maps)


def _tried_with_gaps(question: Question) -> Question:
    """A model that deals with NaN gets it, as it would in use. Any other gets the channel's mean there."""
    if not question.seen.isnan().any():
        return question.tried()
    with suppress(Exception):
        return question.tried()
    question.seen = without_gaps(question.seen)
    question.fill = torch.where(question.fill.isnan(), question.seen, question.fill)
    return question.tried()


def _in_double_precision(net: ReadyModel) -> ReadyModel:
    model = copy.deepcopy(net.model).double() if isinstance(net.model, torch.nn.Module) else net.model
    return replace(net, model=model, dtype=torch.float64)
