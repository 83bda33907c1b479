"""Other libraries' explainers, each held to a number of calls, with the settings that tuning may pick from.

Each takes a model with one output, an observation (C, H, W) and what to cover it with, and gives a signed
map.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.explain.masks import SmoothMasks
from xgail_lib.explain.models import Model

Explainer = Callable[[Model, Tensor, Tensor, int], np.ndarray]
BATCH = 64


def occlusion(model: Model, seen: Tensor, fill: Tensor, calls: int, overlap: int = 1) -> np.ndarray:
    """Captum's, with the finest stride that the calls allow, and a window of `overlap` strides."""
    from captum.attr import Occlusion

    def windows(stride: int) -> int:
        return len(seen) * int(
            np.prod([ceil(max(n - overlap * stride, 0) / stride) + 1 for n in seen.shape[1:]])
        )

    stride = next(stride for stride in range(1, max(seen.shape) + 1) if windows(stride) < calls)
    window = (1, *(min(overlap * stride, side) for side in seen.shape[1:]))
    found = Occlusion(model).attribute(
        seen[None], window, (1, stride, stride), fill[None], target=0, perturbations_per_eval=BATCH
    )
    return found[0].numpy()


def kernel_shap(model: Model, seen: Tensor, fill: Tensor, calls: int, calls_a_block: int = 4) -> np.ndarray:
    from captum.attr import KernelShap

    return _on_blocks(KernelShap(model), seen, fill, calls, calls_a_block)


def lime(
    model: Model, seen: Tensor, fill: Tensor, calls: int, calls_a_block: int = 2, penalty: float = 1e-3
) -> np.ndarray:
    """Captum's. Its own weighting of samples depends on the units, so all weigh the same here."""
    from captum._utils.models.linear_model import SkLearnLasso
    from captum.attr import Lime

    surrogate = SkLearnLasso(alpha=penalty * (BATCH / calls) ** 0.5)
    return _on_blocks(Lime(model, surrogate, lambda *_, **__: 1.0), seen, fill, calls, calls_a_block)


def partition(
    model: Model, seen: Tensor, fill: Tensor, calls: int, context: int | None = None, by_channel: bool = True
) -> np.ndarray:
    """SHAP's. Its own tree parts the channels last, which suits colours; `by_channel` parts them first."""
    explainer, current = _partition_explainer(tuple(seen.shape), by_channel)
    current[:], explainer.masker.mask_value = [model], fill.permute(1, 2, 0).numpy().flatten()
    image = seen.permute(1, 2, 0).numpy()[None]
    found = explainer(
        image, max_evals=calls, fixed_context=context, batch_size=max(4, calls // 32), silent=True
    )
    return found.values[0].transpose(2, 0, 1)


def rise(model: Model, seen: Tensor, fill: Tensor, calls: int, coarse: int = 7) -> np.ndarray:
    """RISE, with the mean output taken off, which gives it a sign and removes most of its noise."""
    masks = SmoothMasks(seen, 0.5, 0, coarse).draw(calls)[0].view(-1, *seen.shape)
    outputs = torch.cat([model(fill.lerp(seen, batch))[:, 0] for batch in masks.split(BATCH)])
    return torch.tensordot(outputs - outputs.mean(), masks, 1).numpy() / calls


def integrated_gradients(model: Model, seen: Tensor, fill: Tensor, calls: int) -> np.ndarray:
    from captum.attr import IntegratedGradients

    found = IntegratedGradients(model).attribute(seen[None], fill[None], target=0, n_steps=calls)
    return found[0].detach().numpy()


def smooth_grad(model: Model, seen: Tensor, fill: Tensor, calls: int, noise: float = 1.0) -> np.ndarray:
    """Captum's, times the distance from `fill` for a sign. `noise` is in standard deviations."""
    from captum.attr import NoiseTunnel, Saliency

    spread = seen.std((1, 2), keepdim=True)
    slopes = NoiseTunnel(Saliency(lambda scaled: model(fill + spread * scaled))).attribute(
        ((seen - fill) / spread)[None].requires_grad_(), nt_samples=calls, stdevs=noise, target=0, abs=False
    )
    return (slopes[0].detach() * (seen - fill) / spread).numpy()


def _settings(explainer: Callable[..., np.ndarray], *options: dict[str, Any]) -> dict[str, Explainer]:
    return {" ".join(f"{k}={v}" for k, v in each.items()): partial(explainer, **each) for each in options}


BLACK_BOX = {
    "occlusion": _settings(occlusion, *({"overlap": n} for n in (1, 2))),
    "kernel_shap": _settings(kernel_shap, *({"calls_a_block": n} for n in (2, 4, 8))),
    "lime": _settings(lime, *({"calls_a_block": n, "penalty": p} for n in (1, 3) for p in (1e-3, 4e-3))),
    "partition": _settings(
        partition,
        *(
            {"context": n, "by_channel": first}
            for n, first in ((None, False), (0, False), (0, True), (1, True))
        ),
    ),
    "rise": _settings(rise, *({"coarse": n} for n in (4, 7, 10))),
}
WHITE_BOX = {
    "integrated_gradients": _settings(integrated_gradients, {}),
    "smooth_grad": _settings(smooth_grad, *({"noise": n} for n in (0.3, 1.0, 3.0, 9.0))),
}


def _on_blocks(method: Any, seen: Tensor, fill: Tensor, calls: int, calls_a_block: int) -> np.ndarray:
    """Run a method of Captum's on a grid of nearly square blocks in each channel."""
    channels, height, width = seen.shape
    side = max(1, (seen.numel() * calls_a_block / calls) ** 0.5)
    rows, columns = (max(1, round(length / side)) for length in (height, width))
    grid = (torch.arange(height) * rows // height)[:, None] * columns + torch.arange(width) * columns // width
    blocks = grid + rows * columns * torch.arange(channels)[:, None, None]
    with warnings.catch_warnings(action="ignore"):  # of fits that stop short, which tuning then passes over
        found = method.attribute(
            seen[None],
            fill[None],
            0,
            feature_mask=blocks[None],
            n_samples=calls,
            perturbations_per_eval=BATCH,
        )
    return found[0].numpy()


@cache
def _partition_explainer(shape: tuple[int, ...], by_channel: bool) -> tuple[Any, list[Model]]:
    """Its tree is built once for each size, as a careful user would. The list holds the model to explain."""
    import shap

    current: list[Model] = []
    masker = shap.maskers.Image(np.zeros((*shape[1:], shape[0]), np.float32))
    masker.fixed_background = False
    if by_channel:
        masker.clustering = _channels_first(*shape)

    def on_images(images: np.ndarray) -> np.ndarray:
        return current[0](torch.as_tensor(images).permute(0, 3, 1, 2))[:, 0].numpy()

    return shap.PartitionExplainer(on_images, masker), current


def _channels_first(channels: int, height: int, width: int) -> np.ndarray:
    """SciPy's linkage matrix for halving an image (H, W, C): by channel, and then across the longer side."""
    entries = np.arange(height * width * channels).reshape(height, width, channels)
    links: list[tuple[int, int, int, int]] = []

    def node(part: np.ndarray) -> int:
        if part.size == 1:
            return part.item()
        first, second = np.array_split(part, 2, 2 if part.shape[2] > 1 else int(np.argmax(part.shape)))
        links.append((node(first), node(second), part.size, part.size))
        return entries.size + len(links) - 1

    node(entries)
    return np.array(links, float)
