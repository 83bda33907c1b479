"""Calling any model safely: in evaluation mode, on its own device, with its answers checked."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.module import Module, register_module_forward_pre_hook

from xgail_lib.errors import InputError

# From (N, C, H, W) floats to (N, outputs) probabilities or scores.
Model = Callable[[Tensor], Any]


@dataclass(frozen=True)
class ReadyModel:
    """A model that is ready to be questioned."""

    model: Model
    device: torch.device
    dtype: torch.dtype

    def batch_size(self, entries: int) -> int:
        """How many observations of this size fit a processor's cache, or occupy a GPU."""
        return max(8, (300_000 if self.device.type == "cpu" else 10_000_000) // max(entries, 300))

    def __call__(self, observations: Tensor) -> Tensor:
        return finite(self.unchecked(observations))

    def unchecked(self, observations: Tensor) -> Tensor:
        """For loops that call `finite` once, at their end: each call makes the host wait for a GPU."""
        answer = self.model(observations.to(self.dtype))
        if isinstance(answer, tuple | dict):
            raise InputError(
                f"The model returned a {type(answer).__name__}, not one (N, outputs) array. Pick the part to "
                "explain, as in `lambda x: model(x)[0]`."
            )
        outputs = torch.as_tensor(answer, device=self.device)
        if outputs.ndim != 2 or len(outputs) != len(observations):
            raise InputError(
                f"The model must map (N, C, H, W) to (N, outputs), but it mapped "
                f"{tuple(observations.shape)} to {tuple(outputs.shape)}."
            )
        return outputs.float()

    def tensor(self, values: Any, name: str, dimensions: Sequence[int]) -> Tensor:
        """`values` as a float tensor on the model's device, checked for rank and finiteness."""
        tensor = torch.tensor(as_array(values).astype(np.float32, order="C"), device=self.device)
        if tensor.ndim not in dimensions or not tensor.numel():
            raise InputError(f"The {name} must have shape (C, H, W), not {tuple(tensor.shape)}.")
        if not tensor.isfinite().all():
            raise InputError(
                f"The {name} holds NaN or infinity. Fill those cells, and mark them with `valid`."
            )
        return tensor


def finite(outputs: Tensor) -> Tensor:
    if not outputs.isfinite().all():
        raise InputError("The model returned NaN or infinity. Check its weights, and that it accepts zeros.")
    return outputs


@contextmanager
def evaluating(model: Model, like: Any = None) -> Iterator[ReadyModel]:
    """Switch off dropout and batch statistics for a while: they would invent importance, and alter the net.

    A module, or a method of one, is called on the device and with the type of its weights. Any other
    callable gets those of the float tensor `like`, or else float32 on the CPU.
    """
    owner, thread = getattr(model, "__self__", model), threading.get_ident()
    given = like if isinstance(like, Tensor) else torch.empty(0, device="cpu")
    tensors = [given, torch.empty(0, device=given.device)]
    with ExitStack() as undo:

        def switch_off(module: Module, inputs: Any = None) -> None:
            if threading.get_ident() == thread:  # another may be training
                for part in (part for part in module.modules() if part.training):
                    part.training = False
                    undo.callback(setattr, part, "training", True)

        if isinstance(owner, Module):
            switch_off(owner)
            tensors = [*owner.parameters(), *owner.buffers(), *tensors]
        else:  # a function may wrap modules, which show only when it calls them
            undo.enter_context(register_module_forward_pre_hook(switch_off))
        example = next(tensor for tensor in tensors if tensor.is_floating_point())
        yield ReadyModel(model, example.device, example.dtype)


def as_array(values: Any) -> np.ndarray:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def changeable(shape: Sequence[int], channels: Sequence[int] | None, valid: Any) -> np.ndarray:
    """Booleans of `shape` (..., C, H, W): the entries in `channels` whose cell is `valid` (..., H, W)."""
    count = shape[-3]
    chosen = list(range(count) if channels is None else channels if np.iterable(channels) else [])
    if not chosen or not all(isinstance(c, int | np.integer) and 0 <= c < count for c in chosen):
        raise InputError(f"channels must be a list of some of 0 to {count - 1}, not {channels}.")
    cells = valid_cells((*shape[:-3], *shape[-2:]), valid)
    return np.isin(np.arange(count), chosen)[:, None, None] & cells[..., None, :, :]


def fill_values(observation: Tensor, baseline: Any, free: np.ndarray) -> Tensor:
    """What each entry becomes when it is covered: `baseline` if it is `free` to change, else itself."""
    values = as_array(observation)
    try:
        if isinstance(baseline, str) and baseline == "mean":
            baseline = (values * free).sum((1, 2), keepdims=True) / np.maximum(
                free.sum((1, 2), keepdims=True), 1
            )
        fill = np.where(free, np.broadcast_to(as_array(baseline).astype(float), values.shape), values)
    except ValueError as error:
        raise InputError(
            f"baseline must be a number, 'mean', or an array that fits {values.shape}."
        ) from error
    return torch.as_tensor(fill).to(observation)


def valid_cells(shape: Sequence[int], valid: Any) -> np.ndarray:
    try:
        return np.broadcast_to(True if valid is None else as_array(valid).astype(bool), shape)
    except ValueError as error:
        raise InputError(f"valid has shape {np.shape(valid)}, which does not fit maps of {shape}.") from error
