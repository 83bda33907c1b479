"""Calling any model safely: in evaluation mode, on its own device, with its answers checked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from xgail_lib.errors import InputError
from xgail_lib.explain.modes import switched_off
from xgail_lib.explain.outputs import as_outputs, select

# From (N, C, H, W) floats to probabilities or scores: (N,), (N, outputs), or a map for each observation.
Model = Callable[[Tensor], Any]


@dataclass
class ReadyModel:
    """A model that is ready to be questioned."""

    model: Model
    device: torch.device
    dtype: torch.dtype
    takes_numpy: bool | None = None  # the first call finds out

    def batch_size(self, entries: int) -> int:
        """How many observations of this size fit a processor's cache, or occupy a GPU."""
        return max(8, (300_000 if self.device.type == "cpu" else 10_000_000) // max(entries, 300))

    def __call__(self, observations: Tensor) -> Tensor:
        return finite(self.unchecked(observations))

    def unchecked(self, observations: Tensor) -> Tensor:
        """For loops that call `finite` once, at their end: each call makes the host wait for a GPU."""
        return select(self.answer(observations), None).float()

    def answer(self, observations: Tensor) -> Tensor:
        """The outputs in their own shape and precision. The model is free to overwrite `observations`."""
        if self.takes_numpy is None:
            return self._first_answer(observations)
        count = len(observations)
        outputs = as_outputs(
            self._raw(observations),
            count,
            lambda: len(self._raw(torch.cat([observations, observations[:1]]))) == count,
        )
        return outputs.to(self.device)

    def _raw(self, observations: Tensor) -> Any:
        given: Any = observations.to(self.dtype)
        if self.takes_numpy:
            given = as_array(given)
        answer = self.model(given)
        is_squeezed = len(observations) == 1 and getattr(answer, "shape", (1,))[:1] != (1,)
        return answer[None] if is_squeezed else answer

    def _first_answer(self, observations: Tensor) -> Tensor:
        """Try a tensor and then a NumPy array. If neither will do, the first complaint is the one to hear."""
        complaints = []
        for takes_numpy in (False, True):
            self.takes_numpy = takes_numpy
            try:
                return self.answer(observations.clone())
            except Exception as error:
                complaints.append(error)
        self.takes_numpy = None
        if not isinstance(self.model, Module) and str(complaints[0]) != str(complaints[1]):
            complaints[0].add_note(f"Given a NumPy array in place of a tensor: {complaints[1]!r}")
        raise complaints[0]

    def tensor(self, values: Any, name: str, dimensions: Sequence[int]) -> Tensor:
        """`values` as a float tensor on the model's device, with NaN for what is missing."""
        array = as_array(values)
        if array.ndim not in dimensions or not array.size:
            raise InputError(f"The {name} must have shape (C, H, W), not {array.shape}.")
        precision = np.float64 if self.dtype == torch.float64 else np.float32
        array = array.astype(precision, order="C")
        if np.isinf(array).any() or np.isnan(array).all():
            raise InputError(f"The {name} holds infinity, or nothing but NaN. Mark missing cells with NaN.")
        return torch.as_tensor(array, device=self.device)


def finite(outputs: Tensor) -> Tensor:
    if not outputs.isfinite().all():
        raise InputError(
            "The model returned NaN or infinity. Check its weights, that channels come first (C, H, W), and "
            "that it accepts the baseline: one that divides by a map's own spread needs a baseline that is "
            "not flat, such as a typical map."
        )
    return outputs


@contextmanager
def evaluating(model: Model, like: Any = None) -> Iterator[ReadyModel]:
    """Switch off dropout and batch statistics for a while: they would invent importance, and alter the net.

    A module, or a method of one, is called on the device and with the type of its weights. Any other
    callable gets those of the float tensor `like`, or else float32 on the CPU.
    """
    if not callable(model):
        raise InputError(
            "The model must be a torch module or a function, such as "
            "`lambda x: estimator.predict(x.reshape(len(x), -1))`."
        )
    owner = getattr(model, "__self__", model)
    given = like if isinstance(like, Tensor) else torch.empty(0, device="cpu")
    tensors = [given, torch.empty(0, device=given.device)]
    if isinstance(owner, Module):
        tensors = [*owner.parameters(), *owner.buffers(), *tensors]
    example = next(tensor for tensor in tensors if tensor.is_floating_point())
    with switched_off(model) as calm:
        yield ReadyModel(calm, example.device, example.dtype)


def as_array(values: Any) -> np.ndarray:
    """A plain NumPy array. What a masked array hides becomes NaN, or False among booleans."""
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if np.ma.is_masked(values):
        return values.filled(False) if values.dtype == bool else values.astype(float).filled(np.nan)
    return np.asarray(values)


def changeable(shape: Sequence[int], channels: Sequence[int] | None, valid: Any) -> np.ndarray:
    """Booleans of `shape` (..., C, H, W): the entries in `channels` that are `valid`.

    `valid` is (..., H, W) for all channels alike, or (..., C, H, W).
    """
    count = shape[-3]
    chosen = list(range(count) if channels is None else channels if np.iterable(channels) else [])
    if not chosen or not all(isinstance(c, int | np.integer) and 0 <= c < count for c in chosen):
        raise InputError(f"channels must be a list of some of 0 to {count - 1}, not {channels}.")
    if len(shape) == 4 and np.ndim(valid) == 3 and len(valid) == shape[0]:  # one map for each of a batch
        valid = as_array(valid)[:, None]
    return np.isin(np.arange(count), chosen)[:, None, None] & valid_cells(shape, valid)


def channel_means(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """(..., C, 1, 1): each channel's mean over the entries in `where`, or 0 if it has none."""
    count = np.maximum(where.sum((-2, -1), keepdims=True), 1)
    return np.where(where, values, 0).sum((-2, -1), keepdims=True) / count


def per_channel(values: Any, channels: int) -> np.ndarray:
    """Floats that broadcast against (C, H, W), where a list of C numbers gives one for each channel."""
    array = as_array(values).astype(float)
    return array[:, None, None] if array.shape == (channels,) else array


def fill_values(observation: Tensor, baseline: Any, free: np.ndarray) -> Tensor:
    """What each entry becomes when it is covered: `baseline` if it is `free` to change, else itself."""
    values = as_array(observation)
    if isinstance(baseline, str) and baseline == "mean":
        baseline = channel_means(values, free)
    try:
        fill = np.where(free, np.broadcast_to(per_channel(baseline, len(values)), values.shape), values)
    except ValueError as error:
        raise InputError(
            f"baseline must be 'mean', a number, one for each channel, or an array that fits {values.shape}."
        ) from error
    if not np.isfinite(fill[free]).all():
        raise InputError("The baseline is NaN or infinite at cells that would be covered with it.")
    return torch.as_tensor(fill).to(observation)


def valid_cells(shape: Sequence[int], valid: Any) -> np.ndarray:
    marks = as_array(True if valid is None else valid)
    try:
        return np.broadcast_to(np.nan_to_num(marks).astype(bool), shape)
    except ValueError as error:
        raise InputError(f"valid has shape {marks.shape}, which does not fit maps of {shape}.") from error
