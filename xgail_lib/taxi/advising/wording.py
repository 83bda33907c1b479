"""What advice calls a cell and a period."""

import numpy as np

from xgail_lib.taxi.world.city import WEEKDAYS, City
from xgail_lib.taxi.world.grid import METRES_PER_DEGREE, metres
from xgail_lib.taxi.world.searches import HOURS_PER_PERIOD, PERIODS_PER_DAY

NEAR_CELLS = 2


def name_of_cell(city: City, cell: int) -> str:
    """ "near" the closest named place within two cells, or else "at" its latitude and longitude."""
    lat, lon = map(float, city.grid.centre(cell))
    distances = [metres(lat, lon, place.lat, place.lon) for place in city.places]
    if min(distances, default=np.inf) <= NEAR_CELLS * city.grid.cell_size * METRES_PER_DEGREE:
        return f"near {city.places[int(np.argmin(distances))].name}"
    return f"at {lat:.4f}, {lon:.4f}"


def name_of_period(city: City, period: int) -> str:
    day, part = divmod(period, PERIODS_PER_DAY)
    days = ("weekdays", "weekends") if city.day_classes == 2 else [f"{name.title()}s" for name in WEEKDAYS]
    return f"{days[day]}, {part * HOURS_PER_PERIOD:02}:00 to {(part + 1) * HOURS_PER_PERIOD:02}:00"
