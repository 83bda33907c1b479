"""Named places and road maps, which a user may supply beside the traces."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.grid import Grid

MAX_PLACES = 210  # their distances fill all but the first row of channel 0
_FIELDS = {"name", "lat", "lon"}
_OTHER_NAMES = {"place": "name", "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon"}


class Place(NamedTuple):
    name: str
    lat: float
    lon: float


def read_places(path: Path | str) -> tuple[Place, ...]:
    """Read a UTF-8 table whose header has the columns name, lat and lon, below any title."""
    form = "It must be UTF-8 CSV with columns name, lat and lon, and at least one row."
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines(keepends=True)
        tables = [list(csv.reader(lines, delimiter=separator)) for separator in ",;\t|"]
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read places from {path} ({error}). {form}") from error
    for rows in tables:
        for top, row in enumerate(rows):
            header = [_OTHER_NAMES.get(name, name) for name in map(str.lower, map(str.strip, row))]
            body = [row for row in rows[top + 1 :] if "".join(row).strip()] if set(header) >= _FIELDS else []
            if body:
                return tuple(_place(path, dict(zip(header, row, strict=False))) for row in body)
    raise InputError(f"Found no places in {path}. {form}")


def _place(path: Path | str, row: dict[str, str]) -> Place:
    with suppress(KeyError, ValueError):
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
