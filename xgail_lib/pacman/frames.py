"""DQN's usual preprocessing (Mnih and others, 2015): from raw screens to a stack of small grey frames."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, Game
from xgail_lib.pacman.maze import SCREEN_WIDTH
from xgail_lib.pacman.saliency import cover

SCREEN_SHAPE = (210, SCREEN_WIDTH, 3)
SIZE, DEPTH = 84, 4
LUMINANCE = (0.299, 0.587, 0.114)


def atari_frames(screens: Any, size: int = SIZE) -> Tensor:
    """Grey and shrink: (..., 210, 160, 3) bytes -> (..., size, size) floats from 0 to 255."""
    screens = screens if isinstance(screens, Tensor) else torch.from_numpy(np.array(screens))
    if screens.shape[-3:] != SCREEN_SHAPE:
        raise InputError(f"Expected raw RGB screens, (..., 210, 160, 3); got {tuple(screens.shape)}.")
    grey = sum(screens[..., band] * weight for band, weight in enumerate(LUMINANCE))
    rows, columns = (torch.tensor(shares, device=screens.device) for shares in area_weights(size, size))
    return rows.T @ grey @ columns


@cache
def area_weights(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(210, height) and (160, width): `rows.T @ grey @ columns` averages areas, like OpenCV's INTER_AREA."""
    rows, columns = (
        cover(torch.arange(full), torch.ones(full), full, small).numpy()
        for full, small in zip(SCREEN_SHAPE, (height, width), strict=False)
    )
    return rows, columns


class PixelGame(Game):
    """A game that also keeps `stack`, the (4, 84, 84) bytes that Gymnasium's wrappers would show an agent."""

    def __init__(self, seed: int, filmed: int = 0) -> None:
        super().__init__(seed, filmed)
        self.stack = np.repeat(self._shrunk(self.ale.getScreenGrayscale()), DEPTH, axis=0)

    def step(self, action: int, frames: int = FRAMES_PER_STEP) -> int:
        points = super().step(action, frames - 1)
        earlier = self.ale.getScreenGrayscale()
        points += super().step(action, 1)
        newest = self._shrunk(np.maximum(earlier, self.ale.getScreenGrayscale()))
        self.stack = np.concatenate([self.stack[1:], newest])
        return points

    @staticmethod
    def _shrunk(grey: np.ndarray) -> np.ndarray:
        rows, columns = area_weights(SIZE, SIZE)
        return (rows.T @ (grey.astype(np.float32) @ columns)).round().astype(np.uint8)[None]
