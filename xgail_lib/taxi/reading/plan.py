"""Settling how each table's values become fixes, before the one pass that converts them."""

import datetime
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql, times
from xgail_lib.taxi.reading.columns import Columns
from xgail_lib.taxi.reading.flags import Flags, canonical_sql, stated_flags
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.tables import Table

_NUMERIC_SPELLINGS = ("unix", "compact", "serial")


@dataclass(frozen=True)
class Plan:
    """One table's columns, as SQL."""

    table: Table
    columns: Columns
    options: ReadOptions

    def text(self, role: str) -> str:
        return f"c{self.columns.at[role]}::VARCHAR"

    def number(self, role: str) -> str:
        if self.columns.at[role] in self.numeric:
            return f"try_cast(c{self.columns.at[role]} AS DOUBLE)"
        return f"try_cast(replace({self.text(role)}, ',', '.') AS DOUBLE)"

    @cached_property
    def numeric(self) -> set[int]:
        """The columns that hold numbers with a decimal point, not a comma."""
        roles = ["lat", "lon"] + ["time"] * (self.spelling in _NUMERIC_SPELLINGS)
        positions = {self.columns.at[role] for role in roles}
        return {at for at in positions if not self.table.sample.mostly(at, lambda cell: "," in cell)}

    @cached_property
    def taxi(self) -> str:
        if self.columns.taxis is not None:
            return f"{sql.literals(self.columns.taxis)}[file_index::BIGINT + 1]"
        taxi = f"trim(replace({self.text('id')}, chr(160), ' '))"  # a no-break space is a space
        # pandas writes 7 as 7.0 in a file where some id is missing.
        return f"nullif(nfc_normalize(CASE WHEN {taxi} LIKE '%.0' THEN {taxi}[:-3] ELSE {taxi} END), '')"

    @cached_property
    def clock_only(self) -> bool:
        """Whether the day must come from another column or from --date."""
        if pattern := self.options.time_format:
            return "%y" not in pattern.lower()
        return times.commonest_spelling(self.table.sample.values(self.columns.at["time"])) == "clock"

    @cached_property
    def stamps(self) -> tuple[str, list[str]]:
        """SQL for the text of day and time together, and examples of it."""
        at, sample, time = self.columns.at, self.table.sample, f"trim({self.text('time')})"
        if "date" in at and (self.clock_only or "date" in (self.options.columns or {})):
            day = f"replace(trim({self.text('date')}), ' 00:00:00', '')"
            days = (row[at["date"]].removesuffix(" 00:00:00") for row in sample.rows)
            return f"({day} || ' ' || {time})", [
                f"{d} {row[at['time']]}" for d, row in zip(days, sample.rows, strict=True)
            ]
        if self.clock_only and self.options.date:
            day = str(datetime.date.fromisoformat(str(self.options.date)))
            return f"('{day} ' || {time})", [f"{day} {value}" for value in sample.values(at["time"])]
        return time, sample.values(at["time"])

    @cached_property
    def spelling(self) -> str | None:
        if self.table.types[self.columns.at["time"]].startswith("TIMESTAMP"):
            return "typed"
        return "pattern" if self.options.time_format else times.commonest_spelling(self.stamps[1])

    @property
    def lacks_date(self) -> bool:
        return self.clock_only and "date" not in self.columns.at and not self.options.date

    def time(self, day_first: bool) -> times.Time:
        (text, examples), at = self.stamps, self.columns.at["time"]
        match self.spelling:
            case "typed":
                time = times.Time(f"floor(epoch(c{at}))", local="ZONE" not in self.table.types[at])
            case "pattern":
                time = times.from_pattern(text, "%Y-%m-%d " * self.clock_only + str(self.options.time_format))
            case "day and month":
                time = times.from_text(text, "day first" if day_first else "month first", examples)
            case "year first" | "month name":
                time = times.from_text(text, self.spelling, examples)
            case "unix" | "compact" | "serial":
                time = times.from_number(self.number("time"), self.spelling)
            case _:
                raise InputError(
                    f"Cannot read {self.table.sample.label(at)} of {self.table.files[0].name} as a day and a "
                    f"time: it holds {next(iter(examples), '')[:40]!r}. Name the right column with --columns "
                    "time=..., or give the spelling, as in --time-format '%d/%m/%y %H:%M:%S'."
                )
        return times.Time(time.seconds, time.local and not self.columns.time_is_utc)


def settle_times(database: sql.Database, plans: list[Plan], options: ReadOptions) -> list[times.Time]:
    for plan in plans:
        if plan.lacks_date:
            # Do not send the user off for a date if the file is of no use with one.
            if len(statuses := count_statuses(database, plans)) == 1:
                raise InputError(
                    f"The flag is {next(iter(statuses))!r} in every row, so there is no pickup to learn "
                    "from. Check --columns occupied=... (The times also lack a day, which --date gives.)"
                )
            raise InputError(
                f"The times in {plan.table.files[0].name}, such as {plan.stamps[1][0]!r}, have no date. Give "
                "the day with --date YYYY-MM-DD, or its column with --columns date=..."
            )
    if options.time_format:
        try:
            database.execute(f"SELECT {times.from_pattern('1::VARCHAR', options.time_format).seconds}")
        except duckdb.Error as error:
            raise InputError(f"--time-format {options.time_format!r} is not a strptime pattern.") from error
    unsettled = [plan for plan in plans if plan.spelling == "day and month" and options.day_first is None]
    day_first = _day_comes_first(database, unsettled) if unsettled else bool(options.day_first)
    return [plan.time(day_first) for plan in plans]


def settle_flags(database: sql.Database, plans: list[Plan], options: ReadOptions) -> Flags:
    if options.vacant is not None or options.occupied is not None:
        return stated_flags(options, count_statuses(database, plans))
    for plan in plans:
        if plan.columns.flag_marks == "vacant":
            raise InputError(
                f"The name of {plan.table.sample.label(plan.columns.at['occupied'])} suggests that it marks "
                "vacant taxis, not occupied ones. Say which value means vacant, as in --vacant 1."
            )
    return Flags()


def count_statuses(database: sql.Database, plans: list[Plan]) -> Counter[str]:
    """Rows by status, over all the files, among rows that have a latitude."""
    counts: Counter[str] = Counter()
    for plan in plans:
        raw = f"""SELECT {plan.text("occupied")} AS raw, count(*) AS size FROM {plan.table.scan(plan.numeric)}
            WHERE {plan.number("lat")} IS NOT NULL GROUP BY raw"""
        query = (
            f"SELECT {canonical_sql('raw')} AS status, sum(size) FROM ({raw}) WHERE status != '' GROUP BY ALL"
        )
        counts.update(dict(database.execute(f"{query} ORDER BY 2 DESC, 1 LIMIT 1000").fetchall()))
    return counts


def _day_comes_first(database: sql.Database, plans: list[Plan]) -> bool:
    """A day past the 12th, anywhere in the files, settles the order for all of them."""
    pairs: set[tuple[int, int]] = set()
    for plan in plans:
        query = rf"""SELECT DISTINCT
            regexp_extract({plan.stamps[0]}, '^(\d\d?)\D(\d\d?)\D\d{{4}}', ['a', 'b'])
            FROM {plan.table.scan()}"""
        found = (pair for (pair,) in database.execute(query).fetchall() if pair and pair["a"])
        pairs.update((int(pair["a"]), int(pair["b"])) for pair in found)
    day_first = any(31 >= first > 12 >= second > 0 for first, second in pairs)
    month_first = any(31 >= second > 12 >= first > 0 for first, second in pairs)
    if day_first == month_first and any(first != second for first, second in pairs):
        cause = (
            "Some dates put the day first and some the month" if day_first else "No date has a day past 12"
        )
        raise InputError(
            f"Cannot tell day from month in dates such as {plans[0].stamps[1][0]!r} in "
            f"{plans[0].table.files[0].name}. {cause}. Give --day-first or --month-first."
        )
    return day_first
