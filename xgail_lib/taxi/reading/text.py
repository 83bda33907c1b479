"""Finding the table in a text file, and handing it to DuckDB in a form that it reads at full speed.

DuckDB's own sniffer takes longer on a file than reading a taxi's month does, and it does not know what a
fix looks like. Here a fix is a row of four or more fields, two or more of them numbers.
"""

import csv
import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.columns import count_known_names, number
from xgail_lib.taxi.reading.options import ReadOptions
from xgail_lib.taxi.reading.times import spelling_of
from xgail_lib.taxi.reading.unpack import File

SAMPLE_ROWS = 200
_SEPARATORS = (",", ";", "\t", "|", " ")
_LONGEST_LINE = 2**16
_UNEVEN_SPACES = re.compile(r"^ | $|  |\t", re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    header: tuple[str, ...] | None
    header_line: str | None


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file with \\n line ends, and nothing above its header."""

    file: File
    dialect: Dialect
    first_row: list[str]

    def sample(self) -> list[list[str]]:
        with self.file.path.open(encoding="utf-8") as stream:
            lines = _lines(stream, SAMPLE_ROWS)[self.dialect.header is not None :]
        rows = (_split(line, self.dialect.separator) for line in lines)
        return [row[: self.dialect.width] for row in rows if len(row) >= self.dialect.width and any(row)]


class NoTableError(InputError):
    """The text holds nothing that looks like a fix."""

    def __init__(self, file: File, lines: list[str]) -> None:
        filled = [line for line in lines if line.strip(" \t,;|")]
        self.header_only = len(filled) == 1 and count_known_names(re.split("[,;\t| ]", filled[0]), {}) > 2
        if self.header_only:
            super().__init__(f"{file.name} has a header but no rows. Export it again.")
        elif not filled:
            super().__init__(f"{file.name} is empty. Export it again, or remove it.")
        else:
            super().__init__(
                f"{file.name} does not look like a table of GPS fixes: it begins {filled[0][:60]!r}. A row "
                "needs a time, a latitude, a longitude and an occupied flag. If the file is not a trace, "
                "move it away; if its text looks garbled here, give --encoding."
            )


def open_text(
    file: File, options: ReadOptions, copy: Path, likely: Dialect | None, encoding: str | None = None
) -> TextFile:
    """Find the file's dialect, trying the `likely` one first. Tidies it into `copy` if it needs that."""
    with file.path.open("rb") as raw:
        encoding = encoding or options.encoding or json.detect_encoding(raw.read(4))
    # Undecodable bytes do no harm in a column that is not used. The id column is checked for them later.
    with file.path.open(encoding=encoding, errors="replace") as stream:
        try:
            lines = _lines(stream, 4)
        except UnicodeError as error:
            raise InputError(f"{file.name} is not in {encoding} ({error}). Check --encoding.") from error
        if likely and (first_row := _first_row(lines, likely)):
            dialect, title = likely, 0
        else:
            lines += _lines(stream, SAMPLE_ROWS)
            dialect, title, first_row = _sniff(file, lines, options)
        uneven = dialect.separator == " " and _UNEVEN_SPACES.search("\n".join(lines[title:]))
        if title or uneven or encoding != "utf-8" or not _is_plain(file.path):
            stream.seek(0)
            _lines(stream, title)
            with copy.open("w", encoding="utf-8", newline="\n") as target:
                if uneven:
                    target.writelines(" ".join(line.split()) + "\n" * line.endswith("\n") for line in stream)
                else:
                    shutil.copyfileobj(stream, target, 2**20)
            file = File(copy, file.name)
    found = TextFile(file, dialect, first_row)
    _check_last_row(found)
    return found


def _lines(stream: TextIO, most: int) -> list[str]:
    return [line.rstrip("\n") for line in islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), most)]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _numbers(row: list[str]) -> int:
    """How many numbers a row holds, or 0 if it cannot be a fix."""
    found = sum(number(cell) is not None for cell in row) if len(row) >= 4 else 0
    return found if found >= 2 else 0


def _first_row(lines: list[str], dialect: Dialect) -> list[str] | None:
    """The first fix, if the lines begin as `dialect` says."""
    if dialect.header is not None:
        lines = lines[1:] if lines[:1] == [dialect.header_line] else []
    row = _split(lines[0], dialect.separator) if lines else []
    return row if len(row) == dialect.width and _numbers(row) else None


def _best_separator(splits: dict[str, list[list[str]]]) -> str:
    """The one that finds most numbers. Spaces are a last resort, since they also stand inside values."""
    numbers = {separator: list(filter(None, map(_numbers, rows))) for separator, rows in splits.items()}
    mark = max((separator for separator in splits if separator != " "), key=lambda mark: sum(numbers[mark]))
    return mark if 2 * len(numbers[mark]) >= len(numbers[" "]) else " "


def _sniff(file: File, lines: list[str], options: ReadOptions) -> tuple[Dialect, int, list[str]]:
    """The dialect, the number of lines above the table, and the first fix."""
    splits = {separator: [_split(line, separator) for line in lines] for separator in _SEPARATORS}
    separator = _best_separator(splits)
    rows = splits[separator]
    widths = Counter(len(row) for row in rows if _numbers(row))
    if not widths:
        raise NoTableError(file, lines)
    [(width, _)] = widths.most_common(1)
    first = next(index for index, row in enumerate(rows) if len(row) == width and _numbers(row))
    headers = {
        index: header
        for index, row in enumerate(rows[:first])
        if (header := _as_header(row, rows[first], separator))
    }
    if headers:
        top = max(
            headers, key=lambda index: (count_known_names(headers[index], options.columns or {}), index)
        )
        return Dialect(separator, width, headers[top], lines[top]), top, rows[first]
    for row in rows[:first]:
        if count_known_names(row, options.columns or {}) > 2:
            raise InputError(
                f"The header of {file.name} has {len(row)} fields, but line {first + 1} has {width}. Give "
                "each column a name, and put quotes round any value that holds the separator."
            )
    # Rows that are damaged rather than titles stay in the table, to be counted.
    top = next(index for index, row in enumerate(rows) if (len(row) == width and all(row)) or _numbers(row))
    return Dialect(separator, width, None, None), top, rows[first]


def _as_header(row: list[str], fix: list[str], separator: str) -> tuple[str, ...] | None:
    names = list(row)
    if separator == " " and len(names) == len(fix) - 1:
        # "2016-07-08 09:00:00" is two fields under one name.
        clocks = [index for index, cell in enumerate(fix) if index and spelling_of(cell) == "clock"]
        if clocks:
            names.insert(clocks[0] - 1, "date")
    if any(names[len(fix) :]) or any(fix[len(names) :]) or sum(map(bool, names)) < 4:
        return None
    if sum(name[:1].isdigit() for name in names) > 1:
        return None
    return (*names, *[""] * len(fix))[: len(fix)]


def _is_plain(path: Path) -> bool:
    """Whether DuckDB can read the file as it lies."""
    with path.open("rb") as raw:
        chunks = iter(lambda: raw.read(2**18), b"")
        return str(path).isprintable() and all(chunk.isascii() and b"\r" not in chunk for chunk in chunks)


def _check_last_row(found: TextFile) -> None:
    """A file may lack its last line end, but then its last row must look whole."""
    with found.file.path.open("rb") as raw:
        raw.seek(max(0, raw.seek(0, 2) - 4096))
        *before, last = raw.read().decode(errors="replace").split("\n")
    row = _split(last, found.dialect.separator)
    if not any(row) or not before or last.startswith("```"):
        return
    rows = (_split(line, found.dialect.separator) for line in before[1:])
    endings = {other[-1] for other in rows if len(other) == found.dialect.width}
    end = row[-1]
    # Clocks, Unix times and fixed decimals keep their length; a flag is never the start of another.
    even = len({len(ending) for ending in endings}) == 1 and all(len(ending) > 7 for ending in endings)
    shortened = all(len(end) < len(ending) for ending in endings) and (not end or (even and end[0] <= "9"))
    begun = end not in endings and end.isalpha() and any(ending.startswith(end) for ending in endings)
    if len(row) < found.dialect.width or last.count('"') % 2 or (endings and shortened) or begun:
        raise InputError(
            f"{found.file.name} is cut off: it ends in the middle of a row ({last[-60:]!r}). Copy it again, "
            "or add a line break at its end to read the rest without that row."
        )
