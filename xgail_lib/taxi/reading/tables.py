"""Text files, workbooks, Parquet files and frames as tables: groups of files that one query can scan."""

import csv
import datetime
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql
from xgail_lib.taxi.reading.columns import Sample, number
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.text import SAMPLE_ROWS, NoTableError, TextFile, open_text
from xgail_lib.taxi.reading.times import spelling_of
from xgail_lib.taxi.reading.unpack import PARQUET, WORKBOOKS, File, Listing

_SAMPLED_FILES = 8


@dataclass(frozen=True)
class Table:
    files: list[File]
    sample: Sample
    types: tuple[str, ...]
    rough_rows: float
    separator: str | None = None  # Parquet has none

    def scan(self, numeric: Collection[int] = (), keep_rejects: bool = False) -> str:
        """SQL for the rows, as c0, c1, ... and `file_index`. No column name of the user's enters a query.

        Text is parsed fastest when its `numeric` columns are declared.
        """
        paths = [file.path for file in self.files]
        names = [f"c{index}" for index in range(len(self.types))]
        if self.separator is None:
            return f"{sql.parquet(paths)} AS source({', '.join(names)})"
        types = {name: "DOUBLE" if index in numeric else "VARCHAR" for index, name in enumerate(names)}
        return f"""read_csv({sql.file_list(paths)}, auto_detect = false, hive_partitioning = false,
            compression = 'none', header = {self.sample.header is not None}, columns = {types},
            delim = {sql.literal(self.separator)}, quote = '"', escape = '"', new_line = '\\n',
            buffer_size = 4194304, {"store_rejects" if keep_rejects else "ignore_errors"} = true)"""

    def take_rejects(self, database: sql.Database) -> int:
        """How many rows the last scan that kept its rejects could not split or parse. Blank ones are free."""
        if self.separator is None:
            return 0
        broken = "FROM reject_errors WHERE regexp_matches(csv_line, '[^\\s,;|\"]')"
        # An open quotation mark swallows the rows below it, which then could not be counted.
        swallowing = "error_type IN ('UNQUOTED VALUE', 'LINE SIZE OVER MAXIMUM') AND csv_line LIKE '%_\n_%'"
        query = f"SELECT file_id, trim(csv_line, '\n') {broken} AND {swallowing}"
        if found := database.execute(query).fetchone():
            raise InputError(
                f"{self.files[found[0]].name} opens a quotation mark and does not close it, in the row "
                f"{found[1].splitlines()[0][:80]!r}. Mend or delete that row."
            )
        [(rows,)] = database.execute(f"SELECT count(DISTINCT (file_id, line)) {broken}").fetchall()
        database.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        return rows


def find_tables(listing: Listing, options: ReadOptions, database: sql.Database, scratch: Path) -> list[Table]:
    """Group files by layout. Sheets with no fixes, and files with only a header, join `listing.skipped`."""
    copies = (scratch / f"text{serial}" for serial in count())
    texts: defaultdict[Any, list[TextFile]] = defaultdict(list)
    parquets: defaultdict[Any, list[File]] = defaultdict(list)
    likely, refusal = None, None
    for file in listing.files:
        if file.suffix in PARQUET:
            parquets[_schema(file, database)].append(file)
            continue
        is_workbook = file.suffix in WORKBOOKS
        for part in _sheets(file, copies) if is_workbook else [file]:
            try:
                text = open_text(part, options, next(copies), likely, "utf-8" if is_workbook else None)
            except NoTableError as error:
                if not (is_workbook or error.header_only):
                    raise
                listing.skipped.append(str(part.name))
                refusal = refusal or error
                continue
            likely = text.dialect
            spellings = [
                (spelling_of(cell), "," in cell and number(cell) is not None) for cell in text.first_row
            ]
            texts[likely, *spellings].append(text)
    tables = [_text_table(group) for group in texts.values()]
    tables += [_parquet_table(files, schema, database) for schema, files in parquets.items()]
    if not any(table.sample.rows for table in tables):
        raise refusal or InputError(
            "Found no rows of traces. Give CSV, TSV, text, Parquet or xlsx files, or a folder, zip, tar or "
            "gzip file that holds them." + "".join(f" Skipped {name}." for name in listing.skipped[:3])
        )
    return [table for table in tables if table.sample.rows]


def frame_as_file(frame: Any, database: sql.Database, scratch: Path) -> File:
    """Write a pandas or Polars frame as Parquet, by a route that needs no pyarrow."""
    path = scratch / "frame"
    if hasattr(frame, "lazy"):
        frame.lazy().sink_parquet(path)
    elif hasattr(frame, "reset_index") and len(getattr(frame, "columns", ())):
        indexed = [name for name in frame.index.names if name is not None and name not in frame.columns]
        database.from_df(frame.reset_index(indexed) if indexed else frame).write_parquet(str(path))
    else:
        raise InputError("Traces must be a path, a list of paths, or a pandas or Polars frame with columns.")
    return File(path, PurePosixPath("the frame.parquet"))


def _text_table(texts: list[TextFile]) -> Table:
    dialect, files = texts[0].dialect, [text.file for text in texts]
    rows = [row for text in texts[:: -(-len(texts) // _SAMPLED_FILES)] for row in text.sample()]
    row_bytes = sum(len(",".join(row).encode()) + 1 for row in rows) / max(1, len(rows))
    rough_rows = sum(file.path.stat().st_size for file in files) / max(1, row_bytes)
    sample = Sample([file.name for file in files], dialect.header, rows)
    return Table(files, sample, ("VARCHAR",) * dialect.width, rough_rows, dialect.separator)


def _schema(file: File, database: sql.Database) -> tuple[tuple[str, str], ...]:
    try:
        return tuple(
            row[:2] for row in database.execute(f"DESCRIBE FROM {sql.parquet([file.path])}").fetchall()
        )
    except duckdb.Error as error:
        raise InputError(f"{file.name} is cut off or is not Parquet. Copy it again.") from error


def _parquet_table(files: list[File], schema: tuple[tuple[str, str], ...], database: sql.Database) -> Table:
    header, types = zip(*schema, strict=True)
    source = sql.parquet(file.path for file in files)
    query = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {source} LIMIT {SAMPLE_ROWS}"
    rows = [[cell.strip() for cell in row] for row in database.execute(query).fetchall()]
    [(size,)] = database.execute(f"SELECT count(*) FROM {source}").fetchall()
    unnamed = all(name.removeprefix("column_").isdigit() for name in header)
    return Table(files, Sample([file.name for file in files], None if unnamed else header, rows), types, size)


def _sheets(workbook: File, copies: Iterator[Path]) -> Iterator[File]:
    """Each sheet as a CSV file. Formulas are not run: a cell gives the value that was saved with it."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with workbook.path.open("rb") as raw:
            book = CalamineWorkbook.from_filelike(raw)
        for name in book.sheet_names:
            sheet, path = book.get_sheet_by_name(name, load_merged_cells=False), next(copies)
            with path.open("w", encoding="utf-8", newline="") as target:
                rows = sheet.iter_rows() if sheet.height else []
                csv.writer(target, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
            yield File(path, workbook.name if len(book.sheet_names) == 1 else workbook.name / name)
    except CalamineError as error:
        raise InputError(f"{workbook.name} is damaged or locked ({error}). Save it again.") from error


def _as_text(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, datetime.datetime):
        # A spreadsheet keeps time as a fraction of a day, so 09:00:00 may come back as 08:59:59.999.
        return (cell + datetime.timedelta(milliseconds=5)).replace(microsecond=0)
    return cell
