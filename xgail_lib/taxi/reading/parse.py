"""The one pass over the tables, in which every row becomes a fix or is counted as dropped.

DuckDB parses the numbers. Words (ids, statuses and marks) leave it as hashes, so that Python sees each
distinct word once, and never a row.
"""

import re
import threading
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

import duckdb
import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql, times
from xgail_lib.taxi.reading.flags import MAX_STATUSES, Status, listed, plain_status
from xgail_lib.taxi.reading.partitions import Dealer, Rows
from xgail_lib.taxi.reading.plan import Plan
from xgail_lib.taxi.reading.tables import Piece
from xgail_lib.taxi.reading.taxis import tidy_id

UNREADABLE, IMPOSSIBLE_TIME = "unreadable row", "impossible time"
_WORDS = {"id": "id", "kind": "status, mark"}


class Kind(NamedTuple):
    """What rows share besides their taxi. Its meaning is settled once all rows have been seen."""

    plan: Plan
    file: PurePosixPath
    status: Status
    clock: str


class Parser:
    """Parses pieces, on any thread, and hands their fixes to the `dealer`."""

    def __init__(self, database: sql.Database, day_first: bool, dealer: Dealer) -> None:
        self.database, self.day_first, self.dealer = database, day_first, dealer
        self.kinds: dict[Kind, int] = {}  # each one's number
        self.rows: Counter[Kind] = Counter()
        self.dropped: defaultdict[Plan, Counter[str]] = defaultdict(Counter)
        self.hours: defaultdict[Plan, set[int]] = defaultdict(set)  # of the day, as written
        self.spots: list[np.ndarray] = []  # a sample of longitudes and latitudes
        self._words: defaultdict[tuple[Plan, str], dict[int, tuple]] = defaultdict(dict)
        self._lock = threading.Lock()

    def parse(self, plan: Plan, piece: Piece) -> int:
        """Returns the number of rows."""
        wanted = f"file_index::UINTEGER AS file, time, lat, lon, hash({_WORDS['kind']}) AS kind"
        wanted += ", hash(id) AS id" if "id" in plan.columns.at else ""
        source = plan.rows(piece, self.day_first)
        try:
            with self.database.cursor() as cursor:
                found = cursor.execute(f"SELECT {wanted} FROM {source}").fetchnumpy()
                rejected = _count_rejects(cursor, plan, piece)
                taxi, ids = self._spell(cursor, plan, piece, found, "id")
                kind, kinds = self._spell(cursor, plan, piece, found, "kind")
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            name, cause = plan.table.files[piece.files[0]].name, str(error).splitlines()[0][:200]
            raise InputError(f"{name}, or a file like it, is damaged ({cause}). Export it again.") from error
        for copy in piece.copies:
            copy.unlink()

        names = [plan.columns.taxis[file] + tidy_id(name) for file, name in ids]
        nameless = np.array(["id" in plan.columns.at and not name.strip() for _, name in ids], bool)
        time, lat, lon = (np.ma.filled(found[name], np.nan) for name in ("time", "lat", "lon"))
        on_globe = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
        usable = on_globe & (time >= times.EARLIEST) & (time <= times.LATEST) & ~nameless[taxi]
        bad = np.flatnonzero(~usable)
        unreadable = np.isnan([time[bad], lat[bad], lon[bad]]).any(0) | nameless[taxi[bad]]
        if len(bad):
            taxi, kind, time, lat, lon = (column[usable] for column in (taxi, kind, time, lat, lon))
        time = time.astype(np.int64)
        if any("\ufffd" in name for name in names) and any("\ufffd" in names[at] for at in np.unique(taxi)):
            raise InputError(f"Some ids in {plan.label('id')} are not UTF-8. Give --encoding, such as gbk.")

        sizes = np.bincount(kind, minlength=len(kinds)).tolist()
        hours = [] if plan.spelling == "unix" else times.count_quarters(time)[0] // 4 % 24
        numbers_of_kinds = np.zeros(len(kinds), np.int32)
        with self._lock:
            for at in np.flatnonzero(sizes):
                file, status, mark = kinds[at]
                status = plan.columns.flag_marks, plain_status(status)
                seen = Kind(plan, plan.table.files[file].name, status, plan.clock(mark))
                numbers_of_kinds[at] = self.kinds.setdefault(seen, len(self.kinds))
                self.rows[seen] += sizes[at]
            self.dropped[plan][UNREADABLE] += rejected + int(unreadable.sum())
            self.dropped[plan]["impossible coordinates"] += int((~unreadable & ~on_globe[bad]).sum())
            self.dropped[plan][IMPOSSIBLE_TIME] += int((~unreadable & on_globe[bad]).sum())
            self.hours[plan].update(map(int, hours))
            every = 10 * self.dealer.ways - 9
            self.spots.append(np.stack([lon[::every], lat[::every]], 1))
        self.dealer.deal(Rows(taxi, numbers_of_kinds[kind], time, lat, lon), names)
        return len(usable)

    def statuses(self, plans: list[Plan]) -> Counter[Status]:
        counts: Counter[Status] = Counter()
        for kind, rows in self.rows.items():
            counts[kind.status] += rows if kind.plan in plans else 0
        return +counts

    def check_table(self, plan: Plan) -> None:
        """Refuse a table whose rows show that its columns were misread."""
        statuses = Counter({status: rows for (_, status), rows in self.statuses([plan]).items()})
        lost, sample, kept = self.dropped[plan], plan.sample, statuses.total()
        if lost[UNREADABLE] + lost[IMPOSSIBLE_TIME] > max(10, kept):
            if blank := [role for role, at in plan.columns.at.items() if not sample.values(at)]:
                raise InputError(f"The column {plan.label(blank[0])} is empty. Name another with --columns.")
            raise InputError(
                f"Most rows of {plan.table.files[0].name} cannot be read ({reasons(lost)}; {kept:,} kept). "
                f"{plan.columns.description} The first time is {plan.stamps[1][0][:40]!r}. Check --columns, "
                "and that all rows are spelt alike. For an unusual time give --time-format."
            )
        is_named = sample.has_header or "occupied" in (plan.options.columns or {})
        if not is_named and len(statuses) > MAX_STATUSES:
            raise InputError(
                f"{listed(statuses, plan.label('occupied'))} With {len(statuses):,} values it looks like a "
                "speed or a heading. Give the flag's position with --columns occupied=..."
            )
        is_clear = plan.options.times_in or any(re.search(r"(?i)[ap]m\b", stamp) for stamp in plan.stamps[1])
        if {1, 12} <= self.hours[plan] <= set(range(1, 13)) and not is_clear:
            raise InputError(
                f"The hours in {plan.label('time')} run from 1 to 12 only, as on a 12-hour clock with no AM "
                "or PM. Export them with 24 hours. If they do end before 13:00, give --times-in local or UTC."
            )

    def _spell(
        self, cursor: sql.Database, plan: Plan, piece: Piece, found: dict[str, np.ndarray], key: str
    ) -> tuple[np.ndarray, list[tuple]]:
        """For each row a number, and for each number the file and the words that its rows hold."""
        if key not in found:
            return found["file"].astype(np.intp), [(file, "") for file in piece.files]
        hashes, files, words = found[key], found["file"], _WORDS[key]
        # Neighbouring rows mostly agree, so only the first of each run is sorted.
        opens = np.ones(len(hashes), bool)
        opens[1:] = (hashes[1:] != hashes[:-1]) | (files[1:] != files[:-1])
        starts = np.flatnonzero(opens)
        distinct, number = np.unique(hashes[starts] + files[starts], return_inverse=True)
        example = np.zeros(len(distinct), int)
        example[number] = starts
        known, wanted = self._words[plan, key], hashes[example].tolist()
        for limit in ("LIMIT 2000", ""):  # the first rows often hold every word
            if not known.keys() >= set(wanted):
                rows = f"(SELECT DISTINCT {words} FROM (FROM {plan.rows(piece, self.day_first)} {limit}))"
                query = f"SELECT hash({words}), coalesce(COLUMNS(*)::VARCHAR, '') FROM {rows}"
                known.update({row[0]: row[1:] for row in cursor.execute(query).fetchall()})
        places = [piece.files[index] for index in files[example].tolist()]
        numbers = np.repeat(number, np.diff(starts, append=len(hashes)))
        return numbers, [(file, *known[word]) for file, word in zip(places, wanted, strict=True)]


def reasons(dropped: Counter[str]) -> str:
    return ", ".join(f"{reason}: {rows:,}" for reason, rows in dropped.most_common() if rows)


def _count_rejects(cursor: sql.Database, plan: Plan, piece: Piece) -> int:
    """How many rows the last scan could not split or parse. Blank ones are free."""
    if not plan.table.layout.separator or not len(cursor.table("reject_errors")):
        return 0
    broken = "FROM reject_errors WHERE regexp_matches(csv_line, '[^\\s,;|\"`]')"
    # An open quotation mark swallows the rows below it, which then could not be counted.
    swallowing = "error_type IN ('UNQUOTED VALUE', 'LINE SIZE OVER MAXIMUM') AND csv_line LIKE '%_\n_%'"
    if found := cursor.execute(f"SELECT file_id, trim(csv_line, '\n') {broken} AND {swallowing}").fetchone():
        raise InputError(
            f"{plan.table.files[piece.files[found[0]]].name} opens a quotation mark and does not close it, "
            f"in the row {found[1].splitlines()[0][:80]!r}. Mend or delete that row."
        )
    return cursor.execute(f"SELECT count(DISTINCT (file_id, line)) {broken}").fetchall()[0][0]
