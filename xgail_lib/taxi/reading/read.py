"""From files or a frame to partitions of fixes, with an account of every row."""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support.progress import progress_bar
from xgail_lib.support.workers import local_workers
from xgail_lib.taxi.reading import checks, sql
from xgail_lib.taxi.reading.flags import settle_flags
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.parse import Parser, reasons
from xgail_lib.taxi.reading.partitions import Dealer, Partition
from xgail_lib.taxi.reading.plan import Plan, settle_days
from xgail_lib.taxi.reading.tables import find_tables, frame_as_listing
from xgail_lib.taxi.reading.tidy import CLOCK_CHANGE, UNKNOWN_STATUS, Tidier
from xgail_lib.taxi.reading.unpack import list_files, unpack

Bounds = tuple[float, float, float, float]
_HOW_TO_KEEP = {
    CLOCK_CHANGE: "Local times are ambiguous in the hour of a clock change, so those rows were dropped. To "
    "keep them, save Unix times or offsets; if the clocks did not change, give --times-in their offset.",
    UNKNOWN_STATUS: "Rows that are neither vacant nor occupied were dropped. To keep them, list their "
    "values, as in --occupied 1,2 for counts of passengers, or --vacant '' for a blank.",
}


@dataclass(frozen=True)
class Traces:
    """Fixes, and the account of every row: `rows_read` = rows in the partitions + rows `dropped`.

    `notes` say how the files were understood, and name no file or taxi; `skipped` names the files that were
    passed over. `quarters` are the quarters of an hour since 1970 that hold a fix.
    """

    partitions: list[Partition]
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
    bounds: Bounds | None = None,
    on_disk: bool = False,
    progress: bool = False,
) -> Traces:
    """Read a path, a list of paths (files, folders, archives), or a pandas or Polars frame.

    The time zone is that of the fixes within `bounds`. Partitions that do not fit in memory, or all if
    `on_disk`, lie in a new folder in `scratch`, which the caller deletes when done with it.
    """
    paths = as_paths(sources)
    packed = None if paths is None else list_files(paths)
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="traces-", dir=scratch))
    try:
        with tempfile.TemporaryDirectory(dir=folder) as work, sql.connect(Path(work)) as database:
            new_paths = (Path(work) / str(serial) for serial in count())
            listing = (
                unpack(packed, new_paths) if packed else frame_as_listing(sources, database, next(new_paths))
            )
            plans = [
                Plan.of(table, database, options)
                for table in find_tables(listing, options, database, new_paths)
            ]
            size = sum(file.rows for plan in plans for file in plan.table.files)
            parser = Parser(database, settle_days(database, plans), Dealer(size, folder, on_disk))
            pieces = ((plan, piece) for plan in plans for piece in plan.pieces())
            bar = progress_bar(None, "Reading", progress and size > 10**6, total=size, unit_scale=True)
            with local_workers() as workers, bar:
                for _, rows in workers.map(lambda job: parser.parse(*job), pieces):
                    bar.update(min(rows, size - bar.n))
        return _finish(parser, plans, bounds, listing.skipped)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _finish(parser: Parser, plans: list[Plan], bounds: Bounds | None, skipped: list[str]) -> Traces:
    """Settle what only all the rows can tell, tidy each partition, and see whether the taxis make sense."""
    for plan in plans:
        parser.check_table(plan)
    options, kinds, dropped = (
        plans[0].options,
        list(parser.kinds),
        sum(parser.dropped.values(), Counter[str]()),
    )
    rows_read = parser.rows.total() + dropped.total()
    if not kinds:
        raise InputError(f"None of the {rows_read:,} rows is a usable fix: {reasons(dropped)}.")
    meaning = settle_flags(options, parser.statuses(plans), plans[0].label("occupied"))
    flags = np.array([meaning.get(kind.status, -1) for kind in kinds], np.int8)
    names, files = np.unique([str(kind.file) for kind in kinds], return_inverse=True)
    timezone = options.timezone or _look_up_timezone(np.concatenate(parser.spots), bounds)
    tidier = Tidier(parser.dealer, files, np.array([kind.clock for kind in kinds]), flags)
    with local_workers() as workers:
        tidied = dict(workers.map(lambda path: tidier.tidy(path, timezone), parser.dealer.paths))
    partitions, dropped = list(filter(None, map(tidied.get, parser.dealer.paths))), dropped + tidier.dropped
    _check_taxis(tidier, plans, rows_read)
    if not partitions:
        raise InputError(f"The traces hold no pickup, as no row is a usable fix: {reasons(dropped)}.")
    if None in (stated := {options.vacant, options.occupied}):
        steps = np.zeros((len(names), 2, 2), int)
        np.add.at(steps, (files, np.maximum(flags, 0)), tidier.stillness)
        checks.check_flag_direction(steps, names.tolist(), is_stated=stated != {None})

    notes = list(dict.fromkeys(plan.columns.description for plan in plans))
    notes += sorted({f"Read times as {kind.clock or 'local'}." for kind in kinds})
    notes += ["Read 1 as vacant where the flag's name says so."] * (meaning.get(("vacant", "1")) is False)
    notes.append(f"Time zone: {timezone}{'' if options.timezone else ', looked up from the coordinates'}.")
    notes += [advice for reason, advice in _HOW_TO_KEEP.items() if dropped[reason]]
    if tidier.mixed:
        notes.append(
            f"Ids that seem to be shared by two vehicles: {len(tidier.mixed)}. No leap is a decision."
        )
    quarters, sizes = map(list, zip(*sorted(tidier.quarters.items()), strict=True))
    return Traces(
        partitions, rows_read, dict(sorted(dropped.items())), timezone, notes, skipped, quarters, sizes
    )


def _check_taxis(tidier: Tidier, plans: list[Plan], rows_read: int) -> None:
    """Real fleets have a few cloned ids. Many, or any that leap between files, mean a wrong reading."""
    by_name = all("id" not in plan.columns.at for plan in plans)
    between_files, _, taxi = max(tidier.mixed, default=(False, 0, ""))
    if between_files or 2 * sum(rows for _, rows, _ in tidier.mixed) > rows_read:
        cure = "Name the right column with --columns id=..., or give id=file or id=folder."
        if any(plan.clock_only and "date" not in plan.columns.at for plan in plans):
            cure = "--date gives every row the same day, so give it one day's files, or add a date column."
        elif by_name:
            cure += " With --id-pattern '.+' the whole of a name is the id."
        elif between_files:
            cure += " If each file or folder numbers its own taxis, give id=file+COLUMN or id=folder+COLUMN."
        raise InputError(
            f"The taxi {taxi!r} keeps leaping too fast for a car{' between files' if between_files else ''}, "
            f"so several traces seem to be mixed (ids that do so: {len(tidier.mixed):,}). {cure}"
        )
    if by_name and tidier.spans and not plans[0].options.id_pattern:
        checks.check_taxis_overlap(np.concatenate(tidier.spans), plans[0].columns.taxis[0])


def _look_up_timezone(spots: np.ndarray, bounds: Bounds | None) -> str:
    """The zone of the most central fix within the bounds. Far fixes cannot move it, as they would a mean."""
    import tzfpy

    if bounds:
        inside = ((spots >= bounds[:2]) & (spots <= bounds[2:])).all(1)
        spots = spots[inside] if inside.any() else np.reshape(bounds, (2, 2)).mean(0, keepdims=True)
    lon, lat = spots[np.abs(spots - np.quantile(spots, 0.5, axis=0, method="lower")).sum(1).argmin()]
    if not (zone := tzfpy.get_tz(lon, lat)):
        raise InputError(f"No time zone is known at latitude {lat}, longitude {lon}. Give --timezone.")
    return zone
