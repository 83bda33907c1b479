"""The default net: logits = habit(place, time, heading, standing) + taste(maps less their usual level)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d

from xgail_lib.taxi.learning.nets import Layout, at_cells
from xgail_lib.taxi.learning.observations import (
    DAY_CLASS,
    EAST,
    HEADING,
    REACH,
    SOUTH,
    STANDING,
    TIME_OF_DAY,
    Observer,
    all_windows,
    padded,
)
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP, STEPS
from xgail_lib.taxi.world.states import HEADINGS, STANDINGS

SIDE, BLOCK = 5, 3  # a taste weighs the 5 x 5 nearest cells, and the window's 5 x 5 blocks of 3 x 3
LEAST_SWING = 0.02  # in scaled units; a map that hardly changes is not magnified further
GENTLY = 0.3  # scales what many decisions share, and what would otherwise learn too fast
CLOCK = slice(TIME_OF_DAY.start, DAY_CLASS.stop)


class Habit(nn.Module):
    """What taxis do at a place, given the time and how they arrived. It sees no map."""

    def __init__(self, places: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        first, second = widths
        self.place = nn.Parameter(0.1 * torch.randn(places, first))
        self.arrival = nn.Parameter(0.5 * torch.randn((1 + HEADINGS) * (1 + STANDINGS), first))
        self.time = nn.Linear(CLOCK.stop - CLOCK.start, 2 * first)
        self.dense = nn.Sequential(
            nn.LeakyReLU(0.1, inplace=True),
            nn.Linear(first, second),
            nn.LeakyReLU(0.1, inplace=True),
            nn.Linear(second, len(ACTIONS)),
        )
        self.turns = nn.Parameter(torch.zeros(places * (1 + HEADINGS), len(ACTIONS)))  # by place and heading

    def forward(self, place: Tensor, heading: Tensor, standing: Tensor, clock: Tensor) -> Tensor:
        """(..., 10). `heading` and `standing` count from 1, and are 0 where they are not known."""
        shift, stretch = self.time(2 * clock - 1).chunk(2, -1)
        arrival = _rows(self.arrival, heading * (1 + STANDINGS) + standing)
        hidden = torch.addcmul(arrival + shift, _rows(self.place, place), 1 + GENTLY * stretch)
        return self.dense(hidden) + _rows(self.turns, place * (1 + HEADINGS) + heading)


class Taste(nn.Module):
    """A weighted sum of what is unusual on the maps, with the same weights at every place.

    The weights turn with the action: pickups to the north draw a taxi north as much as pickups to the east
    draw it east. So they cannot learn one city's geography, and every decision informs all of them.
    """

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.tied = nn.Buffer(torch.as_tensor(_alike_when_turned()), persistent=False)
        self.weights = nn.Parameter(torch.zeros(2, maps, int(self.tied.max()) + 1))

    def kernels(self) -> Tensor:
        """(2, 10, maps, 5, 5): each action's weights on the nearest cells, and on the blocks."""
        return GENTLY * _rows(self.weights.movedim(-1, 0), self.tied).permute(3, 0, 4, 1, 2)

    def forward(self, unusual: Tensor) -> Tensor:
        """(N, 10), from windows (N, maps, 15, 15)."""
        near, far = self.kernels()
        spread = far.repeat_interleave(BLOCK, -1).repeat_interleave(BLOCK, -2) / BLOCK**2
        kernel = spread + nn.functional.pad(near, (REACH - SIDE // 2,) * 4)
        return unusual.flatten(1) @ kernel.flatten(1).T

    def over_city(self, unusual: Tensor) -> Tensor:
        """(moments, cells, 10): the same for every window of the padded maps, in one pass."""
        (near, far), margin = self.kernels(), REACH - SIDE // 2
        unusual = unusual.contiguous(memory_format=torch.channels_last)
        cells, blocks = unusual[..., margin:-margin, margin:-margin], avg_pool2d(unusual, BLOCK, stride=1)
        logits = conv2d(cells, near) + conv2d(blocks, far, dilation=BLOCK)
        return logits.permute(0, 2, 3, 1).flatten(1, 2)


class HabitNet(nn.Module):
    """Belongs to one city, whose places and usual maps it holds."""

    def __init__(self, layout: Layout, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.layout = layout
        # Place 0 stands for every cell in which no training decision was taken.
        self.habit, self.taste = Habit(1 + layout.places, widths), Taste(layout.maps)
        self.place_of_cell = nn.Buffer(torch.zeros(layout.rows * layout.columns, dtype=torch.long))
        self.usual = nn.Buffer(padded(torch.zeros(layout.maps, layout.rows, layout.columns)))
        self.swing = nn.Buffer(torch.ones(layout.maps, 1, 1))

    def settle_in(self, observe: Observer) -> None:
        """Note the city's places, its usual maps, and how far each map strays from them."""
        decisions = observe.city.by_cell().sum(1)
        strays = np.square(observe.maps[::SLOTS_PER_PERIOD] - observe.usual_maps).mean(0)
        swing = np.average(strays.reshape(self.layout.maps, -1), 1, decisions + 1e-9) ** 0.5
        self.place_of_cell.copy_(torch.as_tensor(np.cumsum(decisions > 0) * (decisions > 0)))
        self.usual.copy_(padded(torch.as_tensor(observe.usual_maps)))
        self.swing.copy_(torch.as_tensor(swing).clamp(min=LEAST_SWING)[:, None, None])

    def parts(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layout, context = self.layout, observations[:, 0].flatten(1)
        row = (context[:, SOUTH] * layout.rows).long().clamp(0, layout.rows - 1)
        column = (context[:, EAST] * layout.columns).long().clamp(0, layout.columns - 1)
        heading = (context[:, HEADING] * HEADINGS).round().long().clamp(0, HEADINGS)
        standing = (context[:, STANDING] * STANDINGS).round().long().clamp(0, STANDINGS)
        usual = all_windows(self.usual).movedim(0, 2)[row, column]
        habit = self._habit(row * layout.columns + column, heading, standing, context)
        return habit, self.taste((observations[:, 1:] - usual) / self.swing)

    def forward(self, observations: Tensor) -> Tensor:
        habit, taste = self.parts(observations)
        return habit + taste

    def over_city(self, observe: Observer, states: Tensor) -> Tensor:
        space = observe.city.space
        moment, cell = space.moment(states[:, 0]), space.cell(states)
        taste = self.taste.over_city((observe.whole_city(moment) - self.usual) / self.swing)
        heading, standing = space.heading(states) + 1, space.standing(states) + 1
        return self._habit(cell, heading, standing, observe.time_codes(moment)[:, None]) + at_cells(
            taste, cell
        )

    def _habit(self, cell: Tensor, heading: Tensor, standing: Tensor, context: Tensor) -> Tensor:
        if not self.layout.headings:  # it never saw one
            heading = standing = torch.zeros_like(cell)
        return self.habit(self.place_of_cell[cell], heading, standing, context[..., CLOCK])


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, whose gradient is several times slower on a CPU."""
    return table.index_select(0, index.flatten()).unflatten(0, index.shape)


def _alike_when_turned() -> np.ndarray:
    """(10, 5, 5): one number for all pairs of action and cell that a turn or a mirror makes the same."""
    action, down, across = np.indices((len(ACTIONS), SIDE, SIDE))
    pairs = np.stack([STEPS[action], np.stack([down, across], -1) - SIDE // 2], -2)  # (..., 2 vectors, 2)
    images = [
        swapped * (up, left) for swapped in (pairs, pairs[..., ::-1]) for up in (1, -1) for left in (1, -1)
    ]
    numbers = [
        np.ravel_multi_index(tuple((image + SIDE // 2).reshape(-1, 4).T), (SIDE,) * 4) for image in images
    ]
    smallest = np.min(numbers, 0) + SIDE**4 * (action.ravel() == PICKUP)  # a pickup is not a stay
    return np.unique(smallest, return_inverse=True)[1].reshape(action.shape)
