"""What advice calls a cell and a period, and which place a user's words mean."""

from difflib import SequenceMatcher

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, METRES_PER_DEGREE, action_of, metres
from xgail_lib.taxi.world.places import Place
from xgail_lib.taxi.world.searches import HOURS_PER_PERIOD, PERIODS_PER_DAY

NEAR_CELLS, KNOWN_CELLS = 2, 8  # how far a place lends its name, and how far it serves as a landmark


def name_of_cell(city: City, cell: int) -> str:
    """A preposition and a name: "near Soho", "at a spot 2.1 km north of Soho", or "at" coordinates."""
    lat, lon = map(float, city.grid.centre(cell))
    distances = [float(metres(lat, lon, place.lat, place.lon)) for place in city.places]
    cells_away = min(distances, default=np.inf) / (city.grid.cell_size * METRES_PER_DEGREE)
    if cells_away > KNOWN_CELLS:
        return f"at {lat:.4f}, {lon:.4f}"
    place = city.places[int(np.argmin(distances))]
    if cells_away <= NEAR_CELLS:
        return f"near {place.name}"
    way = ACTIONS[action_of(place.lat - lat, (lon - place.lon) * np.cos(np.radians(lat)))]
    return f"at a spot {min(distances) / 1000:.1f} km {way} of {place.name}"


def name_of_period(city: City, period: int) -> str:
    day, part = divmod(period, PERIODS_PER_DAY)
    return f"{city.days_of(day)}, {part * HOURS_PER_PERIOD:02}:00 to {(part + 1) * HOURS_PER_PERIOD:02}:00"


def find_place(city: City, name: str) -> Place:
    """The place of that name, whatever its capitals, and with or without "the"."""

    def plain(text: str) -> str:
        return " ".join(text.casefold().split()).removeprefix("the ")

    exact = {place for place in city.places if place.name == name}
    found = exact or {place for place in city.places if plain(place.name) == plain(name)}
    if len(found) > 1:
        spots = " and ".join(f"{place.lat},{place.lon}" for place in sorted(found))
        raise InputError(
            f"There are places called {name!r} at {spots}. Give the one that you mean as LAT,LON."
        )
    if found:
        return found.pop()
    if not city.places:
        raise InputError(f"{name!r} is not LAT,LON, and this city was prepared without --places.")
    names = sorted(
        (place.name for place in city.places),
        key=lambda one: -SequenceMatcher(None, plain(name), plain(one)).ratio(),
    )
    raise InputError(
        f"{name!r} is neither LAT,LON nor a named place. The closest names: {'; '.join(names[:5])}."
    )
