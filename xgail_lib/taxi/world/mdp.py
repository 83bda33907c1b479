"""The passenger-seeking MDP of section 2.1, for many taxis at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, PICKUP, SLOT_SECONDS, SLOTS
from xgail_lib.taxi.world.states import NO_HEADING, standing_bin

DAY_SECONDS = SLOTS * SLOT_SECONDS
DESTINATIONS = 8  # the likeliest ends of one action from one cell


class Motion(NamedTuple):
    """Each taxi's heading, and the seconds that it has stood since it took it."""

    heading: Tensor
    standing: Tensor

    @classmethod
    def at_rest(cls, cell: Tensor) -> "Motion":
        """Of taxis that have just begun to seek."""
        return cls(torch.full_like(cell, NO_HEADING), torch.zeros_like(cell))

    def after(self, action: Tensor, seconds: int) -> "Motion":
        moved = action < DIRECTIONS
        return Motion(action.where(moved, self.heading), (self.standing + seconds) * ~moved)


class SeekingMDP:
    """Starts, strides and broken-off searches follow the training days.

    A move usually ends in the next cell but, as on a freeway, may skip some. A move toward an
    unreachable cell goes nowhere. A pickup ends the episode. So may any arrival, as often as real
    searches were broken off in that cell (the shift ended, the taxi parked, the signal was lost).

    A taxi is a `cell` and a `clock`: day class * 86,400 + seconds since midnight. Its `Motion` matters
    to a policy, but not to where an action leads.
    """

    def __init__(self, city: City, device: torch.device | str = "cpu") -> None:
        if not len(city.starts):
            raise InputError("No passenger search begins in the training data. Prepare more traces.")
        self.space, self.step_seconds = city.space, city.step
        destinations, chances = _transitions(city)
        arrivals = np.bincount(city.moves[:, 2], city.moves[:, 3], city.grid.cells)
        self.destinations = torch.as_tensor(destinations, device=device)  # (cells, 10, DESTINATIONS)
        self.chances = torch.as_tensor(chances, dtype=torch.float32, device=device)
        self.survival = torch.as_tensor(1 - city.stops / (arrivals + 1), dtype=torch.float32, device=device)
        self._starts = torch.as_tensor(city.starts[:, 0], device=device)
        self._start_counts = torch.as_tensor(city.starts[:, 1], device=device).cumsum(0)

    def start(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Cells and clocks of taxis that have just begun to seek."""
        state = self._starts[draw(self._start_counts, count, generator)]
        within_slot = torch.randint(SLOT_SECONDS, (count,), generator=generator, device=state.device)
        return self.space.cell(state), self.space.moment(state) * SLOT_SECONDS + within_slot

    def state(self, cell: Tensor, clock: Tensor, motion: Motion | None = None) -> Tensor:
        plain = self.space.pack(clock // SLOT_SECONDS, cell)
        if motion is None:
            return plain
        return self.space.arriving(plain, motion.heading, standing_bin(motion.standing))

    def step(
        self, cell: Tensor, clock: Tensor, action: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The next cells and clocks, and which episodes have ended."""
        cell = self.destinations[cell, action, choose(self.chances[cell, action], generator)]
        broken_off = torch.rand(cell.shape, generator=generator, device=cell.device) >= self.survival[cell]
        clock = clock - clock % DAY_SECONDS + (clock + self.step_seconds) % DAY_SECONDS
        return cell, clock, (action == PICKUP) | broken_off

    def value_ahead(self, cell: Tensor, values: Tensor) -> Tensor:
        """(N, 10): the expected `values[next cell]` after each action, with an ended episode worth 0."""
        ahead = (self.chances[cell] * (self.survival * values)[self.destinations[cell]]).sum(-1)
        ahead[:, PICKUP] = 0
        return ahead


def draw(cumulative_counts: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Indices drawn in proportion to counts, given their running total."""
    device, total = cumulative_counts.device, cumulative_counts[-1]
    if device.type == "mps":  # it has no float64, and float32 cannot tell millions of decisions apart
        drawn = torch.randint(2**62, (count,), generator=generator, device=device) % total
    else:
        drawn = (torch.rand(count, generator=generator, device=device, dtype=torch.float64) * total).long()
    return torch.searchsorted(cumulative_counts, drawn, right=True)


def choose(probabilities: Tensor, generator: torch.Generator) -> Tensor:
    """One index for each row of probabilities."""
    return torch.multinomial(probabilities, 1, generator=generator)[:, 0]


def _transitions(city: City) -> tuple[np.ndarray, np.ndarray]:
    """Counted moves, plus one imagined move to the next cell so that every action has an outcome."""
    cells, enterable = city.grid.cells, (city.reachable | city.depots).ravel()
    neighbours = city.grid.neighbours()
    next_cell = np.where((neighbours >= 0) & enterable[neighbours], neighbours, np.arange(cells)[:, None])
    cell, action, end, count = city.moves[enterable[city.moves[:, 2]]].T
    keys = np.concatenate(
        [np.arange(next_cell.size) * cells + next_cell.ravel(), (cell * 10 + action) * cells + end]
    )
    keys, inverse = np.unique(keys, return_inverse=True)
    weight = np.bincount(inverse, np.concatenate([np.ones(next_cell.size), count]))

    order = np.lexsort((-weight, keys // cells))
    (origin, end), weight = np.divmod(keys[order], cells), weight[order]
    rank = np.arange(len(origin)) - np.searchsorted(origin, origin)
    kept = rank < DESTINATIONS
    destinations, chances = (
        np.zeros((next_cell.size, DESTINATIONS), int),
        np.zeros((next_cell.size, DESTINATIONS)),
    )
    destinations[origin[kept], rank[kept]], chances[origin[kept], rank[kept]] = end[kept], weight[kept]
    chances /= chances.sum(1, keepdims=True)
    return destinations.reshape(cells, len(ACTIONS), -1), chances.reshape(cells, len(ACTIONS), -1)
