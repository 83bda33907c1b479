"""Saving and restoring a training run in progress."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from xgail_lib.support import storage

_KIND = "training checkpoint"

Part = torch.nn.Module | torch.optim.Optimizer


def save_checkpoint(
    path: Path, run: str, parts: Mapping[str, Part], progress: Mapping[str, Any], **arrays: Any
) -> None:
    """Store nets, optimisers, JSON `progress` and further arrays.

    `run` is a fingerprint of the data and settings: only the same run may resume from the file.
    """
    tensors = {f"arrays/{name}": array for name, array in arrays.items()}
    for name, part in parts.items():
        if isinstance(part, torch.nn.Module):
            tensors |= {f"{name}/{key}": value for key, value in part.state_dict().items()}
        else:
            for index, moments in part.state_dict()["state"].items():
                tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
    storage.save(path, _KIND, tensors, {"run": run, "progress": progress})


def restore_checkpoint(
    path: Path, run: str, parts: Mapping[str, Part]
) -> tuple[dict[str, Any], storage.Arrays] | None:
    """Load `parts` in place and return the progress and arrays, or None if this run has no checkpoint."""
    if not path.exists():
        return None
    stored, header = storage.load(path, _KIND)
    if header["run"] != run:
        return None
    for name, part in parts.items():
        tensors = {key: torch.from_numpy(value) for key, value in storage.under(name, stored).items()}
        if isinstance(part, torch.nn.Module):
            part.load_state_dict(tensors)
        else:
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key, value in tensors.items():
                index, moment = key.split("/")
                moments.setdefault(int(index), {})[moment] = value
            part.load_state_dict({**part.state_dict(), "state": moments})
    return header["progress"], storage.under("arrays", stored)
