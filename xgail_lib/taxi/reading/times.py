"""Spellings of time as SQL for seconds since 1970, and local clocks as UTC."""

import datetime
import re
import zoneinfo
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from xgail_lib.errors import InputError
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
    "clock": rf"{_CLOCK}(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?([A-Za-z]{{1,5}}|[-+][\d:]+)?",
}
_DAYS = {
    "year first": ("%Y %m %d", "%Y%m%d"),
    "day first": ("%d %m %Y",),
    "month first": ("%m %d %Y",),
    "month name": ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"),
}
_CLOCKS = ("%H %M %S", "%H %M", "%H %M %S %n", "%I %M %S %p", "%I %M %p", "%I %M %S %n %p", "%H%M%S")
_OFFSET = r"[-+]\d\d?(?::?\d\d)?"
# A mark says whose clock a time is on: Z, UTC, +08:00, GMT+8, CST or Asia/Shanghai.
MARK = (
    r"(?i)(?::\d\d|T\d{6}|^\d{12})[\d.,]*(?: ?[ap]m)?"
    rf"( ?(?:(?:utc|gmt)?{_OFFSET}|z|[a-z]{{3,5}}|[a-z]+/[a-z_/]+))(?: \d{{4}})?$"
)


@lru_cache(maxsize=2**12)
def spelling_of(cell: str) -> str | None:
    """The name of a value's spelling, or None if it is no time that we know."""
    return next((name for name, rule in _SPELLINGS.items() if re.fullmatch(rule, cell, re.ASCII)), None)


def commonest_spelling(values: Iterable[str]) -> str | None:
    counts = Counter(filter(None, map(spelling_of, values)))
    return max(counts, key=counts.__getitem__, default=None)


def from_number(number: str, spelling: str) -> str:
    """SQL for whole seconds since 1970 on the times' own clock, as are `from_text` and `from_pattern`."""
    if spelling == "unix":
        # Seconds, milli-, micro- and nanoseconds since 1970 do not overlap between 1980 and 2100.
        return f"""floor(CASE WHEN {number} < 1e11 THEN {number} WHEN {number} < 1e14 THEN {number} / 1e3
            WHEN {number} < 1e17 THEN {number} / 1e6 ELSE {number} / 1e9 END)"""
    if spelling == "serial":  # a spreadsheet's days since 30 December 1899
        return f"round(({number} - 25569) * 86400)"
    digits = f"try_cast(CASE WHEN {number} < 1e13 THEN {number} * 100 ELSE {number} END AS BIGINT)::VARCHAR"
    return from_pattern(digits, "%Y%m%d%H%M%S")


def from_pattern(text: str, pattern: str) -> str:
    return f"floor(epoch(try_strptime({text}, {sql.literal(pattern)})))"


def from_text(text: str, order: str) -> str:
    """`order` is a key of `_DAYS`."""
    spaced = rf"regexp_replace({text}, '(\d)(?:T|([AaPp][Mm]))', '\1 \2', 'g')"
    spaced = rf"regexp_replace({spaced}, '[-/.,:_年月日\s\x{{202f}}]+', ' ', 'g')"
    patterns = sql.literals(f"{day} {clock}" for day in _DAYS[order] for clock in _CLOCKS)
    parsed = f"try_strptime({spaced}, {patterns})"
    if order == "year first":  # a plain cast reads ISO times ten times as fast
        parsed = f"coalesce(try_cast({text} AS TIMESTAMP), {parsed})"
    return f"floor(epoch({parsed}))"


def mark_in(name: str) -> str | None:
    """The mark in a column's name or a pattern: "time (UTC+8)" has "UTC+8". None if it leaves a doubt."""
    words = re.sub(r"%-?.|_|(?i:(timestamp|time|date))|(?<=[a-z])(?=[A-Z])", r" \1 ", name).replace("−", "-")
    rule = rf"(?i)\b(?:utc|gmt)(?![a-z])(?: ?{_OFFSET})?|[-+]\d\d:?\d\d|\bz\b"
    if not (found := re.search(rule, words)):
        return ""
    rest = re.sub(rf"{rule}|\b(timestamp|time|date|gps|in)\b|\W", "", words)
    # gmt_create is a habit of naming that says nothing of the clock, and utc_8 has lost its sign.
    doubtful = (found[0].lower() == "gmt" and rest and not words[: found.start()].strip()) or (
        found[0].isalpha() and re.search(r"(?i)local|\d", rest)
    )
    return None if doubtful else found[0].replace(" ", "")


def zone_of(mark: str) -> datetime.tzinfo | None:
    """None unless the mark settles it: CST is Chicago's, Havana's and China's."""
    if mark and (found := re.fullmatch(r"(?i)(?:z|utc|gmt)?(?:([-+])([01]?\d):?([0-5]\d)?)?", mark)):
        offset = datetime.timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return datetime.timezone(-offset if found[1] == "-" else offset)
    with suppress(KeyError, ValueError, OSError):
        return zoneinfo.ZoneInfo(mark) if "/" in mark else None
    return None


def count_quarters(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quarters of an hour since 1970 that hold any of these times, and how many each holds."""
    quarter = seconds // QUARTER_HOUR
    first = quarter.min(initial=LATEST)
    counts = np.bincount(quarter - first)
    return np.flatnonzero(counts) + first, counts[counts > 0]


def to_utc(seconds: np.ndarray, mark: str, timezone: str) -> np.ndarray:
    """Unix times from a clock's; a `mark` that is blank or an abbreviation means the city's `timezone`.

    0 in the hour that a clock change repeats or skips: rows may come in any order, so only an abbreviation
    can say which of two passes through a repeated hour a fix belongs to.
    """
    zone = zone_of(mark)
    if isinstance(zone, datetime.timezone):
        return seconds - int(zone.utcoffset(None).total_seconds())
    quarters, _ = count_quarters(seconds)
    offsets = np.zeros(quarters[-1] + 1)
    clock = (zone, "") if zone else (zoneinfo.ZoneInfo(timezone), mark.upper())
    offsets[quarters] = [_offset(*clock, quarter) for quarter in quarters.tolist()]
    return np.nan_to_num(seconds - offsets[seconds // QUARTER_HOUR]).astype(np.int64)


@lru_cache(maxsize=2**16)
def _offset(zone: datetime.tzinfo, abbreviation: str, quarter: int) -> float:
    clock = datetime.datetime(1970, 1, 1, tzinfo=zone) + datetime.timedelta(seconds=quarter * QUARTER_HOUR)
    passes = [clock.replace(fold=fold) for fold in (0, 1)]
    offsets = {one.utcoffset() for one in passes if abbreviation in ("", one.tzname())}
    if not offsets:
        raise InputError(
            f"Times on {clock:%Y-%m-%d} are marked {abbreviation}, but clocks in {zone} then showed "
            f"{clock.tzname()}. Say which clock they are on with --times-in: local, an offset or a zone."
        )
    return (offsets.pop() or datetime.timedelta()).total_seconds() if len(offsets) == 1 else np.nan
