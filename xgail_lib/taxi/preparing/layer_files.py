"""Reading the points or polygons of a layer, each with its value and its time."""

import json
import math
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import shapely
from shapely.geometry import shape

from xgail_lib.errors import InputError
from xgail_lib.support.tables import read_table
from xgail_lib.taxi.world.city import WEEKDAYS

MAX_BYTES = 100_000_000
DAYS = {"": range(7), "weekday": range(5), "weekend": range(5, 7)} | {
    name: range(number, number + 1) for number, name in enumerate(WEEKDAYS)
}
_OTHER_NAMES = {
    **dict.fromkeys(("time", "from", "date", "datetime", "timestamp"), "start"),
    **dict.fromkeys(("to", "until"), "end"),
    **dict.fromkeys(("longitude", "lng", "long"), "lon"),
    "latitude": "lat",
    "wkt": "geometry",
}
_KNOWN = {"geometry", "lat", "lon", "start", "end", "hour", "day", "id", "fid", "name"}
_ID_ENDINGS = ("_id", "_code", "objectid")
_OTHER_FORMATS = (".gpkg", ".shp", ".tif", ".tiff", ".kml", ".xlsx", ".parquet", ".zip")
_AREAS, _POINTS = ("Polygon", "MultiPolygon"), ("Point", "MultiPoint")


class When(NamedTuple):
    """Dates and times, or times of day on some `days` of the week. Without a `start` it lasts all day."""

    start: datetime | time | None
    end: datetime | time | None
    days: range


class Feature(NamedTuple):
    shape: shapely.Geometry
    value: float
    when: When


def read_features(path: Path, name: str) -> list[Feature]:
    """From GeoJSON, or from CSV with columns lat and lon or a column of WKT."""
    if not path.is_file():
        raise InputError(f"There is no file {path} for the layer {name!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB. Sum it by area and hour.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"A layer is read from CSV or GeoJSON. Save {path} as GeoJSON, in WGS 84.")
    rows = _geojson_rows(path) if path.suffix.lower() in (".geojson", ".json") else _csv_rows(path)
    if not rows:
        raise InputError(f"{path} holds no point or polygon.")
    column = _value_column(path, name, list(rows.values()))
    features = []
    for where, row in rows.items():
        try:
            features.append(Feature(_shape(row), _number(row.get(column)) if column else 1.0, _when(row)))
        except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
            raise InputError(f"Cannot use {where} of {path}: {error}. Mend or delete it.") from error
    if not (abs(shapely.total_bounds([feature.shape for feature in features])) <= (180, 90, 180, 90)).all():
        raise InputError(
            f"The coordinates in {path} are not longitudes and latitudes. Check their order, and "
            "reproject the file to WGS 84 (EPSG:4326)."
        )
    if len({feature.shape.geom_type in _AREAS for feature in features}) > 1:
        raise InputError(f"{path} mixes points and polygons. Give each kind a layer of its own.")
    return features


def _geojson_rows(path: Path) -> dict[str, dict[str, Any]]:
    try:
        document = json.loads(path.read_bytes())
        features = document.get("features", [document])
        return {
            f"feature {number}": _plain_names(path, feature.get("properties") or {})
            | {"geometry": feature["geometry"]}
            for number, feature in enumerate(features, 1)
        }
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a GeoJSON collection of features.") from error


def _csv_rows(path: Path) -> dict[str, dict[str, Any]]:
    place_names = {name: role for name, role in _OTHER_NAMES.items() if role in ("lat", "lon", "geometry")}
    try:
        rows = read_table(path, ("lat", "lon"), place_names)
    except InputError as without_points:
        try:
            rows = read_table(path, ("geometry",), place_names)
        except InputError:
            raise InputError(f"{without_points} For polygons, give a column of WKT, or GeoJSON.") from None
    return {f"line {line}": _plain_names(path, row) for line, row in rows.items()}


def _plain_names(path: Path, row: dict[str, Any]) -> dict[str, Any]:
    plain = {_OTHER_NAMES.get(key.lower(), key.lower()): value for key, value in row.items()}
    if len(plain) < len(row):
        raise InputError(
            f"Two of the columns {', '.join(row)} in {path} mean the same. Give a date and its time in one."
        )
    return plain


def _value_column(path: Path, name: str, rows: list[dict[str, Any]]) -> str | None:
    """The column called "value" or by the layer's name. With no column of numbers, features are counted."""
    columns = {column for row in rows for column in row}
    if named := [column for column in (name.lower(), "value") if column in columns]:
        return named[0]
    unknown = (column for column in columns - _KNOWN if column and not column.endswith(_ID_ENDINGS))
    others = sorted(column for column in unknown if _is_number(rows[0].get(column)))
    if others:
        raise InputError(
            f"Which column of {path} holds the values: {', '.join(others)}? Call it value, or give "
            f"the layer its name. To count the features, delete those columns."
        )
    return None


def _shape(row: dict[str, Any]) -> shapely.Geometry:
    given = row.get("geometry")
    if isinstance(given, dict):
        found = shape(given)
    elif given:
        found = shapely.from_wkt(given)
    else:
        found = shapely.Point(_number(row.get("lon")), _number(row.get("lat")))
    if found.is_empty or found.geom_type not in (*_AREAS, *_POINTS):
        raise ValueError("it is not a point or a polygon")
    return found


def _number(given: Any) -> float:
    if not _is_number(given):
        raise ValueError(f"{given or ''!r} is not a number")
    whole, comma, rest = str(given).partition(",")
    if comma and len(rest) == 3 and whole.lstrip("-") != "0":
        raise ValueError(f"the comma in {given!r} may mark thousands or decimals")
    return float(str(given).replace(",", "."))


def _is_number(given: Any) -> bool:
    try:
        return math.isfinite(float(str(given).replace(",", ".")))
    except ValueError:
        return False


def _when(row: dict[str, Any]) -> When:
    start, end, hour, day = (
        "" if row.get(key) is None else str(row[key]).strip() for key in ("start", "end", "hour", "day")
    )
    days = DAYS.get(day.lower().removesuffix("s"))
    if days is None:
        raise ValueError(f"the day {day!r} is not weekday, weekend or a day's name")
    if hour:
        if start:
            raise ValueError("it has both an hour and a time; give a date and its time in one column")
        start = f"{_number(hour):g}:00"
    first, last = _moment(start), _moment(end)
    if last is not None and type(first) is not type(last):
        raise ValueError("its start and end must both be times of day, or both have dates")
    if isinstance(first, datetime) and ":" not in (end or start):  # a date alone stands for the whole day
        last = (last if isinstance(last, datetime) else first) + timedelta(days=1)
    return When(first, last, days)


def _moment(text: str) -> datetime | time | None:
    try:
        if not text:
            return None
        if ":" in text[:3]:
            hour, *rest = map(int, text.split(":"))
            return time(0 if hour == 24 else hour, *rest)  # type: ignore[arg-type]
        return datetime.fromisoformat(text)
    except (ValueError, TypeError):
        raise ValueError(f"{text!r} is not a time such as 18:30 or 2016-07-01 18:30") from None
