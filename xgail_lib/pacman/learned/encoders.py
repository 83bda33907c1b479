"""The three image encoders of Table 1. Each turns (B, channels, 100, 100) into one vector."""

from itertools import pairwise

import torch
from torch import Tensor, nn

GRID = 6  # the side of the coarse map that an encoder keeps


def proposed(channels: int, width: int, pooled: bool) -> nn.Sequential:
    """Eqs. 1 to 3: two 10 x 10 convolutions of stride 1, with batch norm (frames) or pooling (maps)."""
    layers: list[nn.Module] = []
    for before in (channels, width):
        layers += [
            nn.Conv2d(before, width, 10),
            nn.ReLU(),
            nn.MaxPool2d(2) if pooled else nn.BatchNorm2d(width),
        ]
    return nn.Sequential(*layers)


def centred(frames: Tensor) -> Tensor:
    """Five RGB frames as four differences from the last, and then the last less its mean colour.

    Raw frames are all positive and nearly alike. A 10 x 10 x 15 kernel then moves as one with each update,
    and soon its ReLU is on everywhere or off everywhere, so that the first layer detects nothing.
    """
    earlier, last = frames[:, :-3], frames[:, -3:]
    motion = earlier - last.repeat(1, earlier.shape[1] // 3, 1, 1)
    return torch.cat([8 * motion, 4 * (last - last.mean(dim=(2, 3), keepdim=True))], dim=1)


def vgg(channels: int, width: int) -> nn.Sequential:
    """Four stages of two 3 x 3 convolutions and a pooling, doubling in width."""
    layers: list[nn.Module] = []
    for before, after in pairwise([channels, width // 2, width, 2 * width, 4 * width]):
        layers += [_normed(before, after), nn.ReLU(), _normed(after, after), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers)


def resnet(channels: int, width: int) -> nn.Sequential:
    """A stem and four residual blocks, doubling in width."""
    widths = [width // 2, width // 2, width, 2 * width, 4 * width]
    blocks = [_Residual(before, after) for before, after in pairwise(widths)]
    return nn.Sequential(_normed(channels, widths[0], size=7, stride=2), nn.ReLU(), *blocks)


class Encoder(nn.Module):
    """One of the above, and then a step that the paper leaves open: from feature maps to a vector.

    We keep each feature's maximum in each part of a coarse grid (where) and over the whole map (whether).
    """

    def __init__(
        self, family: str, channels: int, width: int, size: int, *, pooled: bool, dropout: float
    ) -> None:
        super().__init__()
        if family == "proposed":
            self.trunk, features = proposed(channels, width, pooled), width
        else:
            self.trunk, features = {"VGG": vgg, "ResNet": resnet}[family](channels, width), 4 * width
        self.where = nn.Sequential(nn.Dropout(dropout), nn.Linear(features * GRID**2, size))
        self.whether = nn.Linear(features, size)
        self.norm = nn.BatchNorm1d(size)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, torch.bfloat16, self.training and _fast_in_bfloat16(image)):
            maps = self.trunk(image.contiguous(memory_format=torch.channels_last))
        side = maps.shape[-1]
        if side < GRID:
            grid = nn.functional.adaptive_max_pool2d(maps, GRID).float()
        else:
            grid = nn.functional.max_pool2d(maps, side // GRID + side % GRID, side // GRID).float()
        return self.norm(self.where(grid.flatten(1)) + self.whether(grid.amax(dim=(2, 3)))).relu()


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.stride = stride = 1 if before == after else 2
        self.body = nn.Sequential(_normed(before, after, stride=stride), nn.ReLU(), _normed(after, after))
        self.shortcut = nn.Identity() if before == after else _normed(before, after, size=1)

    def forward(self, maps: Tensor) -> Tensor:
        # A strided 1 x 1 convolution is the same, but on few channels oneDNN's gradient corrupts memory.
        return (self.body(maps) + self.shortcut(maps[..., :: self.stride, :: self.stride])).relu()


def _normed(before: int, after: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after))


def _fast_in_bfloat16(image: Tensor) -> bool:
    """Whether the hardware has instructions for it, which about double the speed of training."""
    if image.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    known = image.is_cpu and hasattr(torch.cpu, "get_capabilities")  # older releases of torch cannot tell
    return known and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
