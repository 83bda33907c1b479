"""What a driver sees: the paper's 5x15x15 observation (section 3.3), with every value in [0, 1]."""

from typing import Any

import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.support.devices import resolve_device
from xgail_lib.taxi.world.channels import CHANNELS, TRAFFIC
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, City
from xgail_lib.taxi.world.grid import SLOTS, metres

WINDOW = 15
REACH = WINDOW // 2
SHAPE = (1 + len(CHANNELS), WINDOW, WINDOW)
SMOOTHING_SLOTS = 6
KNEES = np.array([channel.knee for channel in CHANNELS])


def time_kernel(centres: np.ndarray, width: float) -> np.ndarray:
    """(288, centres): Gaussian weights with a peak of 1 and `width` in slots, round a 24-hour clock."""
    apart = (np.arange(SLOTS)[:, None] - centres + SLOTS / 2) % SLOTS - SLOTS / 2
    return np.exp(-0.5 * (apart / width) ** 2)


def traffic_maps(city: City) -> np.ndarray:
    """(day classes, 288, 4, rows, columns) in `UNITS`, and zero on unreachable cells."""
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
    return np.stack(maps, 2).reshape(city.day_classes, SLOTS, len(TRAFFIC), *city.grid.shape) * city.reachable


class Observer:
    """Turns states into observations, gathering each window from the city's maps.

    Channel 0 is not a map: its first row holds position, time and day, and the rest the distance to
    each named place. Channels 1 to 4 are `TRAFFIC`, north up, with the driver in the middle.
    """

    def __init__(self, city: City, device: str | torch.device = "cpu") -> None:
        self.city, self.device = city, resolve_device(device)
        scaled = np.log1p(traffic_maps(city) / KNEES[:, None, None].astype(np.float32))
        self._tops = np.maximum(
            np.quantile(scaled[:, ::SLOTS_PER_PERIOD, :, city.reachable], 0.999, (0, 1, 3)), 1e-6
        )
        scaled = np.minimum(scaled / self._tops[:, None, None].astype(np.float32), 1)
        self.maps = scaled.reshape(-1, *scaled.shape[2:])  # (moments, 4, rows, columns)
        self._windows = self._all_windows(self.maps)
        self._reachable = self._all_windows(city.reachable)
        self._where, self._when = (
            self._tensor(_place_codes(city)),
            self._tensor(_time_codes(city.day_classes)),
        )

    def __call__(self, states: Any) -> torch.Tensor:
        """(..., 5, 15, 15) for states of any shape."""
        moment, cell, row, column = self._split(states)
        context = (self._where[cell] + self._when[moment]).unflatten(-1, (1, WINDOW, WINDOW))
        return torch.cat([context, self._windows[moment, :, row, column]], -3)

    def valid(self, states: Any) -> np.ndarray:
        """(..., 15, 15): the cells of each window that taxis can reach."""
        _, _, row, column = self._split(states)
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
        return observations.reshape(*np.shape(states), *SHAPE)

    def in_units(self, channel: int, scaled: Any) -> np.ndarray:
        """Undo the scaling of channel 1, 2, 3 or 4."""
        return KNEES[channel - 1] * np.expm1(np.asarray(scaled) * self._tops[channel - 1])

    def _split(self, states: Any) -> tuple[torch.Tensor, ...]:
        grid, space = self.city.grid, self.city.space
        states = torch.as_tensor(states)
        recording = states.is_cuda and torch.cuda.is_current_stream_capturing()  # values cannot be read then
        if states.numel() and not recording and not 0 <= states.min() <= states.max() < space.size:
            raise InputError("That is not a state of this city. Get one from `city.state`.")
        states = states.to(self.device)
        cell = space.cell(states)
        return space.moment(states), cell, cell // grid.columns, cell % grid.columns

    def _all_windows(self, maps: np.ndarray) -> torch.Tensor:
        """A view (..., rows, columns, 15, 15) that copies nothing."""
        padded = torch.nn.functional.pad(torch.as_tensor(maps, device=self.device), (REACH,) * 4)
        return padded.unfold(-2, WINDOW, 1).unfold(-2, WINDOW, 1)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def _place_codes(city: City) -> np.ndarray:
    grid = city.grid
    row, column = np.divmod(np.arange(grid.cells), grid.columns)
    codes = np.zeros((grid.cells, WINDOW * WINDOW))
    codes[:, 0], codes[:, 1] = (column + 0.5) / grid.columns, (row + 0.5) / grid.rows
    west, south, east, north = grid.bounds
    for index, place in enumerate(city.places):
        distance = metres(place.lat, place.lon, *grid.centre(np.arange(grid.cells)))
        codes[:, WINDOW + index] = np.minimum(distance / metres(south, west, north, east), 1)
    return codes


def _time_codes(day_classes: int) -> np.ndarray:
    day, slot = np.divmod(np.arange(day_classes * SLOTS), SLOTS)
    angles = 2 * np.pi * slot[:, None] / SLOTS * (1, 2, 3)
    codes = np.zeros((len(day), WINDOW * WINDOW))
    codes[:, 2:8] = (1 + np.concatenate([np.sin(angles), np.cos(angles)], 1)) / 2
    codes[np.arange(len(day)), 8 + day] = 1
    return codes
