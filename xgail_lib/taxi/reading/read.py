"""The one pass from files to partitions, in which every row is either kept or counted as dropped."""

import math
import os
import shutil
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import checks, sql, times
from xgail_lib.taxi.reading.columns import describe, find_columns
from xgail_lib.taxi.reading.flags import MAX_UNKNOWN_SHARE, Flags, unknown_statuses
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.plan import Plan, count_statuses, settle_flags, settle_times
from xgail_lib.taxi.reading.tables import find_tables, frame_as_file
from xgail_lib.taxi.reading.unpack import Listing, list_files, unpack

PARTITION_ROWS = 750_000
MAX_OPEN_FILES = 200

UNREADABLE, UNKNOWN_STATUS, CLOCK_CHANGE = "unreadable row", "unknown status", "hour of a clock change"
_GARBLED_ID = "garbled id"
# A row is dropped for the first of these reasons that holds.
_REASONS = {
    UNREADABLE: "taxi IS NULL OR time IS NULL OR lat IS NULL OR lon IS NULL",
    "impossible coordinates": "NOT (abs(lat) <= 90 AND abs(lon) <= 180) OR (lat = 0 AND lon = 0)",
    "impossible time": f"NOT time BETWEEN {times.EARLIEST} AND {times.LATEST}",
    UNKNOWN_STATUS: "occupied IS NULL",
    _GARBLED_ID: "contains(taxi, '\ufffd')",
}
# Partitions are read once and deleted, so write them fast rather than small.
_PARQUET = """FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE 61440,
    DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"""


@dataclass(frozen=True)
class Traces:
    """Fixes on disk, and the account of every row: `rows_read` = rows in the partitions + rows `dropped`.

    Each partition is a folder of Parquet files with the columns taxi, time (Unix seconds), lat, lon and
    occupied, in any order of rows. All of a taxi's fixes lie in one partition. `notes` say how the files
    were understood, and name no file or taxi; `skipped` names the files that were passed over.
    """

    partitions: list[Path]
    rows_read: int
    dropped: dict[str, int]
    timezone: str
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def as_paths(sources: Any) -> list[str | os.PathLike[str]] | None:
    """`sources` as a list of paths, or None if it is something else, such as a frame."""
    if isinstance(sources, str | os.PathLike):
        return [sources]
    if hasattr(type(sources), "columns") or not hasattr(sources, "__iter__") or isinstance(sources, dict):
        return None
    paths = list(sources)
    return paths if all(isinstance(path, str | os.PathLike) for path in paths) else None


def read_traces(sources: Any, options: ReadOptions, scratch: Path, *, progress: bool = False) -> Traces:
    """Read a path, a list of paths (files, folders, archives), or a pandas or Polars frame.

    Everything is written to a new folder in `scratch`, which the caller deletes when done with it.
    """
    paths = as_paths(sources)
    packed = None if paths is None else list_files(paths)
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="traces-", dir=scratch))
    try:
        with tempfile.TemporaryDirectory(dir=folder) as name, sql.connect(work := Path(name)) as database:
            listing = unpack(packed, work) if packed else Listing([frame_as_file(sources, database, work)])
            return _read(database, listing, options, work, folder, progress)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _read(
    database: sql.Database, listing: Listing, options: ReadOptions, work: Path, folder: Path, progress: bool
) -> Traces:
    tables = find_tables(listing, options, database, work)
    plans = [Plan(table, find_columns(table.sample, options.columns or {}), options) for table in tables]
    clocks = settle_times(database, plans, options)
    flags = settle_flags(database, plans, options)
    wanted = max(1, sum(table.rough_rows for table in tables) / PARTITION_ROWS)
    rounds = max(1, math.ceil(math.log(wanted, MAX_OPEN_FILES)))
    ways = math.ceil(wanted ** (1 / rounds))

    dropped: Counter[str] = Counter()
    staged: dict[Path, tuple[int, bool]] = {}  # file -> its partition, and whether its clock is local
    for index, (plan, time) in enumerate(zip(plans, clocks, strict=True)):
        with sql.progress_bar(database, "Reading", progress):
            parts, lost = _convert(database, plan, time, flags, ways, work / f"table{index}")
        staged |= {file: (part, time.local) for part, files in parts.items() for file in files}
        dropped += lost
    rows_read = _count(database, list(staged)) + dropped.total()
    usual_flags = options.vacant is None and options.occupied is None
    if usual_flags and dropped[UNKNOWN_STATUS] > MAX_UNKNOWN_SHARE * rows_read:
        statuses = count_statuses(database, plans)
        other = sum(rows for status, rows in statuses.items() if status not in flags.vacant | flags.occupied)
        if other > MAX_UNKNOWN_SHARE * rows_read or not statuses:
            raise unknown_statuses(statuses)
    if not staged:
        raise InputError(f"None of the {rows_read:,} rows is a usable fix: {_listed(dropped)}.")

    for turn in range(1, rounds):
        staged = {
            piece: (part * ways + way, local)
            for file, (part, local) in staged.items()
            for way, pieces in _split_further(database, file, ways, turn).items()
            for piece in pieces
        }
    largest = max(staged, key=lambda file: file.stat().st_size)
    timezone = options.timezone or _look_up_timezone(database, largest)
    files: defaultdict[int, list[Path]] = defaultdict(list)
    for index, (file, (part, local)) in enumerate(staged.items()):
        target = folder / f"{part:05}" / f"{index}.parquet"
        target.parent.mkdir(exist_ok=True)
        if local:
            dropped[CLOCK_CHANGE] += _write_in_utc(database, file, timezone, target)
            file.unlink()
        else:
            file.rename(target)
        if not local or _count(database, [target]):
            files[part].append(target)
    if not files:
        raise InputError(f"Every time falls in a clock change in {timezone}. Check --timezone.")

    cure = _cure_for_mixed_traces(plans)
    if usual_flags or cure:
        movement = checks.measure_movement(database, files[min(files)])
        if cure:
            checks.check_one_trace_each(movement, cure)
        if usual_flags:
            checks.check_flag_direction(movement)

    notes = [describe(plan.table.sample, plan.columns) for plan in plans]
    notes += [f"Read times as {'local' if time.local else 'UTC'}." for time in clocks]
    notes.append(f"Time zone: {timezone}{'' if options.timezone else ', looked up from the coordinates'}.")
    folders = [files[part][0].parent for part in sorted(files)]
    return Traces(
        folders,
        rows_read,
        dict(sorted((+dropped).items())),
        timezone,
        list(dict.fromkeys(notes)),
        listing.skipped,
    )


def _convert(
    database: sql.Database, plan: Plan, time: times.Time, flags: Flags, ways: int, folder: Path
) -> tuple[dict[int, list[Path]], Counter[str]]:
    """Write a table's fixes by partition, and count the other rows by reason.

    Rows to be dropped go to partitions with negative numbers, so that one scan does both jobs.
    """
    name = plan.table.files[0].name
    filled = " OR ".join(f"c{at} IS NOT NULL" for at in plan.columns.at.values())
    faults = " ".join(f"WHEN {test} THEN {~index}" for index, test in enumerate(_REASONS.values()))
    rows = f"""
        SELECT taxi, try_cast(time AS BIGINT) AS time, lat, lon, occupied,
            CASE {faults} ELSE (hash(taxi) % {ways})::INT END AS part
        FROM (
            SELECT {plan.taxi} AS taxi, {time.seconds} AS time, {plan.number("lat")} AS lat,
                {plan.number("lon")} AS lon, {flags.is_occupied(plan.text("occupied"))} AS occupied
            FROM {plan.table.scan(plan.numeric, keep_rejects=True)} WHERE {filled})"""
    try:
        parts = _scatter(database, rows, ways, folder)
    except (duckdb.IOException, duckdb.OutOfMemoryException):
        raise
    except duckdb.Error as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{name}, or a file like it, is damaged ({cause}). Export it again.") from error
    lost = Counter({reason: _count(database, parts.pop(~index, [])) for index, reason in enumerate(_REASONS)})
    lost[UNREADABLE] += plan.table.take_rejects(database)
    if lost[_GARBLED_ID]:
        raise InputError(f"Some taxi ids in {name} are not UTF-8. Give --encoding, such as gbk or cp1252.")
    kept = _count(database, [file for files in parts.values() for file in files])
    if lost[UNREADABLE] + lost["impossible time"] > max(10, kept + lost[UNKNOWN_STATUS]):
        raise InputError(
            f"Most rows of {name} cannot be read ({_listed(lost)}; {kept:,} kept), so its layout is not "
            f"what its first rows suggest. {describe(plan.table.sample, plan.columns)} Check --columns and "
            "--time-format, and that all rows are spelt alike."
        )
    return parts, lost


def _scatter(database: sql.Database, rows: str, ways: int, folder: Path) -> dict[int, list[Path]]:
    """Write rows to files by their `part`, buffering enough for each that no write is a small one."""
    database.execute(f"""
        SET partitioned_write_max_open_files = {MAX_OPEN_FILES + len(_REASONS)};
        SET partitioned_write_flush_threshold = {max(100_000, 4096 * ways)};
        COPY ({rows}) TO {sql.literal(folder)} ({_PARQUET}, PARTITION_BY part)""")
    return {int(part.name.removeprefix("part=")): sorted(part.iterdir()) for part in sorted(folder.iterdir())}


def _split_further(database: sql.Database, file: Path, ways: int, turn: int) -> dict[int, list[Path]]:
    """Months of a large fleet need more partitions than can be open at once, so they are dealt in rounds."""
    rows = f"SELECT *, hash(taxi) // {ways**turn} % {ways} AS part FROM {sql.parquet([file])}"
    parts = _scatter(database, rows, ways, file.with_suffix(""))
    file.unlink()
    return parts


def _write_in_utc(database: sql.Database, file: Path, timezone: str, target: Path) -> int:
    """Convert a file of local times, and return how many fell in the hour of a clock change."""
    source = sql.parquet([file])
    quarters = database.execute(f"SELECT DISTINCT time // {times.QUARTER_HOUR} FROM {source}").fetchall()
    offset = times.utc_offset("time", (quarter for (quarter,) in quarters), timezone)
    fixes = f"SELECT * REPLACE ((time - {offset})::BIGINT AS time) FROM {source} WHERE {offset} IS NOT NULL"
    [(kept,)] = database.execute(f"COPY ({fixes}) TO {sql.literal(target)} ({_PARQUET})").fetchall()
    return _count(database, [file]) - kept


def _look_up_timezone(database: sql.Database, file: Path) -> str:
    """The zone of the busiest square kilometre: stray fixes cannot move it, as they would a mean."""
    import tzfpy

    [(lon, lat)] = database.execute(f"""
        SELECT min(lon), min(lat) FROM {sql.parquet([file])}
        GROUP BY floor(lat * 100)::INT * 40000 + floor(lon * 100)::INT
        ORDER BY count(*) DESC, 1, 2 LIMIT 1""").fetchall()
    if not (zone := tzfpy.get_tz(lon, lat)):
        raise InputError(f"No time zone is known at latitude {lat}, longitude {lon}. Give --timezone.")
    return zone


def _cure_for_mixed_traces(plans: list[Plan]) -> str | None:
    """What to do if traces prove mixed, where the taxi or the day did not come from a column."""
    if any(plan.columns.taxis for plan in plans):
        return (
            "Name the column of taxis with --columns id=..., or give id=folder if each folder is one taxi's."
        )
    if any(plan.clock_only and "date" not in plan.columns.at for plan in plans):
        return "--date gives every row the same day, so give it one day's files, or add a date column."
    return None


def _count(database: sql.Database, files: list[Path]) -> int:
    return database.execute(f"SELECT count(*) FROM {sql.parquet(files)}").fetchall()[0][0] if files else 0


def _listed(dropped: Counter[str]) -> str:
    return ", ".join(f"{reason}: {rows:,}" for reason, rows in dropped.most_common() if rows)
