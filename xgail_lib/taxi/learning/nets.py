"""The policy and reward nets of section 4 and A.2: three convolutions, then three dense layers.

Called on observations (N, 5, 15, 15), a policy gives the probability of each action, and a reward net
a score in (0, 1) for each action that is higher the more it is like the expert's.
"""

from itertools import pairwise
from math import prod

import torch
from torch import Tensor, nn

from xgail_lib.taxi.learning.observations import SHAPE, WINDOW
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.grid import ACTIONS


class Policy(nn.Module):
    def __init__(self, logits: nn.Module) -> None:
        super().__init__()
        self.logits = logits

    def forward(self, observations: Tensor) -> Tensor:
        return self.logits(observations).softmax(-1)


class Reward(nn.Module):
    def __init__(self, logits: nn.Module) -> None:
        super().__init__()
        self.logits = logits

    def forward(self, observations: Tensor) -> Tensor:
        return self.logits(observations).sigmoid()


class DefaultNet(nn.Module):
    """Convolves the four traffic maps. Channel 0 is a list, not a map, and joins at the dense layers."""

    def __init__(self, widths: tuple[int, ...], reads_context: bool) -> None:
        super().__init__()
        self.reads_context = reads_context
        *maps, first, second = widths
        layers: list[nn.Module] = []
        for (narrow, wide), stride in zip(pairwise((len(TRAFFIC), *maps)), (2, 1, 1), strict=True):
            layers += [nn.Conv2d(narrow, wide, 3, stride), nn.LeakyReLU(0.1, inplace=True)]
        self.convolutions = nn.Sequential(*layers, nn.Flatten(), nn.Linear(maps[-1] * 3 * 3, first))
        self.context = nn.Linear(WINDOW * WINDOW, first, bias=False)
        self.dense = nn.Sequential(
            nn.LeakyReLU(0.1), nn.Linear(first, second), nn.LeakyReLU(0.1), nn.Linear(second, len(ACTIONS))
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, a=0.1)
        self.dense[-1].weight.data.mul_(0.1)  # type: ignore[operator]

    def forward(self, observations: Tensor) -> Tensor:
        traffic = observations[:, 1:].contiguous(memory_format=torch.channels_last)
        hidden = self.convolutions(2 * traffic - 0.7)  # roughly centred, which speeds learning
        if self.reads_context:
            hidden = hidden + self.context(observations[:, 0].flatten(1))
        return self.dense(hidden)


def paper_net(widths: tuple[int, int, int], dense: tuple[int, int, int]) -> nn.Sequential:
    """A.2's layers, with "2x1" pooling read as size 2 and stride 1."""
    layers: list[nn.Module] = []
    for narrow, wide in pairwise((SHAPE[0], *widths)):
        layers += [nn.Conv2d(narrow, wide, 3, padding=1), nn.ReLU(), _Pool()]
    layers[-1] = nn.Flatten()
    for narrow, wide in pairwise((widths[-1] * (WINDOW - 2) ** 2, *dense)):
        layers += [nn.Linear(narrow, wide), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class PaperRewardNet(nn.Module):
    """A.2's discriminator: a dense layer folds the action into the observation. Scores all ten actions."""

    def __init__(self) -> None:
        super().__init__()
        self.fold_observation = nn.Linear(prod(SHAPE), prod(SHAPE))
        self.fold_action = nn.Linear(len(ACTIONS), prod(SHAPE), bias=False)
        self.net = paper_net((5, 3, 1), (36, 18, 1))

    def forward(self, observations: Tensor) -> Tensor:
        folded = self.fold_observation(observations.flatten(1))[:, None] + self.fold_action.weight.T
        return self.net(folded.reshape(-1, *SHAPE)).reshape(-1, len(ACTIONS))


class _Pool(nn.Module):
    """`MaxPool2d(2, stride=1)`, which is several times slower on a CPU."""

    def forward(self, maps: Tensor) -> Tensor:
        rows = torch.maximum(maps[..., 1:, :], maps[..., :-1, :])
        return torch.maximum(rows[..., 1:], rows[..., :-1])
