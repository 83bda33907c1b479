"""Reading what a model returns, and picking from it the output to explain."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from xgail_lib.errors import InputError


def as_outputs(answer: Any, count: int, is_list_of_heads: Callable[[], bool]) -> Tensor:
    """A model's answer about `count` observations as floats (count, ...), in double precision if it was.

    A list of `count` arrays, each `count` long, could be read either way: then `is_list_of_heads` decides.
    """
    if isinstance(answer, tuple | dict):
        raise InputError(
            f"The model returned a {type(answer).__name__}, not one (N, outputs) array. Pick the part to "
            "explain, as in `lambda x: model(x)[0]`."
        )
    if isinstance(answer, Distribution):
        answer = answer.probs if hasattr(answer, "probs") else answer.mean
    if isinstance(answer, list) and answer:
        parts = [_floats(part) for part in answer]
        if all(part.shape[:1] == (count,) for part in parts) and (len(parts) != count or is_list_of_heads()):
            answer = torch.cat([part.reshape(count, -1) for part in parts], 1)
        else:
            answer = torch.stack(parts)
    outputs = _floats(answer)
    if outputs.shape[:1] != (count,) or not outputs.numel():
        raise InputError(
            f"The model must map (N, C, H, W) to (N, outputs), but it mapped {count} observations to "
            f"{tuple(outputs.shape)}."
        )
    return outputs


def select(outputs: Tensor, target: Any) -> Tensor:
    """(N, outputs) if `target` is None, and otherwise (N, 1).

    A target is an output's number; a tuple of numbers and slices, for a cell or a block of an output map; an
    array of booleans, for any region of it; or a function of the outputs. A block or region gives its mean.
    """
    if target is None:
        return outputs.reshape(len(outputs), -1)
    if callable(target):
        chosen = _floats(target(outputs))
        if chosen.numel() != len(outputs):
            raise InputError("A function given as target must return one number for each observation.")
        return chosen.reshape(-1, 1)
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    chosen = outputs[(slice(None), *_index(target, tuple(outputs.shape[1:])))].reshape(len(outputs), -1)
    if not chosen.numel():
        raise InputError("The target holds no output.")
    return chosen.mean(1, keepdim=True)


def _index(target: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if not isinstance(target, tuple | slice):
        target = target.numpy(force=True) if isinstance(target, Tensor) else np.asarray(target)
        if target.dtype == bool and target.ndim:
            if target.shape not in (shape, shape[1:] if shape[0] == 1 else shape):
                raise InputError(f"The target region has shape {target.shape}, but the outputs have {shape}.")
            return (torch.tensor(target.reshape(shape).copy()),)
        target = target[()]
    index = target if isinstance(target, tuple) else (target,)
    if shape[0] == 1 and len(index) == len(shape) - 1:  # a cell of an output map with one channel
        index = (0, *index)
    if len(index) > len(shape) or not all(map(_fits, index, shape)):
        wanted = f"from 0 to {shape[0] - 1}" if len(shape) == 1 else f"a cell or a region of {shape}"
        raise InputError(f"target must be {wanted}, not {target}.")
    return index


def _fits(part: Any, length: int) -> bool:
    return isinstance(part, slice) or (isinstance(part, int | np.integer) and 0 <= int(part) < length)


def _floats(values: Any) -> Tensor:
    if not isinstance(values, Tensor):
        array = np.ma.asarray(values)
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"The model must return numbers, not {array.dtype.name} values. Explain a classifier by its "
                "probabilities."
            )
        values = torch.tensor(
            np.ma.filled(array.astype(np.result_type(array, np.float32), order="C"), np.nan)
        )
    return values if values.dtype == torch.float64 else values.float()
