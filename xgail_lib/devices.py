"""Choosing the device that torch computes on."""

import torch

from xgail_lib.errors import InputError


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """Return a usable device; "auto" takes CUDA when it is present."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Device {device!r} is not available here. Use 'auto' or 'cpu'.") from error
    return chosen
