"""Finding the table in a text file. DuckDB sniffs the separator; what a fix looks like is our part."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql
from xgail_lib.taxi.reading.columns import count_known_names, number
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.times import spelling_of
from xgail_lib.taxi.reading.unpack import File

_VALUE = re.compile(r"(?i)[-+.]?\d.*|null|nan|none|#?n/?a|\\n|-")


class NoTableError(InputError):
    """A file with only a header, or a workbook's cover sheet: it may be passed over."""


class Layout(NamedTuple):
    header: tuple[str, ...] | None
    types: tuple[str, ...]  # Parquet's, or how the first row of text spells times and decimals
    separator: str | None = None  # Parquet has none


def open_text(
    file: File, options: ReadOptions, likely: Layout | None, database: sql.Database, spare: Path
) -> tuple[File, Layout]:
    """Find the file's layout, trying the `likely` one first. `spare` is a path to write to."""
    with file.path.open("rb") as raw:
        start, size = raw.read(2**16), raw.seek(0, 2)
        raw.seek(max(4, size // 4 * 4 - 4096))
        end = start[:4] + raw.read()  # with any byte-order mark, which says how to decode the rest
    encoding = "utf-8" if file.kind == "sheet" else options.encoding or json.detect_encoding(start)
    try:
        lines, last_lines = (_lines(part, encoding) for part in (start, end))
    except UnicodeError as error:
        raise InputError(f"{file.name} is not in {encoding} ({error}). Check --encoding.") from error
    separator = likely and likely.separator
    rows = (
        [_split(line, separator) for line in lines[: 2 if likely.header else 1]]
        if likely and separator
        else []
    )
    if not (
        likely and separator and len(rows) == 1 + bool(likely.header) and _is_fix(rows[-1], len(likely.types))
    ):
        separator = _sniff_separator(lines, database, spare)
        rows = [_split(line, separator) for line in lines]
    widths = Counter(len(row) for row in rows[:200] if _is_fix(row)) or Counter(
        map(len, filter(_is_fix, rows))
    )
    if not widths:
        raise _no_table(file, lines, options)
    first = next(index for index, row in enumerate(rows) if _is_fix(row, widths.most_common(1)[0][0]))
    header, above = _find_header(file, rows[: first + 1], separator, options)
    _check_last_row(file, last_lines, separator, len(rows[first]))
    types = tuple(f"{spelling_of(cell)}{',' in cell and number(cell) is not None}" for cell in rows[first])
    file = replace(file, rows=size * len(lines) // len(start), encoding=encoding, lines_above=above)
    return file, Layout(header, types, separator)


def parts(file: File, layout: Layout, new_paths: Iterator[Path], size: int = 2**24) -> Iterator[Path]:
    """The rows, below one line if there is a header, as files of about `size` that DuckDB reads at speed."""
    has_header, spaced = layout.header is not None, layout.separator == " "
    if file.lines_above == has_header and file.path.stat().st_size <= size and str(file.path).isprintable():
        raw = file.path.read_bytes()
        uneven = spaced and re.search(rb"(?m)^ | \n|  |\t", raw[:2048])
        if file.encoding == "utf-8" and raw.isascii() and b"\r" not in raw and not uneven:
            yield file.path
            return
    # Undecodable bytes do no harm in a column that is not used. Ids are checked for them later.
    with file.path.open(encoding=file.encoding, errors="replace") as stream:
        list(islice(stream, file.lines_above))
        while text := stream.read(size) + stream.readline(size):
            if '"' in text and text.count('"') % 2:  # never cut within quotes
                for line in islice(stream, 200):
                    text += line
                    if line.count('"') % 2:
                        break
            if spaced and re.search(r"(?m)^ | \n|  |\t", text[:2048]):
                text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
            if not text.isascii():  # East Asian keyboards type full-width digits
                text = re.sub("[０-９．－：]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
            (copy := next(new_paths)).write_text("header\n" * has_header + text, "utf-8", newline="\n")
            yield copy


def _lines(raw: bytes, encoding: str) -> list[str]:
    return io.TextIOWrapper(io.BytesIO(raw), encoding, "replace").read().split("\n")


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _is_fix(row: list[str], width: int | None = None) -> bool:
    numbers = sum(number(cell) is not None or cell.startswith("POINT") for cell in row)
    return len(row) >= 4 and numbers >= 2 and width in (None, len(row))


def _sniff_separator(lines: list[str], database: sql.Database, spare: Path) -> str:
    """DuckDB knows commas, semicolons, tabs and bars. If none of them gives four fields, it is spaces."""
    body = [line for line in lines[:500] if len(re.findall(r"\d+", line)) >= 4][:50]
    closed = (line + '"' * (line.count('"') % 2) + "\n" for line in body[len(body) // 5 :])
    spare.write_text("".join(closed), "utf-8", newline="\n")
    with suppress(duckdb.InvalidInputException):
        [(separator, columns)] = database.execute(f"""
            SELECT Delimiter, Columns FROM sniff_csv({sql.file_list([spare])}[1], all_varchar = true,
                header = false, quote = '"', escape = '"', comment = '', ignore_errors = true)""").fetchall()
        if len(columns) >= 4:
            return separator
    return " "


def _find_header(
    file: File, rows: list[list[str]], separator: str, options: ReadOptions
) -> tuple[tuple[str, ...] | None, int]:
    """The names above the first fix, which is the last of `rows`, and how many lines precede the data."""
    fix, headers = rows[-1], []
    clocks = [index for index, cell in enumerate(fix) if index and spelling_of(cell) == "clock"]
    for index, row in enumerate(rows[:-1]):
        known = count_known_names(row, options)
        if separator == " " and clocks and len(row) == len(fix) - 1:
            row = [*row[: clocks[0] - 1], "date", *row[clocks[0] - 1 :]]  # day and clock share one name
        fits = not (any(row[len(fix) :]) or any(fix[len(row) :])) and sum(map(bool, row)) >= 4
        if fits and (known > 2 or not any(map(_VALUE.fullmatch, row))):  # a row with NULLs is no header
            headers.append((known, index + 1, (*row, *[""] * len(fix))[: len(fix)]))
    if headers:
        return max(headers)[2], max(headers)[1]
    if misfit := next((row for row in rows[:-1] if count_known_names(row, options) > 2), None):
        raise InputError(
            f"The header of {file.name} has {len(misfit)} fields, but line {len(rows)} has {len(fix)}. Give "
            "each column a name, and put quotes round any value that holds the separator."
        )
    # Rows that are damaged rather than titles stay in the table, to be counted.
    damaged = (len(row) == len(fix) and any(map(spelling_of, row)) for row in rows)
    return None, next(index for index, is_row in enumerate(damaged) if is_row or _is_fix(rows[index]))


def _no_table(file: File, lines: list[str], options: ReadOptions) -> InputError:
    filled = [line for line in lines if line.strip(" \t,;|")]
    if len(filled) == 1 and count_known_names(re.split("[,;\t| ]", filled[0]), options) > 2:
        return NoTableError(f"{file.name} has a header but no rows. Export it again.")
    return (NoTableError if file.kind == "sheet" else InputError)(
        f"{file.name} does not look like a table of GPS fixes: it begins {filled[0][:60]!r}. A row needs a "
        "time, a latitude, a longitude and an occupied flag. If the file is not a trace, move it away; if "
        "its text looks garbled here, give --encoding."
        if filled
        else f"{file.name} is empty. Export it again, or remove it."
    )


def _check_last_row(file: File, lines: list[str], separator: str, width: int) -> None:
    """A file may lack its last line end, but then its last row must look whole."""
    if len(lines) < 2 or not any(row := _split(lines[-1], separator)) or row[0].startswith("```"):
        return
    others = (_split(line, separator) for line in lines[1:-1])
    end, endings = row[-1], {other[-1] for other in others if len(other) == width}
    # Clocks, Unix times and fixed decimals keep their length; a flag is never the start of another.
    even = len({len(ending) for ending in endings}) == 1 and all(len(ending) > 7 for ending in endings)
    shortened = all(len(end) < len(ending) for ending in endings) and (not end or (even and end[0] <= "9"))
    begun = end not in endings and end.isalpha() and any(ending.startswith(end) for ending in endings)
    if len(row) < width or lines[-1].count('"') % 2 or (endings and shortened) or begun:
        raise InputError(
            f"{file.name} is cut off: it ends in the middle of a row ({lines[-1][-60:]!r}). Copy it again, "
            "or add a line break at its end to read the rest without that row."
        )
