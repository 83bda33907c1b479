"""Which column holds the taxi, the time, the place and the flag."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.flags import MAX_STATUSES, looks_like_flag
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.taxis import names_of_taxis
from xgail_lib.taxi.reading.times import spelling_of

# For each role, names in order of trust: a column called "id" beside "taxi_id" is a row number.
_NAMES = {
    "id": (
        "taxi taxiid taxino cab cabid vehicle vehicleid vehiclenum vehicleno vehiclenumber carid car carno "
        "plate plateno platenumber licenseplate medallion 车牌 车牌号 车辆标识 车辆id 车辆编号 出租车id",
        "driver driverid device deviceid userid",
        "id uid",
    ),
    "time": (
        "time timestamp datetime gpstime gpsdatetime unixtime epoch ts localtime stime timeutc utctime "
        "timestamputc datetimeutc timems timestampms trackedat 时间 定位时间 gps时间",
        "t utc gmt date",
    ),
    "lat": ("lat latitude gpslat gpslatitude 纬度", "latitudeofthepoint", "y"),
    "lon": ("lon lng long longitude gpslon gpslng gpslongitude 经度", "longitudeofthepoint", "x"),
    "occupied": (
        "occupied isoccupied occupancy occ hired haspassenger 载客 载客状态",
        "status state flag openstatus taxistatus occupancystatus passenger 状态 运营状态",
        "vacant isvacant empty isempty free available 空车",
    ),
    "date": ("date dateutc utcdate 日期", "day dt"),
}
_KNOWN = {name for tiers in _NAMES.values() for tier in tiers for name in tier.split()}
_FLAG_MARKS = dict.fromkeys(_NAMES["occupied"][0].split(), "occupied")
_FLAG_MARKS |= dict.fromkeys([*_NAMES["occupied"][-1].split(), "kongche"], "vacant")
_WORDS = {"id": "taxi", "time": "time", "lat": "latitude", "lon": "longitude", "occupied": "occupied flag"}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?|[0-9]*[.,][0-9]+)([eE][-+]?[0-9]+)?")
_DAY = re.compile(r"(19|20)\d\d[-_./]?[01]\d[-_./]?[0-3]\d|\d\d?[-./]\d\d?[-./]\d{4}")
_CABSPOTTING = {"lat": 0, "lon": 1, "occupied": 2, "time": 3}


@dataclass(frozen=True)
class Sample:
    """The first rows of some files that share a layout."""

    names: list[PurePosixPath]
    header: list[str]  # blank for a column without a name
    rows: list[list[str]]
    has_header: bool

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if row[column]]

    def mostly(self, column: int, test: Callable[[str], object]) -> bool:
        values = self.values(column)
        return 2 * sum(bool(test(value)) for value in values) > len(values)

    def label(self, column: int) -> str:
        return repr(self.header[column]) if self.header[column] else f"column {column + 1}"

    def where(self, wanted: Callable[[str], object], taken: Iterable[int] = ()) -> list[int]:
        """The columns, other than those `taken`, whose values are mostly `wanted`."""
        free = sorted(set(range(len(self.header))) - set(taken))
        return [column for column in free if self.mostly(column, wanted)]


@dataclass(frozen=True)
class Columns:
    """Positions from 0 by role. A row's taxi is its file's entry in `taxis`, followed by its id if any."""

    at: dict[str, int]
    taxis: list[str]
    flag_marks: str | None  # "vacant" or "occupied", if the column's name says what 1 means
    description: str  # names no file or taxi


@lru_cache(maxsize=2**12)
def number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def count_known_names(names: Iterable[str], options: ReadOptions) -> int:
    named = (_simple(re.sub(r"^(file|folder)\+", "", str(name))) for name in (options.columns or {}).values())
    return len({*map(_simple, names)} & {*_KNOWN, *(name for name in named if not name.isdecimal())})


def find_columns(sample: Sample, options: ReadOptions) -> Columns:
    """Use what is given, then the header's names; with no header, what the values leave no doubt about."""
    given = {role: str(name) for role, name in (options.columns or {}).items()}
    named_by, _, within = given.get("id", "").partition("+")
    if named_by in ("file", "folder") and given["id"] not in sample.header:
        given["id"] = within
    else:
        named_by, within = "file" if options.id_pattern and "id" not in given else "", ""
    roles = [role for role in _WORDS if role != "id" or within or not named_by]
    at = {role: _position(sample, name) for role, name in given.items() if role != "id" or "id" in roles}
    if len(set(at.values())) < len(at):
        raise InputError("--columns gives one column two roles. Give each role its own column.")
    _match_names(sample, [*roles, "date"] if sample.has_header else ["date", *roles], at)
    if not sample.has_header:
        _match_values(sample, roles, at)
    missing = [role for role in roles if role not in at]
    # A file may be one taxi's, but not if it has a spare column that could name taxis.
    if missing == ["id"] and not any(_could_name_taxis(sample, at) for at in sample.where(bool, at.values())):
        missing, named_by = ["id"] if sample.names[0].name == "the frame" else [], "file"
    taxis = names_of_taxis(sample.names, named_by, options.id_pattern, only_a_prefix=bool(within))
    if (
        named_by
        and "id" not in given
        and not options.id_pattern
        and all(_DAY.fullmatch(name) for name in taxis)
    ):
        missing.append("id")
    _check_degrees(sample, at)
    if missing:
        raise InputError(_ask_for(sample, missing, at))
    found = [f"{_WORDS[role]} from {_safe_label(sample, at[role], options)}" for role in _WORDS if role in at]
    description = f"Took {', '.join(found)}{f', and taxis from {named_by} names' if named_by else ''}."
    return Columns(at, taxis, _FLAG_MARKS.get(_simple(sample.header[at["occupied"]])), description)


def _safe_label(sample: Sample, column: int, options: ReadOptions) -> str:
    """Reports quote this, so it is never a name that could be a value, such as a plate."""
    is_known = count_known_names([sample.header[column]], options)
    return sample.label(column) if is_known else f"column {column + 1}"


def _simple(name: str) -> str:
    """ "Time (s)" and " TIME" are both "time"."""
    return re.sub(r"[(\[].*|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _position(sample: Sample, name: str) -> int:
    for spelt in (str, _simple):
        matches = [index for index, other in enumerate(sample.header) if spelt(other) == spelt(name) != ""]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(f"{sample.names[0]} has several columns called {name!r}. Give its position.")
    if name.isdecimal() and 1 <= int(name) <= len(sample.header):
        return int(name) - 1
    raise InputError(f"{sample.names[0]} has no column {name!r}. {_offer(sample)} Correct --columns.")


def _match_names(sample: Sample, roles: list[str], at: dict[str, int]) -> None:
    header = sample.header
    for role in roles:
        for tier in () if role in at else _NAMES[role]:
            matches = [
                i for i, name in enumerate(header) if _simple(name) in tier.split() and i not in at.values()
            ]
            if matches and role == "occupied" and _simple(header[matches[0]]) not in _FLAG_MARKS:
                matches += _other_flags(sample, [*matches, *at.values()])  # "status" may be the receiver's
            if len(matches) > 1:
                choices = " and ".join(map(sample.label, matches))
                raise InputError(
                    f"In {sample.names[0]}, {choices} could each be the {_WORDS.get(role, role)}. "
                    f"Choose one with --columns {role}=NAME, or give its position."
                )
            if matches:
                at[role] = matches[0]
                break


def _other_flags(sample: Sample, taken: list[int]) -> list[int]:
    """Columns in which two values that could be a flag's take turns, and nothing else occurs."""
    values = {column: set(sample.values(column)) for column in sample.where(looks_like_flag, taken)}
    return [column for column, seen in values.items() if len(seen) == 2 and all(map(looks_like_flag, seen))]


def _match_values(sample: Sample, roles: list[str], at: dict[str, int]) -> None:
    def settle(role: str, candidates: list[int]) -> None:
        if role in roles and role not in at and len(candidates) == 1:
            at[role] = candidates[0]

    is_cabspotting = all(name.name.startswith("new_") for name in sample.names) and len(sample.header) == 4
    if not at and is_cabspotting and sample.where(_is_degrees) == [0, 1] and sample.mostly(3, spelling_of):
        at.update(_CABSPOTTING)
    settle("time", sample.where(spelling_of, at.values()))
    if at.get("time") and at["time"] - 1 in sample.where(_DAY.fullmatch, at.values()):
        at.setdefault("date", at["time"] - 1)
    degrees = sample.where(_is_degrees, at.values())
    if len(degrees) == 2:
        # Only a longitude can pass 90 degrees. Nearer Greenwich, the values cannot tell the two apart.
        settle("lon", [column for column in degrees if sample.mostly(column, lambda cell: _size(cell) > 90)])
    for role, other in (("lat", "lon"), ("lon", "lat")):
        if other in at:
            settle(role, sample.where(_is_degrees, at.values()))
    # A parked taxi's speed is 0 too, so any other column of a few small codes leaves the flag in doubt.
    codes = sample.where(lambda cell: looks_like_flag(cell) or len(cell) == 1, at.values())
    flags = [column for column in codes if len(set(sample.values(column))) <= MAX_STATUSES or not column]
    if len(flags) == 2 and flags[0] == 0:
        # Small ids in the first column look like flags, but they never change, or they pass 1.
        first, second = (set(sample.values(column)) for column in flags)
        if len(second) > 1 and (len(first) == 1 or not all(map(looks_like_flag, first))):
            flags = flags[1:]
    settle("occupied", flags)
    if sample.where(bool, at.values()) == [0]:
        settle("id", [0])


def _size(cell: str) -> float:
    return abs(number(cell) or 0)


def _is_degrees(cell: str) -> bool:
    return _size(cell) <= 180 and _size(cell) % 1 > 0


def _could_name_taxis(sample: Sample, column: int) -> bool:
    """Anything but a known measurement or a fraction may be an id."""
    measures = "speed|velocity|heading|direction|bearing|angle|alt|accuracy|hdop|sat|geom|速度|方向"
    measured = re.search(measures, _simple(sample.header[column]))
    return not measured and not sample.mostly(column, lambda cell: _size(cell) % 1)


def _check_degrees(sample: Sample, at: dict[str, int]) -> None:
    name = sample.names[0]
    if "lat" in at and "lon" in at:
        huge = [c for c in sample.where(lambda cell: _size(cell) > 360) if c in (at["lat"], at["lon"])]
    else:
        huge = sample.where(lambda cell: _size(cell) > 360 and _size(cell) % 1)
        huge = huge if len(huge) > 1 and len(sample.where(_is_degrees)) < 2 else []
    if huge:
        raise InputError(
            f"The coordinates in {name}, such as {sample.values(huge[0])[0]}, are not degrees: they look "
            "projected (in metres) or scaled. Convert them to WGS84 latitude and longitude first."
        )
    if "lat" in at and sample.mostly(at["lat"], lambda cell: _size(cell) > 90):
        raise InputError(
            f"In {name}, {sample.label(at['lat'])} holds values past 90, so it cannot be the latitude. If "
            "latitude and longitude are swapped, say which is which with --columns lat=...,lon=..."
        )


def _offer(sample: Sample) -> str:
    if not sample.has_header:
        return f"It has no header, and its first row is {', '.join(sample.rows[0])[:200]!r}."
    garbled = " Some are not in this encoding: give --encoding." if "\ufffd" in "".join(sample.header) else ""
    return f"Its columns are {', '.join(map(repr, sample.header[:30]))}.{garbled}"


def _ask_for(sample: Sample, missing: list[str], at: dict[str, int]) -> str:
    wanted = " or the ".join(_WORDS[role] for role in missing)
    kind = "a name or a position" if sample.has_header else "a position from 1"
    message = (
        f"Cannot tell which column of {sample.names[0]} holds the {wanted}. "
        f"{_offer(sample)} Give --columns {','.join(f'{role}=...' for role in missing)}, each {kind}."
    )
    if "id" in missing:
        message += " If each file or folder is one taxi's, give id=file or id=folder."
    if "occupied" in missing:
        message += " If the flag is not 0 for a vacant taxi, give --vacant too."
    if "date" not in at and at.get("time") in sample.where(lambda cell: spelling_of(cell) == "clock"):
        message += " The times have no date, so --date YYYY-MM-DD is needed too."
    return message
