"""A table of cells as CSV, GeoJSON, GeoPackage or GeoTIFF, in WGS 84."""

import csv
import io
import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from xgail_lib.errors import InputError
from xgail_lib.support.storage import write_atomically
from xgail_lib.taxi.world.grid import Grid

Table = dict[str, np.ndarray]
WGS_84 = "EPSG:4326"


def write_cells(table: Table, grid: Grid, path: Path | str, *, overwrite: bool = False) -> Path:
    """Write a `cell_table` in the format that the ending of `path` names."""
    path = Path(path)
    check_destination(path, overwrite)
    write_atomically(path, _FORMATS[path.suffix.lower()][0](table, grid))
    return path


def check_destination(path: Path, overwrite: bool = False) -> None:
    """Refuse at once what could not be written, or would replace a file unasked."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path.name} must end in one of {', '.join(_FORMATS)}, which chooses the format.")
    library = _FORMATS[path.suffix.lower()][1]
    if library and not find_spec(library):
        raise InputError(f"Writing {path.suffix} needs {library}: pip install {library}. Or write .geojson.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} exists already. Choose another name, or replace a file with --overwrite.")


def _csv(table: Table, _: Grid) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), list(table))
    writer.writeheader()
    writer.writerows(_rows(table))
    return text.getvalue().encode()


def _geojson(table: Table, grid: Grid) -> bytes:
    features = [
        {"type": "Feature", "geometry": square.__geo_interface__, "properties": row}
        for square, row in zip(_squares(table, grid), _rows(table), strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False).encode()


def _geopackage(table: Table, grid: Grid) -> bytes:
    from pyogrio.raw import write

    columns = [_with_none(values) if values.dtype.kind == "U" else values for values in table.values()]
    layer = {"layer": "cells", "driver": "GPKG", "geometry_type": "Polygon", "crs": WGS_84}
    write(file := io.BytesIO(), shapely.to_wkb(_squares(table, grid)), columns, list(table), **layer)
    return file.getvalue()


def _geotiff(table: Table, grid: Grid) -> bytes:
    """One named band for each column of numbers. Text that is the same in all cells becomes a tag."""
    import rasterio

    position = ("lat", "lon", "row", "column")
    names = [name for name, values in table.items() if values.dtype.kind != "U" and name not in position]
    bands = np.full((len(names), *grid.shape), np.nan, np.float32)
    bands[:, table["row"], table["column"]] = [table[name] for name in names]
    west, _, _, north = grid.bounds
    where = {"crs": WGS_84, "transform": rasterio.Affine(grid.cell_size, 0, west, 0, -grid.cell_size, north)}
    size = {"count": len(names), "height": grid.rows, "width": grid.columns}
    words = {name: set(values.tolist()) - {""} for name, values in table.items() if values.dtype.kind == "U"}
    with rasterio.MemoryFile() as file:
        with file.open(
            driver="GTiff", dtype="float32", nodata=np.nan, compress="deflate", **where, **size
        ) as image:
            image.write(bands)
            image.descriptions = names
            image.update_tags(**{name: found.pop() for name, found in words.items() if len(found) == 1})
        return file.read()


def _squares(table: Table, grid: Grid) -> np.ndarray:
    half = grid.cell_size / 2
    edges = [table["lon"] - half, table["lat"] - half, table["lon"] + half, table["lat"] + half]
    return shapely.box(*np.round(edges, 8))


def _rows(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*map(_with_none, table.values()), strict=True)]


def _with_none(values: np.ndarray) -> np.ndarray:
    """Plain values, with None for what is missing."""
    plain = values.astype(object)
    plain[values == "" if values.dtype.kind == "U" else np.isnan(values)] = None
    return plain


_FORMATS: dict[str, tuple[Callable[[Table, Grid], bytes], str]] = {
    ".csv": (_csv, ""),
    ".geojson": (_geojson, ""),
    ".gpkg": (_geopackage, "pyogrio"),
    ".tif": (_geotiff, "rasterio"),
    ".tiff": (_geotiff, "rasterio"),
}
