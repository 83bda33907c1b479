"""The one pass from files to partitions, in which every row is either kept or counted as dropped."""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import checks, sql, times
from xgail_lib.taxi.reading.columns import describe, find_columns
from xgail_lib.taxi.reading.flags import MAX_UNKNOWN_SHARE, Flags, check_statuses_are_usual
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.partitions import Partitions
from xgail_lib.taxi.reading.plan import Plan, count_statuses, settle_flags, settle_times
from xgail_lib.taxi.reading.tables import find_tables, frame_as_file
from xgail_lib.taxi.reading.unpack import Listing, list_files, unpack

UNREADABLE, UNKNOWN_STATUS, CLOCK_CHANGE = "unreadable row", "unknown status", "hour of a clock change"
_HOW_TO_KEEP = {
    CLOCK_CHANGE: "Local times are ambiguous in the hour of a clock change, so those rows were dropped. To "
    "keep them, save Unix times or offsets; if the clocks did not change, give --timezone.",
    UNKNOWN_STATUS: "Rows that are neither vacant nor occupied were dropped. To keep them, list their "
    "values, as in --occupied 1,2 for counts of passengers, or --vacant '' for a blank.",
}
_GARBLED_ID = "garbled id"
# A row is dropped for the first of these reasons that holds.
_REASONS = {
    UNREADABLE: "taxi IS NULL OR time IS NULL OR lat IS NULL OR lon IS NULL",
    "impossible coordinates": "NOT (abs(lat) <= 90 AND abs(lon) <= 180) OR (lat = 0 AND lon = 0)",
    "impossible time": f"NOT time BETWEEN {times.EARLIEST} AND {times.LATEST}",
    UNKNOWN_STATUS: "occupied IS NULL",
    _GARBLED_ID: "contains(taxi, '\ufffd')",
}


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
    quarters: list[int] = field(default_factory=list)
    rows_by_quarter: list[int] = field(default_factory=list)


def as_paths(sources: Any) -> list[str | os.PathLike[str]] | None:
    """`sources` as a list of paths, or None if it is something else, such as a frame."""
    if isinstance(sources, str | os.PathLike):
        return [sources]
    if hasattr(type(sources), "columns") or not hasattr(sources, "__iter__") or isinstance(sources, dict):
        return None
    paths = list(sources)
    return paths if all(isinstance(path, str | os.PathLike) for path in paths) else None


def read_traces(
    sources: Any,
    options: ReadOptions,
    scratch: Path,
    *,
    bounds: tuple[float, float, float, float] | None = None,
    progress: bool = False,
) -> Traces:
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
    partitions = Partitions(database, sum(table.rough_rows for table in tables), work)

    dropped: Counter[str] = Counter()
    for plan, time in zip(plans, clocks, strict=True):
        with sql.progress_bar(database, "Reading", progress):
            dropped += _convert(database, plan, time, flags, partitions)
    rows_read = partitions.rows + dropped.total()
    usual_flags = options.vacant is None and options.occupied is None
    if usual_flags and dropped[UNKNOWN_STATUS] > MAX_UNKNOWN_SHARE * rows_read:
        check_statuses_are_usual(count_statuses(database, plans))
    if not partitions.rows:
        raise InputError(f"None of the {rows_read:,} rows is a usable fix: {_listed(dropped)}.")

    timezone = options.timezone or partitions.look_up_timezone()
    folders = partitions.finish(timezone, folder)
    dropped[CLOCK_CHANGE] = rows_read - dropped.total() - partitions.rows
    _check_movement(database, folders[0], plans, usual_flags)

    notes = [describe(plan.table.sample, plan.columns) for plan in plans]
    notes += [f"Read times as {'local' if time.local else 'UTC'}." for time in clocks]
    notes.append(f"Time zone: {timezone}{'' if options.timezone else ', looked up from the coordinates'}.")
    notes += [advice for reason, advice in _HOW_TO_KEEP.items() if dropped[reason]]
    reasons = dict(sorted((+dropped).items()))
    everything = sql.parquet(file for part in folders for file in part.iterdir())
    tally = database.sql(f"SELECT time // 900, count(*) FROM {everything} GROUP BY 1 ORDER BY 1").fetchall()
    quarters, rows = map(list, zip(*tally, strict=True))
    notes = list(dict.fromkeys(notes))
    return Traces(folders, rows_read, reasons, timezone, notes, listing.skipped, quarters, rows)


def _convert(
    database: sql.Database, plan: Plan, time: times.Time, flags: Flags, partitions: Partitions
) -> Counter[str]:
    """Add a table's fixes to the partitions, and count its other rows by reason, in one scan."""
    name = plan.table.files[0].name
    filled = " OR ".join(f"c{at} IS NOT NULL" for at in plan.columns.at.values())
    faults = " ".join(f"WHEN {test} THEN {index}" for index, test in enumerate(_REASONS.values()))
    rows = f"""
        SELECT taxi, try_cast(time AS BIGINT) AS time, lat, lon, occupied, CASE {faults} END AS fault
        FROM (
            SELECT {plan.taxi} AS taxi, {time.seconds} AS time, {plan.number("lat")} AS lat,
                {plan.number("lon")} AS lon, {flags.is_occupied(plan.text("occupied"))} AS occupied
            FROM {plan.table.scan(plan.numeric, keep_rejects=True)} WHERE {filled})"""
    try:
        kept, by_fault = partitions.add(rows, time.local)
    except (duckdb.IOException, duckdb.OutOfMemoryException):
        raise
    except duckdb.Error as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{name}, or a file like it, is damaged ({cause}). Export it again.") from error
    lost = Counter({reason: by_fault.get(index, 0) for index, reason in enumerate(_REASONS)})
    lost[UNREADABLE] += plan.table.take_rejects(database)
    if lost[_GARBLED_ID]:
        raise InputError(f"Some taxi ids in {name} are not UTF-8. Give --encoding, such as gbk or cp1252.")
    if lost[UNREADABLE] + lost["impossible time"] > max(10, kept + lost[UNKNOWN_STATUS]):
        sample = plan.table.sample
        if blank := [at for at in plan.columns.at.values() if not sample.values(at)]:
            raise InputError(f"In {name}, {sample.label(blank[0])} is empty. Name another with --columns.")
        raise InputError(
            f"Most rows of {name} cannot be read ({_listed(lost)}; {kept:,} kept). "
            f"{describe(sample, plan.columns)} The first time is {plan.stamps[1][0][:40]!r}. Check "
            "--columns, and that all rows are spelt alike. For an unusual time give --time-format, with "
            "any letters such as PDT written out."
        )
    return lost


def _check_movement(database: sql.Database, partition: Path, plans: list[Plan], usual_flags: bool) -> None:
    """Test whatever rests on a convention and not on a column: the taxi, the day, or the meaning of 1."""
    cure = None
    if any(plan.columns.taxis for plan in plans):
        cure = "Name the column of taxis with --columns id=..., or give id=folder if each folder is a taxi's."
    elif any(plan.clock_only and "date" not in plan.columns.at for plan in plans):
        cure = "--date gives every row the same day, so give it one day's files, or add a date column."
    flag_is_assumed = usual_flags and not all(plan.columns.flag_marks for plan in plans)
    if cure or flag_is_assumed:
        movement = checks.measure_movement(database, list(partition.iterdir()))
        if cure:
            checks.check_one_trace_each(movement, cure)
        if flag_is_assumed:
            checks.check_flag_direction(movement)


def _listed(dropped: Counter[str]) -> str:
    return ", ".join(f"{reason}: {rows:,}" for reason, rows in dropped.most_common() if rows)
