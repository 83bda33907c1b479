"""Keeping a vehicle's home and routes out of what is stored: a place shows only if taxis share it."""

import numpy as np

from xgail_lib.taxi.preparing.fixes import Trace
from xgail_lib.taxi.world.grid import Grid

TAXIS_PER_STREET = 10
TAXIS_PER_CELL = 3
MOST_LEFT_OUT = 0.2  # of all decisions
HAUNT_SHARE = 2 / 3  # of a cell's seeking, by one taxi
NOTICEABLE_SHARE, NOTICEABLE_SECONDS = 0.001, (3600, 3 * 3600)  # of all seeking, but within these limits
MOST_IN_HAUNTS = 0.5  # of all decisions; past this, the whole city is the habits of single taxis
STREET_PIXELS = 250_000
SHADES = 15


def taxis_needed(visitors: np.ndarray, decisions: np.ndarray) -> int:
    """How many taxis must share a cell for it to be kept, given each cell's taxis and decisions.

    Where a handful of taxis hardly cross paths there is nobody to hide among, and the answer is 1.
    """
    for taxis in range(TAXIS_PER_CELL, 1, -1):
        if decisions[visitors < taxis].sum() <= MOST_LEFT_OUT * decisions.sum():
            return taxis
    return 1


def distinct_taxis(taxi: np.ndarray, place: np.ndarray, places: int) -> np.ndarray:
    """(places,): how many taxis were seen at each place, given sightings that are sorted by taxi."""
    taxis = np.zeros(places, np.int32)
    for own in np.split(place, np.flatnonzero(taxi[:-1] != taxi[1:]) + 1):
        taxis[own] += 1  # a place that is listed twice still gains only one
    return taxis


def most_by_one_taxi(taxi: np.ndarray, place: np.ndarray, places: int) -> np.ndarray:
    """(places,): the most sightings that any one taxi has at each place. They must be sorted by taxi."""
    most = np.zeros(places, np.int64)
    for own in np.split(place, np.flatnonzero(taxi[:-1] != taxi[1:]) + 1):
        np.maximum(most, np.bincount(own, minlength=places), out=most)
    return most


def is_haunt(seconds: np.ndarray, most_by_one: np.ndarray) -> np.ndarray:
    """Whether one taxi did most of a cell's seeking, and enough of it to show a habit. Cells come last.

    Counting visitors misses such a cell, since other taxis pass a driver's home or favourite rank too.
    """
    noticeable = np.clip(NOTICEABLE_SHARE * seconds.sum(-1, keepdims=True), *NOTICEABLE_SECONDS)
    return (most_by_one > HAUNT_SHARE * seconds) & (most_by_one >= noticeable)


def sums_and_squares(taxi: np.ndarray, place: np.ndarray, places: int) -> np.ndarray:
    """(2, places): each taxi's number of events at each place, summed, and squared and summed."""
    pairs, events = np.unique(taxi.astype(np.int64) * places + place, return_counts=True)
    return np.stack([np.bincount(pairs % places, events**power, places) for power in (1, 2)]).astype(np.int64)


def is_shared(sums_and_squares: np.ndarray, taxis: int) -> np.ndarray:
    """Whether a place's events are spread at least as widely as over `taxis` equal shares.

    A driver's nightly stop fails this, even where a few others have each stopped once.
    """
    sums, squares = sums_and_squares.astype(float)
    return sums**2 >= taxis * squares


def street_taxis(trace: Trace, grid: Grid) -> np.ndarray:
    """How many taxis drove through each pixel of a raster several times finer than the grid."""
    zoom = int(np.clip(np.sqrt(STREET_PIXELS / grid.cells), 1, 16))
    raster = Grid(grid.west, grid.south, grid.cell_size / zoom, grid.rows * zoom, grid.columns * zoom)
    driving = trace.moving & trace.linked
    passing = driving & np.roll(driving, 1)
    pixel = np.where(passing, raster.cell_of(trace.fixes.lat, trace.fixes.lon), -1)
    return distinct_taxis(trace.fixes.taxi, pixel, raster.cells + 1)[:-1].reshape(raster.shape)


def draw_streets(taxis: np.ndarray) -> np.ndarray:
    """Shades from 0 to 255 for the number of taxis. However often a taxi comes, it counts once."""
    lit = taxis >= TAXIS_PER_STREET
    brightest = np.quantile(taxis[lit], 0.99) if lit.any() else 1
    shade = np.ceil(SHADES * np.cbrt(np.minimum(taxis / brightest, 1)))
    return (255 // SHADES * shade * lit).astype(np.uint8)
