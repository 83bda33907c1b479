"""Named places and road maps, which a user may supply beside the traces."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.grid import Grid

MAX_PLACES = 210  # their distances fill all but the first row of channel 0


class Place(NamedTuple):
    name: str
    lat: float
    lon: float


def read_places(path: Path) -> tuple[Place, ...]:
    """Read a UTF-8 CSV file whose header has the columns name, lat and lon."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = (row for row in csv.reader(file) if any(row))
        name, lat, lon = ([column.strip().lower() for column in header].index(part) for part in Place._fields)
        return tuple(Place(row[name].strip(), float(row[lat]), float(row[lon])) for row in rows)
    except (OSError, ValueError, IndexError, csv.Error) as error:
        raise InputError(
            f"Cannot read places from {path} ({error}). It must be UTF-8 CSV with columns name, lat and lon."
        ) from error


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


def read_roads(path: Path) -> np.ndarray:
    """The straight pieces of every line in a GeoJSON file: (pieces, 2 ends, lon and lat)."""
    try:
        lines = [
            np.array([point[:2] for point in line], float) for line in _lines(json.loads(path.read_bytes()))
        ]
        pieces = np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in lines if len(line) > 1])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read roads from {path}. It must be GeoJSON with LineStrings.") from error
    if not (np.abs(pieces) <= (180, 90)).all():
        raise InputError(f"The roads in {path} are not longitudes and latitudes. Export them in WGS 84.")
    return pieces


def cells_on_roads(pieces: np.ndarray, grid: Grid) -> np.ndarray:
    """(cells,) True where a road runs, found by walking each piece in twentieths of a cell."""
    west, south, east, north = grid.bounds
    near = (pieces.max(1) >= (west, south)).all(1) & (pieces.min(1) <= (east, north)).all(1)
    start, span = pieces[near, 0], pieces[near, 1] - pieces[near, 0]
    points = np.ceil(np.abs(span).max(1, initial=0) / grid.cell_size * 20).astype(int) + 2
    piece = np.repeat(np.arange(len(points)), points)
    share = (np.arange(len(piece)) - (np.cumsum(points) - points)[piece]) / (points[piece] - 1)
    lon, lat = (start[piece] + share[:, None] * span[piece]).T
    on_road = np.isin(np.arange(grid.cells), grid.cell_of(lat, lon))
    if not on_road.any():
        raise InputError("No road crosses the grid. Check that --roads and the traces cover one city.")
    return on_road


def _lines(node: dict[str, Any]) -> Iterator[list[list[float]]]:
    if node["type"] == "LineString":
        yield node["coordinates"]
    elif node["type"] == "MultiLineString":
        yield from node["coordinates"]
    for child in (*node.get("features", ()), *node.get("geometries", ()), node.get("geometry")):
        if child:
            yield from _lines(child)
