"""The policy and reward nets of section 4 and A.2: three convolutions, then three dense layers.

Called on observations (N, 5, 15, 15), a policy gives the probability of each action, and a reward net
a score in (0, 1) for each action that is higher the more it is like the expert's.
The default nets, which keep habit apart from taste, are in `habit.py`.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.observations import HEADING, WINDOW, Observer
from xgail_lib.taxi.world.grid import ACTIONS


@dataclass(frozen=True)
class Layout:
    """What a net must know of its city before it can be built."""

    maps: int
    headings: bool = False
    rows: int = 0
    columns: int = 0
    places: int = 0  # cells in which training decisions were taken


class Net(nn.Module):
    """What a policy and a reward net share: ten logits for each observation."""

    def __init__(self, logits: nn.Module) -> None:
        super().__init__()
        self.logits = logits

    @property
    def has_habit(self) -> bool:
        return hasattr(self.logits, "habit")

    @property
    def sees_heading(self) -> bool:
        return self.has_habit and self.logits.layout.headings  # type: ignore[union-attr, return-value]

    def parts(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The habit and the taste, each (N, 10), whose sum is the logits."""
        if not self.has_habit:
            raise InputError("This net does not keep habit apart from taste. Train the default preset.")
        return self.logits.parts(observations)  # type: ignore[operator]

    def can_share_convolutions(self, observe: Observer) -> bool:
        """Can it pass once over this observer's whole city, instead of once over each window?"""
        weights = next(self.parameters())
        fits = weights.dtype == torch.float32 and weights.device.type == observe.device.type
        return fits and hasattr(self.logits, "over_city")

    def logits_at(self, observe: Observer, states: Tensor) -> Tensor:
        """(states.numel(), 10). States (moments, n), with one moment to a row, share their convolutions."""
        if states.ndim == 2 and hasattr(self.logits, "over_city"):
            return self.logits.over_city(observe, states).flatten(0, 1)  # type: ignore[operator]
        return self.logits(observe(states.flatten()))

    def activate(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, observations: Tensor) -> Tensor:
        return self.activate(self.logits(observations))


class Policy(Net):
    def activate(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)


class Reward(Net):
    def activate(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()


def over_whole_city(layers: nn.Sequential, maps: Tensor) -> Tensor:
    """(moments, cells, features): what `layers` make of every window of `maps`, all in one pass.

    Neighbouring windows overlap, and would repeat each other's sums. Where a layer strides over one window,
    it here keeps every position, and the later layers step over the extra ones by dilation.
    """
    maps, dilation = maps.contiguous(memory_format=torch.channels_last), 1
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            maps = conv2d(maps, layer.weight, layer.bias, dilation=dilation)
            dilation *= layer.stride[0]
        elif isinstance(layer, nn.Linear):  # on 3 x 3 positions, it is one more convolution
            maps = conv2d(maps, layer.weight.unflatten(1, (-1, 3, 3)), layer.bias, dilation=dilation)
        elif not isinstance(layer, nn.Flatten):
            maps = layer(maps)
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def at_cells(features: Tensor, cells: Tensor) -> Tensor:
    """(moments, n, features), from (moments, cells, features) and each moment's cells (moments, n)."""
    first = torch.arange(len(cells), device=cells.device)[:, None] * features.shape[1]
    return features.flatten(0, 1).index_select(0, (first + cells).flatten()).unflatten(0, cells.shape)


class WindowNet(nn.Module):
    """One net on the paper's observation. Channel 0 is a list, not a map, and joins at the dense layers."""

    def __init__(self, layout: Layout, widths: tuple[int, ...], reads_context: bool) -> None:
        super().__init__()
        self.reads_context = reads_context
        *maps, first, second = widths
        layers: list[nn.Module] = []
        for (narrow, wide), stride in zip(pairwise((layout.maps, *maps)), (2, 1, 1), strict=True):
            layers += [nn.Conv2d(narrow, wide, 3, stride), nn.LeakyReLU(0.1, inplace=True)]
        self.convolutions = nn.Sequential(*layers, nn.Flatten(), nn.Linear(maps[-1] * 3 * 3, first))
        self.context = nn.Linear(WINDOW * WINDOW, first, bias=False)
        self.dense = nn.Sequential(
            nn.LeakyReLU(0.1), nn.Linear(first, second), nn.LeakyReLU(0.1), nn.Linear(second, len(ACTIONS))
        )
        self._visible = slice(HEADING if layout.headings else None)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, a=0.1)
        self.dense[-1].weight.data.mul_(0.1)  # type: ignore[operator]

    def forward(self, observations: Tensor) -> Tensor:
        traffic = observations[:, 1:].contiguous(memory_format=torch.channels_last)
        return self._decide(self.convolutions(_centred(traffic)), observations[:, 0].flatten(1))

    def over_city(self, observe: Observer, states: Tensor) -> Tensor:
        space = observe.city.space
        features = over_whole_city(
            self.convolutions, _centred(observe.whole_city(space.moment(states[:, 0])))
        )
        return self._decide(at_cells(features, space.cell(states)), observe.context(states))

    def _decide(self, hidden: Tensor, context: Tensor) -> Tensor:
        if self.reads_context:
            hidden = hidden + context[..., self._visible] @ self.context.weight[:, self._visible].T
        return self.dense(hidden)


def _centred(maps: Tensor) -> Tensor:
    return 2 * maps - 0.7  # roughly, which speeds learning


class PaperNet(nn.Sequential):
    """A.2's layers, with "2x1" pooling read as size 2 and stride 1."""

    def __init__(self, layout: Layout, widths: tuple[int, int, int], dense: tuple[int, int, int]) -> None:
        layers: list[nn.Module] = []
        for narrow, wide in pairwise((1 + layout.maps, *widths)):
            layers += [nn.Conv2d(narrow, wide, 3, padding=1), nn.ReLU(), _Pool()]
        layers[-1] = nn.Flatten()
        for narrow, wide in pairwise((widths[-1] * (WINDOW - 2) ** 2, *dense)):
            layers += [nn.Linear(narrow, wide), nn.ReLU()]
        super().__init__(*layers[:-1])
        self.layout = layout

    def forward(self, observations: Tensor) -> Tensor:
        return super().forward(_without_heading(observations, self.layout))


def paper_net(widths: tuple[int, int, int], dense: tuple[int, int, int]) -> PaperNet:
    """A.2's layers for the paper's own four maps."""
    return PaperNet(Layout(maps=4), widths, dense)


class PaperRewardNet(nn.Module):
    """A.2's discriminator: a dense layer folds the action into the observation. Scores all ten actions."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout, entries = layout, (1 + layout.maps) * WINDOW * WINDOW
        self.fold_observation = nn.Linear(entries, entries)
        self.fold_action = nn.Linear(len(ACTIONS), entries, bias=False)
        self.net = PaperNet(Layout(layout.maps), (5, 3, 1), (36, 18, 1))

    def forward(self, observations: Tensor) -> Tensor:
        seen = _without_heading(observations, self.layout).flatten(1)
        folded = self.fold_observation(seen)[:, None] + self.fold_action.weight.T
        return self.net(folded.reshape(-1, *observations.shape[1:])).reshape(-1, len(ACTIONS))


def _without_heading(observations: Tensor, layout: Layout) -> Tensor:
    if layout.headings:
        observations = observations.clone()
        observations[:, 0, -1, HEADING:] = 0
    return observations


class _Pool(nn.Module):
    """`MaxPool2d(2, stride=1)`, which is several times slower on a CPU."""

    def forward(self, maps: Tensor) -> Tensor:
        rows = torch.maximum(maps[..., 1:, :], maps[..., :-1, :])
        return torch.maximum(rows[..., 1:], rows[..., :-1])
