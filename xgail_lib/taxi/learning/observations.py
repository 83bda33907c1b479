"""What a driver sees: the paper's 5x15x15 observation (section 3.3), with every value in [0, 1]."""

from typing import Any

import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.support.devices import resolve_device
from xgail_lib.taxi.world.channels import CHANNELS
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, City
from xgail_lib.taxi.world.grid import SLOTS, metres
from xgail_lib.taxi.world.states import HEADINGS, STANDINGS

WINDOW = 15
REACH = WINDOW // 2
SHAPE = (1 + len(CHANNELS), WINDOW, WINDOW)
# Where channel 0, read row by row, keeps each thing. Distances to the named places follow the first row.
EAST, SOUTH, TIME_OF_DAY, DAY_CLASS, HEADING, STANDING = 0, 1, slice(2, 8), slice(8, 15), -2, -1
SMOOTHING_SLOTS = 6
KNEES = np.array([channel.knee for channel in CHANNELS])


def time_kernel(centres: np.ndarray, width: float) -> np.ndarray:
    """(288, centres): Gaussian weights with a peak of 1 and `width` in slots, round a 24-hour clock."""
    apart = (np.arange(SLOTS)[:, None] - centres + SLOTS / 2) % SLOTS - SLOTS / 2
    return np.exp(-0.5 * (apart / width) ** 2)


def traffic_maps(city: City) -> np.ndarray:
    """(day classes, 288, maps, rows, columns): `city.channels` in their units, and 0 on unreachable cells."""
    half_hours = np.arange(0, SLOTS, SLOTS_PER_PERIOD) + (SLOTS_PER_PERIOD - 1) / 2
    kernel = time_kernel(half_hours, SMOOTHING_SLOTS).astype(np.float32)

    def ratio(amount: np.ndarray, per: np.ndarray, doubt: float, unseen: float = 0) -> np.ndarray:
        """amount / per near each slot, drawn toward the cell's all-day ratio where data is thin."""
        usual = (amount.sum((0, 1)) + doubt * unseen) / (per.sum((0, 1)) + doubt)
        smooth_amount, smooth_per = (kernel @ sums.astype(np.float32) for sums in (amount, per))
        return (smooth_amount + doubt * usual.astype(np.float32)) / (smooth_per + doubt)

    pickups, visits, driven, moving, standing = city.traffic.reshape(*city.traffic.shape[:3], -1)
    hours, kilometres_an_hour = city.hours[..., None], driven / city.step * 3.6
    maps = [
        ratio(pickups, hours, doubt=0.25),
        ratio(visits, hours, doubt=0.25),
        ratio(kilometres_an_hour, moving, doubt=5, unseen=kilometres_an_hour.sum() / max(moving.sum(), 1)),
        ratio(standing * city.step, visits, doubt=5),
    ]
    maps += [layer.values.reshape(pickups.shape).repeat(SLOTS_PER_PERIOD, 1) for layer in city.layers]
    return np.stack(maps, 2).reshape(city.day_classes, SLOTS, len(maps), *city.grid.shape) * city.reachable


class Observer:
    """Turns states into observations, gathering each window from the city's maps.

    Channel 0 is not a map: its first row holds position, time and day, and the rest the distance to
    each named place. Its last two entries hold the heading and the time spent standing, or 0 if the state
    has none. Channels 1 to 4 are `TRAFFIC`, north up, with the driver in the middle. The city's own
    layers follow, each scaled from its least value to its greatest.
    """

    def __init__(self, city: City, device: str | torch.device = "cpu") -> None:
        self.city, self.device = city, resolve_device(device)
        scaled = self._scaled(traffic_maps(city))
        self.maps = scaled.reshape(-1, *scaled.shape[2:])  # (moments, maps, rows, columns)
        hours = np.repeat(city.hours, SLOTS_PER_PERIOD) + 1e-9
        self.usual_maps = np.tensordot((hours / hours.sum()).astype(np.float32), self.maps, 1).clip(0, 1)
        self._padded = padded(self._tensor(self.maps))
        self._windows = all_windows(self._padded)
        self._usual = all_windows(padded(self._tensor(self.usual_maps)))
        self._reachable = all_windows(padded(torch.as_tensor(city.reachable, device=self.device)))
        self._where, self._when = (
            self._tensor(_place_codes(city)),
            self._tensor(_time_codes(city.day_classes)),
        )

    def __call__(self, states: Any) -> torch.Tensor:
        """(..., 5, 15, 15) for states of any shape."""
        states, row, column = self._split(states)
        return self._joined(states, self._windows[self.city.space.moment(states), :, row, column])

    @property
    def map_channels(self) -> tuple[int, ...]:
        """The channels that are maps: all but channel 0."""
        return tuple(range(1, self.shape[0]))

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1 + self.maps.shape[1], WINDOW, WINDOW

    def usual(self, states: Any) -> torch.Tensor:
        """The same observations, with every cell of every map at its own mean over the week."""
        states, row, column = self._split(states)
        return self._joined(states, self._usual.movedim(0, 2)[row, column])

    def context(self, states: torch.Tensor) -> torch.Tensor:
        """(..., 225): channel 0 alone, as a list."""
        space = self.city.space
        context = self._where[space.cell(states)] + self._when[space.moment(states)]
        context[..., HEADING] += (space.heading(states) + 1) / HEADINGS
        context[..., STANDING] += (space.standing(states) + 1) / STANDINGS
        return context

    def time_codes(self, moments: torch.Tensor) -> torch.Tensor:
        """(..., 15): the first row of channel 0, without the position."""
        return self._when[moments, :WINDOW]

    def whole_city(self, moments: torch.Tensor) -> torch.Tensor:
        """(moments, maps, rows + 14, columns + 14): the maps, with the blank margin that windows see."""
        return self._padded[moments]

    def valid(self, states: Any) -> np.ndarray:
        """(..., 15, 15): the cells of each window that taxis can reach."""
        _, row, column = self._split(states)
        return self._reachable[row, column].cpu().numpy()

    def mean(self, states: Any) -> torch.Tensor:
        """The mean observation of eq. 6: traffic averaged over all training decisions at the same cell.

        Channel 0 stays that of the state. A cell with no decisions averages over the whole week.
        """
        flat = np.ravel(states)
        observations, space = self(flat), self.city.space
        known, counts = self.city.train
        known_cells = space.cell(known)
        for cell in np.unique(space.cell(flat)):
            here = known_cells == cell
            weights = np.full(len(self.maps), 1e-9)
            weights[space.moment(known[here])] += counts[here].sum(1)
            windows = self._windows[:, :, cell // self.city.grid.columns, cell % self.city.grid.columns]
            mean = torch.tensordot(self._tensor(weights / weights.sum()), windows, 1).clamp(0, 1)
            observations[torch.as_tensor(space.cell(flat) == cell), 1:] = mean
        return observations.reshape(*np.shape(states), *self.shape)

    def in_units(self, channel: int, scaled: Any) -> np.ndarray:
        """Undo the scaling of channel 1, 2, 3 or 4, or of a layer after them."""
        index = channel - 1
        stretched = self._bottoms[index] + np.asarray(scaled) * self._spans[index]
        return KNEES[index] * np.expm1(stretched) if index < len(KNEES) else stretched

    def checked(self, states: Any) -> torch.Tensor:
        """States as a tensor on the observer's device, once they are known to be this city's."""
        states = torch.as_tensor(states)
        recording = states.is_cuda and torch.cuda.is_current_stream_capturing()  # values cannot be read then
        if (
            states.numel()
            and not recording
            and not 0 <= states.min() <= states.max() < self.city.space.full_size
        ):
            raise InputError("That is not a state of this city. Get one from `city.state`.")
        return states.to(self.device)

    def _split(self, states: Any) -> tuple[torch.Tensor, ...]:
        states = self.checked(states)
        cell, columns = self.city.space.cell(states), self.city.grid.columns
        return states, cell // columns, cell % columns

    def _joined(self, states: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.context(states).unflatten(-1, (1, WINDOW, WINDOW)), windows], -3)

    def _scaled(self, maps: np.ndarray) -> np.ndarray:
        """Bring each map into [0, 1], in place, and note how."""
        traffic, reachable = maps[:, :, : len(KNEES)], self.city.reachable
        np.log1p(traffic / KNEES[:, None, None].astype(np.float32), out=traffic)
        sample = maps[:, ::SLOTS_PER_PERIOD, :, reachable]
        of_traffic, of_layers = np.split(sample, [len(KNEES)], 2)
        self._bottoms = np.concatenate([np.zeros(len(KNEES)), of_layers.min((0, 1, 3))])
        tops = np.concatenate([np.quantile(of_traffic, 0.999, (0, 1, 3)), of_layers.max((0, 1, 3))])
        self._spans = np.where(tops > self._bottoms, tops - self._bottoms, 1e-6)
        maps -= self._bottoms[:, None, None].astype(np.float32) * reachable
        maps /= self._spans[:, None, None].astype(np.float32)
        return maps.clip(0, 1, out=maps)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def padded(maps: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(maps, (REACH,) * 4)


def all_windows(padded_maps: torch.Tensor) -> torch.Tensor:
    """A view (..., rows, columns, 15, 15) that copies nothing."""
    return padded_maps.unfold(-2, WINDOW, 1).unfold(-2, WINDOW, 1)


def _place_codes(city: City) -> np.ndarray:
    grid = city.grid
    row, column = np.divmod(np.arange(grid.cells), grid.columns)
    codes = np.zeros((grid.cells, WINDOW * WINDOW))
    codes[:, EAST], codes[:, SOUTH] = (column + 0.5) / grid.columns, (row + 0.5) / grid.rows
    west, south, east, north = grid.bounds
    for index, place in enumerate(city.places):
        distance = metres(place.lat, place.lon, *grid.centre(np.arange(grid.cells)))
        codes[:, WINDOW + index] = np.minimum(distance / metres(south, west, north, east), 1)
    if city.with_heading is not None:
        codes[:, [HEADING, STANDING]] = 0  # a 209th and a 210th place give way
    return codes


def _time_codes(day_classes: int) -> np.ndarray:
    day, slot = np.divmod(np.arange(day_classes * SLOTS), SLOTS)
    codes = np.zeros((len(day), WINDOW * WINDOW))
    angles = 2 * np.pi * slot[:, None] / SLOTS * (1, 2, 3)
    codes[:, TIME_OF_DAY] = (1 + np.concatenate([np.sin(angles), np.cos(angles)], 1)) / 2
    codes[np.arange(len(day)), DAY_CLASS.start + day] = 1
    return codes
