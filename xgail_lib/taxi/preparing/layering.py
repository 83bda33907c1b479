"""Laying a user's points or polygons over a city's cells, and over the half hours of its usual week."""

import re
from collections.abc import Collection, Mapping
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import shapely
from scipy import sparse

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.layer_files import Feature, When, read_features
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import City, day_class
from xgail_lib.taxi.world.grid import Grid
from xgail_lib.taxi.world.layers import Layer

MAX_LAYERS = 6
DAY, HOUR, HALF_HOUR = 24 * 60, 60, 30  # minutes
SUNDAY = 6


def check_layers(files: Mapping[str, Path]) -> None:
    """Refuse a bad name or file before the traces are read."""
    if len(files) > MAX_LAYERS:
        raise InputError(f"{len(files)} layers are past the limit of {MAX_LAYERS}.")
    taken = [*TRAFFIC, "jams"]
    for name, path in files.items():
        if not re.fullmatch(r"\w[\w -]{0,29}", name):
            raise InputError(f"A layer's name is up to 30 letters, digits, spaces or hyphens, not {name!r}.")
        if name.lower() in taken:
            raise InputError(f"There is a map called {name!r} already. Give the layer another name.")
        taken.append(name.lower())
        read_features(Path(path), name)


def lay_over(city: City, name: str, path: Path, holidays: Collection[date] = ()) -> Layer:
    """Points add their values to their cell. A polygon adds its value times the share of the cell it covers.

    Decisions are summed over days, so a dated feature is averaged over all the city's days of its class.
    """
    features = read_features(path, name)
    in_space = _cell_shares([feature.shape for feature in features], city.grid)
    if not in_space.nnz:
        raise InputError(f"Nothing in {path} lies on the city's grid. Are latitude and longitude swapped?")
    in_time = _period_shares(features, city, holidays)
    amounts = sparse.diags_array([feature.value for feature in features])
    values = (in_time.T @ amounts @ in_space).toarray().astype(np.float32)
    if not in_time.nnz:
        raise InputError(f"Nothing in {path} falls on a day of the traces. Check its dates.")
    if np.ptp(values[:, city.reachable.ravel()]) == 0:
        raise InputError(f"The layer {name!r} is the same wherever and whenever taxis drive. Check {path}.")
    return Layer(name, values.reshape(city.day_classes, DAY // HALF_HOUR, *city.grid.shape))


def _cell_shares(shapes: list[shapely.Geometry], grid: Grid) -> sparse.csr_array:
    """(features, cells). A series repeats its shapes, so each distinct one is laid over the grid once."""
    numbers: dict[bytes, int] = {}
    which = [numbers.setdefault(key, len(numbers)) for key in shapely.to_wkb(shapes)]
    distinct = shapely.from_wkb(list(numbers))
    if shapely.get_dimensions(distinct[0]) == 0:
        points, shape = shapely.get_coordinates(distinct, return_index=True)
        cell = grid.cell_of(points[:, 1], points[:, 0])
        shape, cell = shape[cell >= 0], cell[cell >= 0]
        share = np.ones(len(cell))
    else:
        lat, lon = grid.centre(np.arange(grid.cells))
        half, areas = grid.cell_size / 2, shapely.make_valid(distinct)
        boxes = shapely.box(lon - half, lat - half, lon + half, lat + half)
        shape, cell = shapely.STRtree(boxes).query(areas, predicate="intersects")
        share = (shapely.area(shapely.intersection(areas[shape], boxes[cell])) / grid.cell_size**2).round(6)
    return sparse.csr_array((share, (shape, cell)), (len(distinct), grid.cells))[which]


def _period_shares(features: list[Feature], city: City, holidays: Collection[date]) -> sparse.csr_array:
    """(features, day classes * 48): the share of each half hour of the week for which each feature lasts."""
    zone = ZoneInfo(city.summary["timezone"])
    dates = sorted({date.fromisoformat(day) for days in city.summary["days"].values() for day in days})
    weekdays = [SUNDAY if day in holidays else day.weekday() for day in dates]
    midnights = np.array([day.toordinal() * DAY for day in dates])

    def minutes(moment: datetime | time) -> float:
        """Since midnight, or for a date since the year 1, by the local clock."""
        if isinstance(moment, time):
            return moment.hour * HOUR + moment.minute + moment.second / 60
        local = moment.astimezone(zone) if moment.tzinfo else moment
        return local.toordinal() * DAY + minutes(local.time())

    whens = list(dict.fromkeys(feature.when for feature in features))
    starts = np.unique([minutes(when.start) for when in whens if when.start is not None])
    usual_length = np.diff(starts).min(initial=HOUR)

    def shares(when: When) -> np.ndarray:
        start = 0 if when.start is None else minutes(when.start)
        end = start + (DAY if when.start is None else usual_length) if when.end is None else minutes(when.end)
        if isinstance(when.start, datetime):
            if end <= start:
                raise InputError(f"A layer's feature ends at {when.end}, which is not after its start.")
            return _mean_by_class(_covered(start - midnights, end - midnights), weekdays, city.day_classes)
        end += DAY * (end <= start)  # past midnight
        today, tomorrow = _covered(np.array([start, start - DAY]), np.array([end, end - DAY]))
        week = [today * (day in when.days) + tomorrow * ((day - 1) % 7 in when.days) for day in range(7)]
        return _mean_by_class(np.array(week), list(range(7)), city.day_classes)

    number = {when: index for index, when in enumerate(whens)}
    return sparse.csr_array(np.array([*map(shares, whens)]))[[number[feature.when] for feature in features]]


def _covered(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(spans, 48): how much of each half hour of a day lies between these minutes of it."""
    edges = np.arange(0, DAY + 1, HALF_HOUR)
    return np.diff(edges.clip(starts[:, None], ends[:, None])) / HALF_HOUR


def _mean_by_class(by_day: np.ndarray, weekdays: list[int], day_classes: int) -> np.ndarray:
    in_class = np.array([day_class(day, day_classes) for day in weekdays]) == np.arange(day_classes)[:, None]
    return (in_class @ by_day / np.maximum(in_class.sum(1, keepdims=True), 1)).ravel()
