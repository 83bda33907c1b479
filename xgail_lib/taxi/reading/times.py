"""Spellings of time as SQL for seconds since 1970, and local clocks as UTC."""

import datetime
import re
import zoneinfo
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby

from xgail_lib.taxi.reading import sql

EARLIEST, LATEST = 315_532_800, 4_102_444_800  # 1980, when GPS time begins, and 2100
QUARTER_HOUR = 900  # every clock change since then fell on one, in the zones where taxis run

_CLOCK = r"\d\d?:\d\d"
_SPELLINGS = {
    "compact": r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?(\.0*)?",
    "unix": r"\d{9,10}(\d{3}){0,3}([.,]\d*)?|\d[.,]\d+[eE]\+?(0?9|1[258])",
    "serial": r"[3-7]\d{4}[.,]\d+",
    "year first": rf"\d{{4}}([-/.年]\d\d?[-/.月]\d\d?日?|\d{{4}})[ T_]+({_CLOCK}|\d{{6}}).*",
    "day and month": rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}[, T]+{_CLOCK}.*",
    "month name": rf"(\d\d?[- ][A-Za-z]{{3,9}}|[A-Za-z]{{3,9}} \d\d?,?)[- ]\d{{4}}[, T]+{_CLOCK}.*",
    "clock": rf"{_CLOCK}(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?",
}
_ANY_SPELLING = re.compile(
    "|".join(f"(?P<_{i}>{rule})" for i, rule in enumerate(_SPELLINGS.values())), re.ASCII
)
_DAYS = {
    "year first": ("%Y %m %d", "%Y%m%d"),
    "day first": ("%d %m %Y",),
    "month first": ("%m %d %Y",),
    "month name": ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"),
}
_CLOCKS = ("%H %M %S", "%H %M", "%H %M %S %n", "%I %M %S %p", "%I %M %p", "%I %M %S %n %p")
_OFFSET = r"^(.*(?:\d:\d\d|T\d{6})[\d.,]*(?: ?[AP]M)?) ?(?:Z|UTC|GMT|(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?)$"


@dataclass(frozen=True)
class Time:
    """SQL for whole seconds since 1970, on the `local` clock or in UTC; NULL where a value is unreadable."""

    seconds: str
    local: bool


def spelling_of(cell: str) -> str | None:
    """The name of a value's spelling, or None if it is no time that we know."""
    match = _ANY_SPELLING.fullmatch(cell)
    return list(_SPELLINGS)[int(match.lastgroup[1:])] if match and match.lastgroup else None


def commonest_spelling(values: Iterable[str]) -> str | None:
    counts = Counter(filter(None, map(spelling_of, values)))
    return max(counts, key=counts.__getitem__, default=None)


def from_number(number: str, spelling: str) -> Time:
    if spelling == "unix":
        # Seconds, milli-, micro- and nanoseconds since 1970 do not overlap between 1980 and 2100.
        unit = f"""CASE WHEN {number} < 1e11 THEN 1 WHEN {number} < 1e14 THEN 1e3
            WHEN {number} < 1e17 THEN 1e6 ELSE 1e9 END"""
        return Time(f"floor({number} / {unit})", local=False)
    if spelling == "serial":  # a spreadsheet's days since 30 December 1899
        return Time(f"round(({number} - 25569) * 86400)", local=True)
    digits = f"try_cast(CASE WHEN {number} < 1e13 THEN {number} * 100 ELSE {number} END AS BIGINT)::VARCHAR"
    return Time(f"epoch(try_strptime({digits}, '%Y%m%d%H%M%S'))", local=True)


def from_text(text: str, order: str, examples: list[str]) -> Time:
    """`order` is a key of `_DAYS`. Times with and without an offset from UTC do not mix in one table."""
    has_offset = f"regexp_matches({text}, '{_OFFSET}')"
    if 2 * sum(bool(re.match(_OFFSET, example)) for example in examples) <= len(examples):
        plain = f"strlen({text}) = 19 OR NOT {has_offset}"  # the first test spares most rows the second
        return Time(f"CASE WHEN {plain} THEN {_wall_clock(text, order)} END", local=True)
    parts = f"regexp_extract({text}, '{_OFFSET}', ['clock', 'sign', 'hours', 'minutes'])"
    offset = f"3600 * ('0' || {parts}.hours)::INT + 60 * ('0' || {parts}.minutes)::INT"
    return Time(
        f"{_wall_clock(f'{parts}.clock', order)} - ({parts}.sign || '1')::INT * ({offset})", local=False
    )


def from_pattern(text: str, pattern: str) -> Time:
    parsed = f"floor(epoch(try_strptime({text}, {sql.literal(pattern)})))"
    return Time(parsed, local="%z" not in pattern.lower())


def _wall_clock(text: str, order: str) -> str:
    spaced = rf"regexp_replace({text}, '(\d)(?:T|([AaPp][Mm]))', '\1 \2', 'g')"
    spaced = rf"regexp_replace({spaced}, '[-/.,:_年月日\s\x{{202f}}]+', ' ', 'g')"
    patterns = sql.literals(f"{day} {clock}" for day in _DAYS[order] for clock in _CLOCKS)
    parsed = f"try_strptime({spaced}, {patterns})"
    if order == "year first":  # a plain cast reads ISO times ten times as fast
        compact = rf"try_strptime(regexp_replace({spaced}, ' (\d\d)(\d\d)(\d\d)', ' \1 \2 \3'), {patterns})"
        parsed = f"coalesce(try_cast({text} AS TIMESTAMP), {parsed}, {compact})"
    return f"floor(epoch({parsed}))"


def utc_offset(column: str, quarter_hours: Iterable[int], timezone: str) -> str:
    """SQL for the zone's offset at a local time in one of `quarter_hours`.

    NULL in the hour that a clock change repeats or skips: rows may come in any order, so nothing says which
    of two passes through a repeated hour a fix belongs to, and to mix the two would corrupt the trace.
    """
    spans = groupby(sorted(quarter_hours), partial(_offset, timezone))
    cases = (f"WHEN {column} < {(max(span) + 1) * QUARTER_HOUR} THEN {seconds}" for seconds, span in spans)
    return f"CASE {' '.join(cases)} END"


@lru_cache(maxsize=2**16)
def _offset(timezone: str, quarter_hour: int) -> str:
    clock = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=quarter_hour * QUARTER_HOUR)
    first, second = (zoneinfo.ZoneInfo(timezone).utcoffset(clock.replace(fold=fold)) for fold in (0, 1))
    return str(int(first.total_seconds())) if first is not None and first == second else "NULL"
