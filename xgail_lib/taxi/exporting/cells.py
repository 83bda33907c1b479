"""One row for each cell that taxis reach: its counts, traffic, policy, minutes to a fare and advice."""

from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.explain.models import Model, as_array
from xgail_lib.taxi.advising.advice import follow, goal_of, minutes_saved
from xgail_lib.taxi.advising.adviser import adviser_for
from xgail_lib.taxi.advising.counts import ANY_HEADING, period_of
from xgail_lib.taxi.advising.drivers import compare_drivers
from xgail_lib.taxi.advising.model import NO_ADVICE
from xgail_lib.taxi.explaining.maps import important_traffic
from xgail_lib.taxi.learning.observations import REACH, WINDOW, Observer, traffic_maps
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import SPLITS, WEEKDAYS, City
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, PICKUP

Table = dict[str, np.ndarray]  # columns of equal length, as `pandas.DataFrame` takes them
TRAFFIC_COLUMNS = ("pickups_per_hour", "taxis_per_hour", "speed_kmh", "waiting_seconds")


def cell_table(city: City, state: int, policy: Model | None = None, *, importance: bool = False) -> Table:
    """Every reachable cell at the day and time of `state`. A missing number is NaN, and missing text "".

    `policy` adds its chance of each action. With `importance` too, each map gets SpatialRISE's signed
    importance for the likeliest direction of the taxi at `state`, in the cells that this taxi sees.
    """
    if importance and policy is None:
        raise InputError("Importance maps need a policy. Run `xgail train` on that folder first.")
    space, cells = city.space, np.flatnonzero(city.reachable)
    lat, lon = np.round(city.grid.centre(cells), 8)
    row, column = np.divmod(cells, city.grid.columns)
    taken = sum(city.by_cell(split) for split in SPLITS)[cells].astype(np.int64)  # type: ignore[index]
    days = ("weekday", "weekend") if city.day_classes == 2 else WEEKDAYS
    table = {"lat": lat, "lon": lon, "row": row, "column": column}
    table |= {
        "day": np.full(len(cells), days[space.day(state)]),
        "time": np.full(len(cells), city.clock(state)),
    }
    table |= {"decisions": taken.sum(1), "pickups": taken[:, PICKUP]}

    names = [*TRAFFIC, *(f"layer_{layer.name}" for layer in city.layers)]
    maps = traffic_maps(city)[space.day(state), space.slot(state)].reshape(len(names), -1)
    table |= dict(zip([*TRAFFIC_COLUMNS, *names[len(TRAFFIC) :]], _tidy(maps[:, cells]), strict=True))
    table |= _advice(city, int(period_of(city, state)), cells)
    if (shares := compare_drivers(city).place_shares) is not None:
        table["top_fifth_extra_minutes"] = _tidy(shares.flat[cells])
    if policy is None:
        return table

    observe = Observer(city)
    batches = np.array_split(space.pack(space.moment(state), cells), len(cells) // 1024 + 1)
    chances = np.concatenate([as_array(policy(observe(batch))) for batch in batches])
    table |= {
        f"policy_{name.replace('-', '_')}": _tidy(p) for name, p in zip(ACTIONS, chances.T, strict=True)
    }
    if importance:
        way = int(policy(observe([state]))[0, :DIRECTIONS].argmax())
        placed = on_the_grid(city, state, important_traffic(policy, observe, state).signed[way][1:])
        table["importance_for"] = np.where(np.isnan(placed[0].flat[cells]), "", ACTIONS[way])
        table |= {
            f"importance_{name}": _tidy(one.flat[cells]) for name, one in zip(names, placed, strict=True)
        }
    return table


def on_the_grid(city: City, state: int, windows: Any) -> np.ndarray:
    """Maps (..., 15, 15) round the taxi at `state`, laid on the city: (..., rows, columns), NaN elsewhere."""
    windows, (rows, columns) = as_array(windows), city.grid.shape
    row, column = divmod(int(city.space.cell(state)), columns)
    padded = np.full((*windows.shape[:-2], rows + 2 * REACH, columns + 2 * REACH), np.nan)
    padded[..., row : row + WINDOW, column : column + WINDOW] = windows
    return padded[..., REACH:-REACH, REACH:-REACH]


def window_coordinates(city: City, state: int) -> tuple[np.ndarray, np.ndarray]:
    """Latitude and longitude (15, 15) of the cells of an observation, or of an importance map, at `state`."""
    lat, lon = city.grid.centre(city.space.cell(state))
    down, across = (np.indices((WINDOW, WINDOW)) - REACH) * city.grid.cell_size
    return lat - down, lon + across


def _advice(city: City, period: int, cells: np.ndarray) -> Table:
    adviser = adviser_for(city)
    plan = adviser.plan(period)
    way, usual = plan.directions[cells, ANY_HEADING], plan.model.usual_minutes[cells, ANY_HEADING]
    saved, low, high = minutes_saved(adviser, period)[:, cells, ANY_HEADING]
    goals = np.array([goal_of(plan, follow(plan, cell, ANY_HEADING)) for cell in cells])
    goal_lat, goal_lon = np.round(city.grid.centre(goals), 8)
    advised, tested = way != NO_ADVICE, adviser.saving.borne_out is not None
    return {
        "usual_minutes": _tidy(usual),
        "minutes": _tidy(usual - saved),
        "saved_low": _tidy(np.where(tested, low, np.nan)),
        "saved_high": _tidy(np.where(tested, high, np.nan)),
        "direction": np.where(advised, np.array(ACTIONS)[way], ""),
        "bearing": np.where(advised, way * 360 / DIRECTIONS, np.nan),
        "toward_lat": np.where(advised, goal_lat, np.nan),
        "toward_lon": np.where(advised, goal_lon, np.nan),
        "visits": adviser.train.visits(period).exits[cells, ANY_HEADING].sum(-1).astype(np.int64),
    }


def _tidy(values: Any) -> np.ndarray:
    return np.round(np.asarray(values, float), 6)
