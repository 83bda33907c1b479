"""Comparing a reader's answer with the right one."""

from typing import Any

import numpy as np

from xgail_lib.explain.models import as_array


class WrongAnswer(AssertionError):
    """An exercise's check failed. The message says how, and gives a hint."""


def expect(found: Any, wanted: Any, hint: str, tolerance: float = 1e-4) -> None:
    """Raise unless `found` has the shape and, within `tolerance`, the values of `wanted`."""
    found, wanted = as_array(found), as_array(wanted)
    if found.dtype.kind not in "biuf":
        raise WrongAnswer(f"Expected numbers, but got {found!r}. {hint}")
    if found.shape != wanted.shape:
        raise WrongAnswer(f"Expected shape {wanted.shape}, but got {found.shape}. {hint}")
    if not np.allclose(found, wanted, rtol=tolerance, atol=tolerance):
        raise WrongAnswer(f"The values are off by up to {np.abs(1.0 * found - wanted).max():.3g}. {hint}")
