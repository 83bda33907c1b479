"""TorchRay's RISE, and the same job as ours and as a plain loop, all taking turns in one process."""

from typing import Any

import torch
from torchray.attribution.rise import rise

from benchmarks.speed.masking import COVER, race_rise
from xgail_lib.explain.models import Model


def with_torchray(model: Model, observation: torch.Tensor, masks: int, batch: int) -> torch.Tensor:
    """TorchRay covers all channels with one mask, and applies a sigmoid itself."""
    return rise(model, observation[None], num_masks=masks, batch_size=batch, p=1 - COVER)[0]


def race_with_torchray(masks: int, rounds: int) -> dict[str, Any]:
    return race_rise(with_torchray, masks, rounds)
