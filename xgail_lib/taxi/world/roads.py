"""A road map, which a user may supply to say which cells can be reached."""

import json
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import shape

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.grid import EDGE, Grid


def read_roads(path: Path) -> np.ndarray:
    """The lines of a GeoJSON file, as Shapely geometries."""
    unreadable = f"Cannot read roads from {path}. It must be GeoJSON with LineStrings."
    try:
        document = json.loads(path.read_bytes())
        # A feature may have a null geometry, and a bare geometry stands for itself.
        geometries = (feature.get("geometry", feature) for feature in document.get("features", [document]))
        parts = np.array([shape(geometry) for geometry in geometries if geometry], object)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(unreadable) from error
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    lines = parts[shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING]
    if not len(lines):
        raise InputError(unreadable)
    if not (np.abs(shapely.get_coordinates(lines)) <= (180, 90)).all():
        raise InputError(f"The roads in {path} are not longitudes and latitudes. Export them in WGS 84.")
    return lines


def cells_on_roads(lines: np.ndarray, grid: Grid) -> np.ndarray:
    """(cells,) True where a road runs. One along an edge belongs to the cell north or east of it."""
    lat, lon = grid.centre(np.arange(grid.cells))
    low, high = (0.5 + EDGE) * grid.cell_size, (0.5 - EDGE) * grid.cell_size
    boxes = shapely.box(lon - low, lat - low, lon + high, lat + high)
    crossed, _ = shapely.STRtree(lines).query(boxes, predicate="intersects")
    if not len(crossed):
        raise InputError("No road crosses the grid. Check that --roads and the traces cover one city.")
    return np.isin(np.arange(grid.cells), crossed)
