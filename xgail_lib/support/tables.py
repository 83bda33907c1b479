"""Small tables that people type, or save from a spreadsheet."""

import csv
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from xgail_lib.errors import InputError

SEPARATORS = ",;\t|"


def read_table(
    path: Path, columns: Collection[str], other_names: Mapping[str, str] | None = None, errors: str = "strict"
) -> dict[int, dict[str, str]]:
    """The rows below the first line that names all `columns`, by line number, without the empty ones."""
    form = f"It must be UTF-8 CSV, and needs the columns {', '.join(columns)}."

    def names(fields: list[str]) -> list[str]:
        plain = [field.strip().strip('"').lower() for field in fields]
        return [(other_names or {}).get(name, name) for name in plain]

    try:
        raw = path.read_bytes()
        lines = raw.decode(json.detect_encoding(raw), errors).replace("\ufeff", "").splitlines(keepends=True)
        top = next(
            at for at, line in enumerate(lines) if {*columns} <= {*names(re.split(f"[{SEPARATORS}]", line))}
        )
        header, *rows = csv.reader(lines[top:], delimiter=max(SEPARATORS, key=lines[top].count))
    except StopIteration:
        raise InputError(f"Found no header in {path}. {form}") from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {path} ({error}). {form}") from error
    return {
        line: dict.fromkeys(columns, "") | dict(zip(names(header), map(str.strip, row), strict=False))
        for line, row in enumerate(rows, top + 2)
        if "".join(row).strip()
    }
