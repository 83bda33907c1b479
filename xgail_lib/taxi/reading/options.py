"""What the user can tell the reader when the files do not."""

import datetime
import re
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.times import zone_of

ROLES = ("id", "time", "lat", "lon", "occupied", "date")


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name.

    columns      role -> header name, or position from 1. The roles are id, time, lat, lon, occupied, and
                 date when day and clock stand apart. The id may also be "file" or "folder", or
                 "file+NAME" or "folder+NAME" when each of those numbers its taxis afresh.
    vacant       the status that means vacant, or several with commas between
    occupied     likewise; rows with any other status are dropped and counted
    timezone     the city's, as an IANA name; by default, looked up from the coordinates
    date         YYYY-MM-DD, for files that give only the time of day
    day_first    whether 01/02/2016 is in February; needed only when no date in the files settles it
    time_format  a strptime pattern, for a spelling that the reader does not know
    encoding     of text files; by default UTF-8, or what a byte-order mark says
    times_in     the clock of times that carry no offset: "local", "UTC", "+08:00" or an IANA name
    id_pattern   a regular expression that finds the taxi in the name of its file or folder
    """

    columns: Mapping[str, str] | None = None
    vacant: str | None = None
    timezone: str | None = None
    date: str | None = None
    occupied: str | None = None
    day_first: bool | None = None
    time_format: str | None = None
    encoding: str | None = None
    times_in: str | None = None
    id_pattern: str | None = None

    def __post_init__(self) -> None:
        for role in self.columns or {}:
            if role not in ROLES:
                raise InputError(f"--columns has no role {role!r}. The roles are {', '.join(ROLES)}.")
        try:
            zoneinfo.ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (KeyError, ValueError, OSError) as error:
            cure = "Give --timezone an IANA name, such as Asia/Shanghai or America/Los_Angeles."
            raise InputError(f"{self.timezone!r} is not a time zone. {cure}") from error
        try:
            datetime.date.fromisoformat(str(self.date or "2000-01-01"))
        except ValueError as error:
            raise InputError(f"{self.date!r} is not a day. Write --date as YYYY-MM-DD.") from error
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            cure = "Give --encoding a name such as gbk, cp1252 or utf-16."
            raise InputError(f"{self.encoding!r} is not an encoding. {cure}") from error
        if self.times_in not in (None, "local") and not zone_of(str(self.times_in)):
            cure = "Give --times-in local, UTC, an offset such as +08:00, or an IANA name."
            raise InputError(f"{self.times_in!r} is not a clock. {cure}")
        try:
            re.compile(self.id_pattern or "")
        except re.error as error:
            raise InputError(f"--id-pattern is not a regular expression: {error}.") from error


def parse_columns(text: str) -> dict[str, str]:
    """Turn "id=plate,time=2" into {"id": "plate", "time": "2"}."""
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in text.split(",")]
    columns = {pair[0].lower(): pair[-1] for pair in pairs if len(pair) == 2 and all(pair)}
    if len(columns) < len(pairs):
        cure = "Name each role once, as in id=plate,time=2,lat=y,lon=x,occupied=status."
        raise InputError(f"Cannot understand --columns {text!r}. {cure}")
    return columns
