"""Settling how each table's values become fixes, before the one pass that converts them."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql, times
from xgail_lib.taxi.reading.columns import Columns, Sample, find_columns
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.tables import Piece, Table

_NUMERIC_SPELLINGS = ("unix", "compact", "serial")
# A day, less any midnight, then a bar and a clock. The day's mark, if it has one, moves to the end.
_DAY_AND_CLOCK = r"(?i)(?:[ T]00:00:00(?:\.0+)?)? ?(z|utc|gmt|\+\d\d(?::?\d\d)?|-\d\d:\d\d)?\|(.*)", r" \2\1"


@dataclass(frozen=True, eq=False)
class Plan:
    """One table's columns, as SQL."""

    table: Table
    sample: Sample
    columns: Columns
    options: ReadOptions

    @classmethod
    def of(cls, table: Table, database: sql.Database, options: ReadOptions) -> "Plan":
        sample = table.sample(database)
        return cls(table, sample, find_columns(sample, options), options)

    def label(self, role: str) -> str:
        return f"{self.sample.label(self.columns.at[role])} of {self.table.files[0].name}"

    def pieces(self) -> Iterator[Piece]:
        return self.table.pieces(self._numeric)

    def rows(self, piece: Piece, day_first: bool) -> str:
        """SQL for `file_index`, the numbers time, lat and lon, and the words id, status and mark."""
        at = self.columns.at
        seconds, has_marks = self._seconds(day_first)
        # The first two tests spare most rows the third.
        mark = f"""CASE WHEN stamp LIKE '____-__-_____:__:__' THEN '' WHEN stamp LIKE '%T__:__:%Z' THEN 'Z'
            ELSE regexp_extract(stamp, '{times.MARK}', 1) END"""
        filled = " OR ".join(f"c{column} IS NOT NULL" for column in at.values())
        return f"""(
            SELECT file_index, {seconds} AS time, {self._number("lat")} AS lat, {self._number("lon")} AS lon,
                {f"c{at['id']}" if "id" in at else "''"} AS id, c{at["occupied"]} AS status, mark
            FROM (SELECT *, {mark if has_marks else "''"} AS mark
                FROM (SELECT *, {self.stamps[0]} AS stamp FROM {piece.rows} WHERE {filled})))"""

    @cached_property
    def stamps(self) -> tuple[str, list[str]]:
        """SQL for the text of day and time together, and examples of it."""
        at, sample = self.columns.at, self.sample
        time, examples = f"c{at['time']}::VARCHAR", sample.values(at["time"])
        time = f"if({time} LIKE ' %' OR {time} LIKE '% ', trim({time}), {time})"  # trim alone is slow
        if self._uses_date:
            both = f"trim(c{at['date']}::VARCHAR) || '|' || {time}"
            examples = [
                re.sub(*_DAY_AND_CLOCK, f"{row[at['date']]}|{row[at['time']]}") for row in sample.rows
            ]
            return f"regexp_replace({both}, '{_DAY_AND_CLOCK[0]}', '{_DAY_AND_CLOCK[1]}')", examples
        if self.clock_only and self.options.date:
            day = datetime.date.fromisoformat(str(self.options.date))
            return f"('{day} ' || {time})", [f"{day} {example}" for example in examples]
        return time, examples

    @cached_property
    def clock_only(self) -> bool:
        """Whether the day must come from another column or from --date."""
        if pattern := self.options.time_format:
            return not re.search("%-?[YyGcx]", pattern)
        return times.commonest_spelling(self.sample.values(self.columns.at["time"])) == "clock"

    @cached_property
    def spelling(self) -> str | None:
        if self._time_type.startswith("TIMESTAMP"):
            return "typed"
        return "pattern" if self.options.time_format else times.commonest_spelling(self.stamps[1])

    def clock(self, mark: str) -> str:
        """Whose clock a row with this `mark` is on, as `times.to_utc` takes it."""
        pattern = self.options.time_format if self.spelling == "pattern" else None
        if self.spelling == "unix" or "ZONE" in self._time_type or "%z" in (pattern or ""):
            return "UTC"
        if times.zone_of(mark := mark.strip()):
            return mark
        if self.options.times_in:
            return self.options.times_in.replace("local", "")
        header, at = self.sample.header, self.columns.at
        for name in filter(
            None, [pattern, header[at["time"]], header[at["date"]] if self._uses_date else ""]
        ):
            if (named := mark or times.mark_in(name)) is None:
                raise InputError(
                    f"Cannot tell from {name!r} whether the times in {self.table.files[0].name} are local or "
                    "in UTC. Give --times-in local, or --times-in UTC."
                )
            mark = named
        return mark or ("UTC" if "INT96" in self._time_type else "")  # Spark and Hive store instants so

    @property
    def _time_type(self) -> str:
        return dict(enumerate(self.table.layout.types)).get(self.columns.at["time"], "")

    @property
    def _uses_date(self) -> bool:
        return "date" in self.columns.at and (self.clock_only or "date" in (self.options.columns or {}))

    @cached_property
    def _numeric(self) -> set[int]:
        """The columns that hold numbers with a decimal point, not a comma."""
        roles = ["lat", "lon"] + ["time"] * (self.spelling in _NUMERIC_SPELLINGS)
        positions = {self.columns.at[role] for role in roles}
        return {at for at in positions if not self.sample.mostly(at, lambda cell: "," in cell)}

    def _number(self, role: str) -> str:
        at = self.columns.at[role]
        value = f"c{at}" if at in self._numeric else f"replace(c{at}::VARCHAR, ',', '.')"
        return f"try_cast({value} AS DOUBLE)"

    def _seconds(self, day_first: bool) -> tuple[str, bool]:
        """SQL for the seconds on a row's own clock, and whether rows carry marks, which it leaves out."""
        unmarked = "CASE WHEN mark = '' THEN stamp ELSE left(stamp, -length(mark)) END"
        match self.spelling:
            case "typed":
                return f"floor(epoch(c{self.columns.at['time']}))", False
            case "unix" | "compact" | "serial":
                return times.from_number(self._number("time"), self.spelling), False
            case "day and month":
                return times.from_text(unmarked, "day first" if day_first else "month first"), True
            case "year first" | "month name":
                return times.from_text(unmarked, self.spelling), True
            case "pattern":
                pattern = "%Y-%m-%d " * self.clock_only + str(self.options.time_format)
                if "%Z" in pattern and "%z" not in pattern:  # DuckDB would take China's CST for Chicago's
                    return times.from_pattern("replace(stamp, mark, '')", re.sub(" ?%Z", "", pattern)), True
                return times.from_pattern("stamp", pattern), False
        raise InputError(
            f"Cannot read {self.label('time')} as a day and a time: it holds "
            f"{next(iter(self.stamps[1]), '')[:40]!r}. Name the right column with --columns time=..., or "
            "give the spelling, as in --time-format '%d/%m/%y %H:%M:%S'."
        )


def settle_days(database: sql.Database, plans: list[Plan]) -> bool:
    """Refuse times that cannot be placed, and say whether the day comes before the month."""
    options = plans[0].options

    def distinct(plan: Plan, value: str) -> Iterator[Any]:
        for piece in plan.pieces():
            with database.cursor() as cursor:
                found = cursor.execute(f"SELECT DISTINCT {value} FROM {piece.rows}").fetchall()
            for copy in piece.copies:
                copy.unlink()
            yield from (value for (value,) in found if value is not None)

    if pattern := options.time_format:
        try:
            database.execute(f"SELECT {times.from_pattern('1::VARCHAR', pattern)}")
        except duckdb.Error as error:
            raise InputError(f"--time-format {pattern!r} is not a strptime pattern.") from error
        if re.search("%-?I", pattern) and "%p" not in pattern:
            raise InputError(f"--time-format {pattern!r} has a 12-hour clock, but no %p for AM or PM.")
    for plan in plans:
        if plan.clock_only and "date" not in plan.columns.at and not options.date:
            # Do not send the user off for a date if the file is of no use with one.
            statuses = distinct(plan, f"c{plan.columns.at['occupied']}")
            first = next(statuses, "")
            if all(status == first for status in statuses):
                raise InputError(
                    f"The flag is {first!r} in every row, so there is no pickup to learn from. Check "
                    "--columns occupied=... (The times also lack a day, which --date gives.)"
                )
            raise InputError(
                f"The times in {plan.table.files[0].name}, such as {plan.stamps[1][0]!r}, have no date. Give "
                "the day with --date YYYY-MM-DD, or its column with --columns date=..."
            )
        plan.clock("")  # refuses a doubtful name before the pass, not after it
    unsettled = [plan for plan in plans if plan.spelling == "day and month" and options.day_first is None]
    # A day past the 12th, anywhere in the files, settles the order for all of them.
    starts = {start for plan in unsettled for start in distinct(plan, f"left({plan.stamps[0]}, 6)")}
    pairs = [tuple(map(int, pair)) for start in starts for pair in re.findall(r"^(\d\d?)\D(\d\d?)\D", start)]
    day_first = any(31 >= first > 12 >= second > 0 for first, second in pairs)
    month_first = any(31 >= second > 12 >= first > 0 for first, second in pairs)
    if day_first == month_first and any(first != second for first, second in pairs):
        cause = (
            "Some dates put the day first and some the month" if day_first else "No date has a day past 12"
        )
        raise InputError(
            f"Cannot tell day from month in dates such as {unsettled[0].stamps[1][0]!r} in "
            f"{unsettled[0].table.files[0].name}. {cause}. Give --day-first or --month-first."
        )
    return day_first or bool(options.day_first)
