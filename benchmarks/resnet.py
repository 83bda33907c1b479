"""Explain a net that we did not train, beside Captum and SHAP: python -m benchmarks.resnet

It downloads microsoft/resnet-50, and needs `pip install captum shap transformers`. The three photographs
come with matplotlib and scikit-learn. Nobody knows this net's reasons, so the maps are scored by deletion and
insertion.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from captum.attr import Occlusion
from matplotlib import cbook
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image
from torch import Tensor
from transformers import ResNetForImageClassification

from benchmarks.timing import timed
from xgail_lib import explain, viz
from xgail_lib.course.records import Lab, Result, record, recorded_as
from xgail_lib.course.studies.explain import peers
from xgail_lib.explain.models import Model

SIDE, CALLS, GRADIENT_STEPS, CURVE_STEPS = 224, 101, 16, 10
IMAGENET_MEAN, IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
PICTURES = Path("_build/resnet")


def photographs() -> dict[str, np.ndarray]:
    """Each (224, 224, 3), from 0 to 1."""
    images = {name: Image.fromarray(load_sample_image(f"{name}.jpg")) for name in ("china", "flower")}
    images["hopper"] = Image.open(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    return {name: np.asarray(ImageOps.fit(image, (SIDE, SIDE))) / 255 for name, image in images.items()}


def rivals(chance: Model, seen: Tensor) -> dict[str, Callable[[], np.ndarray]]:
    """With our baseline and our number of calls: Occlusion's window has 10 by 10 places."""
    fill = seen.mean((1, 2), keepdim=True).expand_as(seen).clone()
    return {
        "occlusion": lambda: (
            Occlusion(chance)
            .attribute(seen[None], (3, 44, 44), (3, 20, 20), fill[None], 0, None, 4)[0]
            .numpy()
        ),
        "partition": lambda: peers.partition(chance, seen, fill, CALLS, by_channel=False),
        "integrated_gradients": lambda: peers.integrated_gradients(chance, seen, fill, GRADIENT_STEPS),
        "random": lambda: explain.model_free_rankings(seen[:1])["random"],
        "centre": lambda: explain.model_free_rankings(seen[:1])["centre"],
    }


@recorded_as("speed_resnet")
def resnet(lab: Lab) -> Result:
    net = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval().requires_grad_(False)
    PICTURES.mkdir(parents=True, exist_ok=True)

    def model(images: Tensor) -> Tensor:
        scaled = ((images - IMAGENET_MEAN) / IMAGENET_SPREAD).contiguous(memory_format=torch.channels_last)
        return net(scaled).logits.softmax(1)

    measured, classes = defaultdict(list), {}
    for name, photograph in photographs().items():
        seen = torch.tensor(photograph).float().permute(2, 0, 1).contiguous()
        top = int(model(seen[None]).argmax())
        classes[name] = net.config.id2label[top]
        for method, (seconds, importance) in _maps(model, seen, top, photograph, name).items():
            by_pixel = np.broadcast_to(importance.sum(0), seen.shape)
            areas = explain.deletion_insertion(model, seen, by_pixel, top, steps=CURVE_STEPS).areas
            measured[method].append((*areas, seconds))
    figures = {
        f"speed.resnet.{method}.{what}": float(mean)
        for method, rows in measured.items()
        for what, mean in zip(("deletion", "insertion", "seconds"), np.mean(rows, 0), strict=True)
    }
    return Result(figures, 0, {"calls": CALLS, "classes": classes}, dict(measured), time.process_time())


def _maps(
    model: Model, seen: Tensor, top: int, photograph: np.ndarray, name: str
) -> dict[str, tuple[float, np.ndarray]]:
    """Each method's seconds and map. Ours is also saved as a picture."""
    seconds, found = timed(
        lambda: explain.spatial_rise(model, seen, top, together=True, finest=0.04, n_masks=CALLS)
    )
    viz.plot_importance(found, photograph=photograph).savefig(PICTURES / f"{name}.png")
    others = rivals(lambda images: model(images)[:, top : top + 1], seen)
    return {"ours": (seconds, found.signed)} | {method: timed(job) for method, job in others.items()}


if __name__ == "__main__":
    for figure, value in record(resnet, Lab("cpu")).figures.items():
        print(f"{figure}\t{value:.4g}")
