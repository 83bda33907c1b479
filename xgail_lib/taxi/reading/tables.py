"""Text files, workbooks, Parquet files and frames as tables: files of one layout, scanned piece by piece."""

import csv
import datetime
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql, text
from xgail_lib.taxi.reading.columns import Sample, count_known_names
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.text import Layout, NoTableError
from xgail_lib.taxi.reading.unpack import File, Listing

PIECE_ROWS = 250_000
_PLAIN_DTYPES = re.compile(r"(?i)u?int\d|float(32|64)|double|bool|datetime64|timestamp|object|str")
_POINT = r"^POINT[ Z]*\((\S+) ([^ )]+)"


class Piece(NamedTuple):
    """SQL for some rows, as c0, c1, ... and `file_index`. No column name of the user's enters a query."""

    rows: str
    files: list[int]  # which of the table's files each `file_index` stands for
    copies: list[Path]  # to delete once it is read


@dataclass
class Table:
    """After the files' own columns come those of their Hive folders, then a point's two coordinates."""

    layout: Layout
    new_paths: Iterator[Path]
    files: list[File] = field(default_factory=list)
    keys: list[dict[str, str]] = field(default_factory=list)  # each file's
    point: int | None = None

    def sample(self, database: sql.Database) -> Sample:
        rows: list[list[str]] = []
        for index in range(0, len(self.files), -(-len(self.files) // 5)):
            file = self.files[index]
            path = (
                next(text.parts(file, self.layout, self.new_paths, 2**16))
                if self.layout.separator
                else file.path
            )
            cells = f"trim(coalesce(COLUMNS('^c')::VARCHAR, '')) FROM {self._piece([(index, path)]).rows}"
            rows += filter(any, map(list, database.cursor().execute(f"SELECT {cells} LIMIT 200").fetchall()))
        if not rows:
            raise InputError(f"No row of {file.name} can be split into fields. Check its quotation marks.")
        points = [at for row in rows[:20] for at, cell in enumerate(row) if re.match(_POINT, cell)]
        if points and self.point is None:
            self.point = points[0]
            return self.sample(database)
        header = [*(self.layout.header or [""] * len(self.layout.types)), *self.keys[0]]
        header += ["longitude of the point", "latitude of the point"] if points else []
        return Sample([file.name for file in self.files], header, rows, self.layout.header is not None)

    def pieces(self, numeric: Collection[int]) -> Iterator[Piece]:
        """Large files are cut and small ones batched. Text parses fastest with `numeric` columns declared."""
        batch, filled = [], 0.0
        for index, file in enumerate(self.files):
            if not self.layout.separator and file.rows > PIECE_ROWS:
                for start in range(0, file.rows, PIECE_ROWS):
                    where = f"WHERE file_row_number BETWEEN {start} AND {start + PIECE_ROWS - 1}"
                    yield self._piece([(index, file.path)], numeric, where)
                continue
            for path in (
                text.parts(file, self.layout, self.new_paths) if self.layout.separator else [file.path]
            ):
                batch.append((index, path))
                filled += file.rows / PIECE_ROWS * path.stat().st_size / file.path.stat().st_size
                if filled >= 1:
                    yield self._piece(batch, numeric)
                    batch, filled = [], 0
        if batch:
            yield self._piece(batch, numeric)

    def _piece(self, batch: list[tuple[int, Path]], numeric: Collection[int] = (), where: str = "") -> Piece:
        files, paths = [index for index, _ in batch], sql.file_list(path for _, path in batch)
        types = {f"c{at}": "DOUBLE" if at in numeric else "VARCHAR" for at in range(len(self.layout.types))}
        source = f"read_parquet({paths}, hive_partitioning = false) AS source({', '.join(types)})"
        if self.layout.separator:
            source = f"""read_csv({paths}, auto_detect = false, hive_partitioning = false, columns = {types},
                header = {self.layout.header is not None}, delim = {sql.literal(self.layout.separator)},
                quote = '"', escape = '"', new_line = '\\n', compression = 'none', buffer_size = 4194304,
                store_rejects = true)"""
        more = [
            f"{sql.literals(self.keys[at][key] for at in files)}[file_index::INT + 1]" for key in self.keys[0]
        ]
        if self.point is not None:
            more += [f"regexp_extract(c{self.point}::VARCHAR, '{_POINT}', {axis})" for axis in (1, 2)]
        named = "".join(f", {column} AS c{at}" for at, column in enumerate(more, len(types)))
        copies = [path for index, path in batch if path != self.files[index].path]
        return Piece(f"(SELECT *, file_index {named} FROM {source} {where})", files, copies)


def find_tables(
    listing: Listing, options: ReadOptions, database: sql.Database, new_paths: Iterator[Path]
) -> list[Table]:
    """Group files by layout. Sheets with no fixes, and files with only a header, join `listing.skipped`."""
    tables: dict[Any, Table] = {}
    layout, refusal, spare = None, None, next(new_paths)
    for found in listing.files:
        for file in _sheets(found, new_paths) if found.kind == "workbook" else [found]:
            try:
                if file.kind == "parquet":
                    file, layout = _open_parquet(file, database)
                else:
                    file, layout = text.open_text(file, options, layout, database, spare)
            except NoTableError as error:
                listing.skipped.append(str(file.name))
                refusal = refusal or error
                continue
            # Hive keeps columns in the names of folders, as in taxi=7/date=2016-07-20.
            pairs = re.findall(r"([^/=]+)=(?:NULL|__HIVE_DEFAULT_PARTITION__)?([^/]*)/", str(file.name))
            new = [(key, value) for key, value in pairs if key not in (layout.header or ())]
            keys = {key: unquote(value) for key, value in new if count_known_names([key], options)}
            table = tables.setdefault((layout, *keys), Table(layout, new_paths))
            table.files.append(file)
            table.keys.append(keys)
    if not tables:
        raise refusal or InputError(
            "Found no rows of traces. Give CSV, TSV, text, Parquet or xlsx files, or a folder, zip, tar or "
            "gzip file that holds them." + "".join(f" Skipped {name}." for name in listing.skipped[:3])
        )
    return list(tables.values())


def frame_as_listing(frame: Any, database: sql.Database, path: Path) -> Listing:
    """Write a pandas, GeoPandas or Polars frame as Parquet, by a route that needs no pyarrow."""
    if hasattr(type(frame), "lazy"):
        lazy = frame.lazy()
        lazy.drop(name for name, kind in lazy.collect_schema().items() if kind.is_object()).sink_parquet(path)
    elif hasattr(frame, "reset_index") and len(getattr(frame, "columns", ())):
        if hasattr(type(frame), "to_wkt"):
            frame = (frame.to_crs("WGS84") if getattr(frame, "crs", None) else frame).to_wkt(
                rounding_precision=-1
            )
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
        odd = {name: "string" for name, kind in frame.dtypes.items() if not _PLAIN_DTYPES.match(str(kind))}
        database.from_df(frame.astype(odd)).write_parquet(str(path), compression="uncompressed")
    else:
        raise InputError("Traces must be a path, a list of paths, or a pandas or Polars frame with columns.")
    return Listing([File(path, PurePosixPath("the frame"), "parquet")])


def _open_parquet(file: File, database: sql.Database) -> tuple[File, Layout]:
    path = sql.file_list([file.path])
    try:
        rows = database.sql(f"FROM read_parquet({path}, hive_partitioning = false)")
        spark = database.execute(f"SELECT name FROM parquet_schema({path}) WHERE type = 'INT96'").fetchall()
    except duckdb.Error as error:
        raise InputError(f"{file.name} is cut off or is not Parquet. Copy it again.") from error
    if not (size := len(rows)):
        raise NoTableError(f"{file.name} has no rows. Export it again.")
    types = (
        f"{kind}{' INT96' * ((name,) in spark)}" for name, kind in zip(rows.columns, rows.types, strict=True)
    )
    unnamed = all(name.removeprefix("column_").isdigit() for name in rows.columns)
    return replace(file, rows=size), Layout(None if unnamed else tuple(rows.columns), tuple(types))


def _sheets(workbook: File, new_paths: Iterator[Path]) -> Iterator[File]:
    """Each sheet as a CSV file. Formulas are not run: a cell gives the value that was saved with it."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with workbook.path.open("rb") as raw:
            book = CalamineWorkbook.from_filelike(raw)
        for name in book.sheet_names:
            sheet, path = book.get_sheet_by_name(name, load_merged_cells=False), next(new_paths)
            with path.open("w", encoding="utf-8", newline="") as target:
                rows = sheet.iter_rows() if sheet.height else []
                csv.writer(target, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
            yield File(path, workbook.name if len(book.sheet_names) == 1 else workbook.name / name, "sheet")
    except CalamineError as error:
        raise InputError(f"{workbook.name} is damaged or locked ({error}). Save it again.") from error


def _as_text(cell: Any) -> Any:
    if isinstance(cell, datetime.datetime):
        # A spreadsheet keeps time as a fraction of a day, so 09:00:00 may come back as 08:59:59.999.
        return (cell + datetime.timedelta(milliseconds=5)).replace(microsecond=0)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
