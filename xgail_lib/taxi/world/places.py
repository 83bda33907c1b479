"""Named places, which a user may supply beside the traces."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xgail_lib.errors import InputError
from xgail_lib.support.tables import read_table
from xgail_lib.taxi.world.grid import Grid

MAX_PLACES = 210  # their distances fill all but the first row of channel 0
_OTHER_NAMES = {"place": "name", "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon"}


class Place(NamedTuple):
    name: str
    lat: float
    lon: float


def read_places(path: Path | str) -> tuple[Place, ...]:
    """Read a UTF-8 table whose header has the columns name, lat and lon, below any title."""
    rows = read_table(Path(path), Place._fields, _OTHER_NAMES)
    if not rows:
        raise InputError(f"Found no places in {path}. It needs a row with a name, lat and lon.")
    return tuple(_place(path, row) for row in rows.values())


def _place(path: Path | str, row: dict[str, str]) -> Place:
    with suppress(ValueError):
        if name := " ".join(row["name"].replace("\0", "").split()):
            return Place(name, *(float(row[axis].replace(",", ".")) for axis in ("lat", "lon")))
    shown = ", ".join(row.values())[:80]
    raise InputError(
        f"The row {shown!r} of {path} lacks a name, a latitude or a longitude. Mend or delete it."
    )


def check_places(places: tuple[Place, ...], grid: Grid) -> None:
    edges = ", ".join(f"{edge:g}" for edge in grid.bounds)
    if len(places) > MAX_PLACES:
        raise InputError(f"{len(places)} places are past the limit of {MAX_PLACES}. Keep the best known.")
    for place in places:
        if grid.cell_of(place.lat, place.lon) < 0:
            raise InputError(
                f"The place {place.name!r} at {place.lat}, {place.lon} is outside the grid ({edges}). "
                "Remove it, or widen --bounds."
            )
