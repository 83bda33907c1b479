"""Choosing the step, the cell and the bounds from how the fleet reports and drives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.fixes import MAX_GAP_SECONDS, Trace
from xgail_lib.taxi.world.grid import MAX_CELLS, METRES_PER_DEGREE, Grid, metres
from xgail_lib.taxi.world.places import Place
from xgail_lib.taxi.world.tally import Tally

Bounds = tuple[float, float, float, float]  # west, south, east, north

USUAL_STEP = 60
LATE = 0.25  # of a step, by which fixes may be further apart than it
LONGEST_STEP = 360  # most searches and many fares are over sooner
CELL_SIZES = (0.005, 0.01, 0.02, 0.05)
LAST_SECONDS_OF_SEARCH = 300  # earlier, a taxi may only be on its way back from a far drop-off
TAILS = (0.01, 0.025)  # the share of seeking that may be left off each side of the grid
SIGHT = 0.035  # degrees: how far a driver's window reaches, with the finest cells
WORLD = Grid(west=-180, south=-90, cell_size=0.001, rows=180_001, columns=360_001)


@dataclass(frozen=True)
class Survey:
    """Seconds of driving, by several keys."""

    by_interval: Tally  # its taxi's usual seconds between fixes
    by_speed: Tally  # km/h, of vacant taxis that are moving
    seeking: Tally  # the cell of `WORLD`, in the last minutes before a pickup
    seen: Tally  # the cell of `WORLD`; this counts the fixes that are linked to another
    fares: np.ndarray  # pickups, and the searches and fares that show in a single fix

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def interval(self) -> int | None:
        """The usual seconds between the fixes of a moving taxi, or None if none ever moves."""
        return _median(self.by_interval)

    @property
    def pickups_missed(self) -> float:
        """Roughly the share of pickups that fell between fixes.

        With every second fix gone, half of the spells that show in a single fix would vanish, and a pickup
        with each. About as many, or more, vanished on the way from a continuous record to this one.
        """
        pickups, single = self.fares
        return float(single / max(2 * pickups + single, 1))


def survey(trace: Trace, with_places: bool) -> Survey:
    fixes = trace.fixes
    seconds = np.diff(fixes.time, append=0)
    moving = np.flatnonzero(trace.moving)
    by_taxi = (
        np.split(seconds[moving], np.flatnonzero(np.diff(fixes.taxi[moving])) + 1) if len(moving) else []
    )
    usual = np.array(
        [np.partition(gaps, (len(gaps) - 1) // 2)[(len(gaps) - 1) // 2] for gaps in by_taxi], np.int64
    )
    by_interval = Tally.of(usual, usual * np.array([len(gaps) for gaps in by_taxi], np.int64))

    cruising = np.flatnonzero(trace.moving & trace.linked & ~fixes.occupied)
    start, end = fixes.take(cruising), fixes.take(cruising + 1)
    speed = 3.6 * metres(start.lat, start.lon, end.lat, end.lon) / seconds[cruising]
    by_speed = Tally.of(np.rint(speed).astype(np.int64), seconds[cruising])

    changes = trace.linked[:-1] & (fixes.occupied[:-1] != fixes.occupied[1:])
    fares = np.array([len(trace.pickups), np.count_nonzero(changes[:-1] & changes[1:])])
    if not with_places:
        nothing = Tally.of(np.zeros(0, np.int64))
        return Survey(by_interval, by_speed, nothing, nothing, fares)
    place, seeking = WORLD.cell_of(fixes.lat, fixes.lon), _near_a_pickup(trace)
    in_a_drive = (trace.linked | np.roll(trace.linked, 1)).astype(np.int64)
    return Survey(
        by_interval, by_speed, Tally.of(place[seeking], seconds[seeking]), Tally.of(place, in_a_drive), fares
    )


def is_sparse(interval: int | None, step: int = USUAL_STEP) -> bool:
    """Whether fixes are too far apart to support a decision every `step` seconds."""
    return interval is not None and interval > (1 + LATE) * step


def choose_step(interval: int | None, asked: int | None) -> int:
    """The fewest whole minutes in which a taxi usually reports, give or take a quarter of one."""
    if interval and interval > (MAX_GAP_SECONDS if asked else LONGEST_STEP):
        cure = "" if interval > MAX_GAP_SECONDS else " To count what is left regardless, give --step."
        raise InputError(
            f"These taxis report about every {interval / 60:.0f} minutes while they drive. Most searches "
            f"are over sooner, so their decisions cannot be seen. Use traces with a fix at least "
            f"every {LONGEST_STEP // 60} minutes, and best every minute.{cure}"
        )
    return asked or USUAL_STEP * max(1, int(np.ceil((interval or 0) / USUAL_STEP - LATE)))


def choose_grid(
    found: Survey, step: int, bounds: Bounds | None, cell_size: float | None, places: Sequence[Place]
) -> Grid:
    """Cells about as wide as a vacant taxi drives in a step, or larger if there would be too many."""
    boxes = [bounds] if bounds else [_where_taxis_seek(found, tail, places) for tail in TAILS]
    sizes = [cell_size] if cell_size else _cell_sizes(_stride(found, step), latitude=boxes[0][1])
    choices = [(box if bounds else _snapped(box, size), size) for size in sizes for box in boxes]
    fitting = (choice for choice in choices if np.prod(Grid.shape_for(*choice)) <= MAX_CELLS)
    return Grid.covering(*next(fitting, choices[-1]))


def lengthen_step(found: Survey, step: int, grid: Grid) -> int:
    """A longer step where cells are so large that taxis would hardly ever leave them."""
    steps_to_cross = grid.cell_metres / (_stride(found, step) or np.inf)
    return min(LONGEST_STEP, step * round(steps_to_cross)) if steps_to_cross > 2 else step


def _stride(found: Survey, step: int) -> float:
    """The metres that a moving vacant taxi usually covers in a step."""
    return (_median(found.by_speed) or 0) / 3.6 * step


def _cell_sizes(stride: float, latitude: float) -> list[float]:
    """The size that is nearest to the stride, and those above it."""
    degrees = stride / (METRES_PER_DEGREE * np.sqrt(np.cos(np.radians(latitude))))
    return [size for size in CELL_SIZES if size * 1.5 >= degrees] or [CELL_SIZES[-1]]


def _near_a_pickup(trace: Trace) -> np.ndarray:
    """The vacant fixes in the last minutes of each search that found a passenger."""
    fixes = trace.fixes
    vacant = np.flatnonzero(trace.linked & ~fixes.occupied)
    vacant = vacant[vacant < trace.pickups.max(initial=0)]
    last = trace.pickups[np.searchsorted(trace.pickups, vacant)] - 1
    soon = fixes.time[last] - fixes.time[vacant] <= LAST_SECONDS_OF_SEARCH
    return vacant[soon & (fixes.taxi[last] == fixes.taxi[vacant])]


def _where_taxis_seek(found: Survey, tail: float, places: Sequence[Place]) -> Bounds:
    """The box round the seeking but for a `tail` on each side, with the traffic in sight of it.

    It also takes in the named places that taxis come near. Fixes over a degree from the median are ignored.
    """
    seen = found.seen.where(found.seen.counts > 0) if found.seen.counts.any() else Tally.of(found.seen.keys)
    seeking = found.seeking if len(found.seeking.keys) else seen
    centre = _quantiles(seeking, 0.5)
    reach = max(1, np.abs(_points(seeking) - centre).max(1).min())
    seeking, seen = (part.where(np.abs(_points(part) - centre).max(1) <= reach) for part in (seeking, seen))
    low, high = _quantiles(seeking, [tail, 1 - tail])
    traffic_low, traffic_high = _quantiles(seen, [tail, 1 - tail])
    low, high = traffic_low.clip(low - SIGHT, low), traffic_high.clip(high, high + SIGHT)
    margin, points = (high - low) / 10 + 0.002, _points(seen)
    low, high = np.maximum(low - margin, points.min(0)), np.minimum(high + margin, points.max(0))
    for _, lat, lon in places:
        if np.abs(points - (lon, lat)).max(1).min() <= SIGHT:
            low, high = np.minimum(low, (lon, lat)), np.maximum(high, (lon, lat))
    (west, south), (east, north) = low.tolist(), (high + WORLD.cell_size / 2).tolist()
    return west, south, east, north


def _points(tally: Tally) -> np.ndarray:
    """(n, 2): the longitude and latitude of each cell of `WORLD`."""
    lat, lon = WORLD.centre(tally.keys)
    return np.stack([lon, lat], 1)


def _quantiles(tally: Tally, shares: float | list[float]) -> np.ndarray:
    return np.quantile(_points(tally), shares, axis=0, weights=tally.counts, method="inverted_cdf")


def _snapped(box: Bounds, size: float) -> Bounds:
    """The same box, from a south-west corner that is a round number of cells."""
    west, south = (round(float(np.floor(edge / size + 1e-6)) * size, 9) for edge in box[:2])
    return west, south, box[2], box[3]


def _median(tally: Tally) -> int | None:
    if not tally.counts.sum():
        return None
    return int(np.quantile(tally.keys, 0.5, weights=tally.counts, method="inverted_cdf"))
