"""A first look at all the fixes, which settles the grid, the depots and the split of days."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from xgail_lib.taxi.reading import sql
from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, TEST, TRAIN, VALIDATION, day_class
from xgail_lib.taxi.world.folds import DAY_FOLDS
from xgail_lib.taxi.world.grid import EDGE, SLOT_SECONDS, SLOTS, Grid

QUARTER = 900  # seconds; every time zone is a whole number of these from UTC
CELL_SIZES = (0.005, 0.01, 0.02, 0.05)
COMFORTABLE_CELLS = 4000
STREET_PIXELS = 250_000
FEWEST_TO_DEAL = 5  # days, or else half hours, that give every split a share


@dataclass(frozen=True)
class Calendar:
    """For each quarter of an hour that holds a fix: its local time, and its fold of days."""

    quarters: np.ndarray
    moment: np.ndarray  # day class * 288 + slot
    fold: np.ndarray
    days: list[list[str]]  # the local dates that each split draws on
    dealt_by: str  # "day", "half hour" or "quarter hour"

    @property
    def split(self) -> np.ndarray:
        return SPLIT_OF_FOLD[self.fold]

    def look_up(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moment and fold of each Unix time."""
        quarter, seconds = np.divmod(time, QUARTER)
        index = np.searchsorted(self.quarters, quarter)
        return self.moment[index] + seconds // SLOT_SECONDS, self.fold[index]


@dataclass(frozen=True)
class Overview:
    grid: Grid
    calendar: Calendar
    depots: np.ndarray  # (cells,) bool
    streets: np.ndarray  # a picture of the density of fixes, 0 to 255, north up


def look_over(
    partitions: Sequence[Path],
    timezone: str,
    *,
    bounds: tuple[float, float, float, float] | None,
    cell_size: float | None,
    day_classes: int,
    holidays: Collection[date],
) -> Overview:
    with sql.connect(partitions[0].parent) as database:
        files = (file for partition in partitions for file in partition.iterdir())
        database.execute(f"CREATE VIEW fixes AS FROM {sql.parquet(files)}")
        grid = grid_for(bounds or _bounds_without_strays(database), cell_size, snap=bounds is None)
        vacant, total = _count_pixels(database, partitions, grid)
        quarters = database.sql(
            f"SELECT time // {QUARTER} AS quarter, count(*) FROM fixes GROUP BY 1 ORDER BY 1"
        )
        quarter, rows = quarters.fetchnumpy().values()
    calendar = make_calendar(quarter, rows, timezone, day_classes, holidays)
    return Overview(grid, calendar, _depots(vacant, total, grid), _streets(total))


def make_calendar(
    quarters: np.ndarray, rows: np.ndarray, timezone: str, day_classes: int, holidays: Collection[date]
) -> Calendar:
    """Deal whole days to training, test and validation, 3 : 1 : 1, one day class after another.

    Days with under half the usual number of rows go to training. With fewer than five other days,
    half hours are dealt instead, or quarters if there are under five of those.
    """
    zone = ZoneInfo(timezone)
    local = [datetime.fromtimestamp(int(quarter) * QUARTER, zone) for quarter in quarters]
    classes = np.array([day_class(6 if t.date() in holidays else t.weekday(), day_classes) for t in local])
    slots = np.array([(t.hour * 3600 + t.minute * 60) // SLOT_SECONDS for t in local])
    dates = np.array([t.date().isoformat() for t in local])

    _, day = np.unique(
        [f"{kind} {name}" for kind, name in zip(classes, dates, strict=True)], return_inverse=True
    )
    rows_by_day = np.bincount(day, rows)
    usual = np.quantile(rows_by_day, 0.5, weights=rows_by_day, method="inverted_cdf")
    full = rows_by_day >= usual / 2
    halves = np.unique(quarters // 2, return_inverse=True)[1]
    if full.sum() >= FEWEST_TO_DEAL:
        dealt_by, turn = "day", np.where(full, np.cumsum(full) - 1, 0)[day]
    elif halves[-1] + 1 >= FEWEST_TO_DEAL:
        dealt_by, turn = "half hour", halves
    else:
        dealt_by, turn = "quarter hour", np.arange(len(quarters))
    fold = turn % DAY_FOLDS
    split = SPLIT_OF_FOLD[fold]
    days = [sorted(set(dates[split == which].tolist())) for which in (TRAIN, VALIDATION, TEST)]
    return Calendar(np.asarray(quarters), classes * SLOTS + slots, fold, days, dealt_by)


def grid_for(bounds: tuple[float, float, float, float], cell_size: float | None, snap: bool = False) -> Grid:
    """Without a `cell_size`, the finest that keeps the grid small. `snap` moves edges to round numbers."""
    west, south, east, north = bounds
    area = abs((east - west) * (north - south))
    fitting = (size for size in CELL_SIZES if area / size**2 <= COMFORTABLE_CELLS)
    size = next(fitting, CELL_SIZES[-1]) if cell_size is None else cell_size
    if snap:
        west, south = (round(float(np.floor(edge / size + 1e-6)) * size, 9) for edge in (west, south))
    return Grid.covering((west, south, east, north), size)


def _bounds_without_strays(database: sql.Database) -> tuple[float, float, float, float]:
    """The box round the middle 98% of the fixes within a degree of the median, and a tenth more."""
    query = "SELECT floor(lon * 1000) / 1000, floor(lat * 1000) / 1000, count(*) FROM fixes GROUP BY 1, 2"
    lon, lat, rows = database.sql(query).fetchnumpy().values()
    points = np.stack([lon, lat], 1)
    centre = np.quantile(points, 0.5, axis=0, weights=rows, method="inverted_cdf")
    near = np.abs(points - centre).max(1) <= max(1, np.abs(points - centre).max(1).min())
    low, high = np.quantile(points[near], [0.01, 0.99], axis=0, weights=rows[near], method="inverted_cdf")
    margin = (high - low) / 10 + 0.002
    low, high = np.maximum(low - margin, points[near].min(0)), np.minimum(high + margin, points[near].max(0))
    return float(low[0]), float(low[1]), float(high[0]) + 0.001, float(high[1]) + 0.001


def _count_pixels(database: sql.Database, partitions: Sequence[Path], grid: Grid) -> np.ndarray:
    """Vacant fixes and all fixes, on a raster several times finer than the grid."""
    zoom = int(np.clip(np.sqrt(STREET_PIXELS / grid.cells), 1, 16))
    height, width = grid.rows * zoom, grid.columns * zoom
    counts = np.zeros(height * width * 2, np.int64)
    for partition in partitions:  # with so many groups, NumPy counts three times as fast as DuckDB
        fixes = database.sql(f"SELECT lat, lon, occupied FROM {sql.parquet(partition.iterdir())}")
        lat, lon, occupied = fixes.fetchnumpy().values()
        up = np.floor(((lat - grid.south) / grid.cell_size + EDGE) * zoom)
        across = np.floor(((lon - grid.west) / grid.cell_size + EDGE) * zoom)
        inside = (up >= 0) & (up < height) & (across >= 0) & (across < width)
        bins = ((occupied * height + height - 1 - up) * width + across)[inside]
        counts += np.bincount(bins.astype(np.int64), minlength=len(counts))
    return counts.reshape(2, height, width).cumsum(0)


def _depots(vacant_pixels: np.ndarray, all_pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """Cells that hold 1% of all vacant fixes, at ten times the city's odds of being vacant."""
    vacant, total = (
        pixels.reshape(grid.rows, -1, grid.columns, len(pixels) // grid.rows).sum((1, 3)).ravel()
        for pixels in (vacant_pixels, all_pixels)
    )
    occupied = total - vacant
    crowded = vacant >= max(0.01 * vacant.sum(), 1000)
    return crowded & (vacant / (occupied + 1) >= 10 * vacant.sum() / (occupied.sum() + 1))


def _streets(fixes: np.ndarray) -> np.ndarray:
    """Sixteen shades of log density. Pixels with under three fixes stay blank, so no single drive shows."""
    shade = np.log(np.maximum(fixes, 2) / 2)
    brightest = np.quantile(shade[shade > 0], 0.99) if shade.any() else 1
    return (17 * np.ceil(15 * np.minimum(shade / brightest, 1))).astype(np.uint8)
