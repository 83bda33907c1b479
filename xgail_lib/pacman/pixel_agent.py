"""A Q-network that plays from pixels."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import ACTIONS
from xgail_lib.pacman.frames import DEPTH, SIZE
from xgail_lib.support import storage

KIND = "Ms. Pac-Man agent"
HIDDEN = 512
CONTRAST = 32  # grey levels; a sprite then differs from the usual picture by about 3


class PixelAgent(nn.Module):
    """DQN's network (Mnih and others, 2015): (N, 4, 84, 84) frames from 0 to 255 -> Q for nine actions.

    Its one addition is that it first subtracts the `usual` picture, which leaves what moves or is eaten.
    """

    design = "pixels"
    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(SIZE, SIZE))
        self.encoder = nn.Sequential(
            *(nn.Conv2d(DEPTH, 32, 8, stride=4), nn.ReLU()),
            *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(64 * 7 * 7, HIDDEN), nn.ReLU()),
        )
        self.head = nn.Linear(HIDDEN, ACTIONS)

    def encode(self, frames: Tensor) -> Tensor:
        return self.encoder((frames - self.usual).div_(CONTRAST))

    def forward(self, frames: Tensor) -> Tensor:
        if frames.shape[1:] != (DEPTH, SIZE, SIZE):
            raise InputError(
                f"The pixel agent reads stacks of (4, 84, 84) grey frames, not {tuple(frames.shape[1:])}. "
                "PixelGame gives them, as do Gymnasium's AtariPreprocessing and FrameStackObservation."
            )
        return self.head(self.encode(frames))

    @torch.inference_mode()
    def act(self, observation: Any) -> int:
        """The best action for one (4, 84, 84) observation."""
        return int(self(torch.as_tensor(observation, device=self.usual.device)[None]).argmax())

    def save(self, path: Path) -> None:
        """Store the weights in half precision."""
        halves = {name: weights.half().contiguous() for name, weights in self.state_dict().items()}
        storage.save(path, KIND, halves, {"design": self.design})
