"""Which values of the status column mean vacant, and which occupied."""

import re
from collections import Counter
from collections.abc import Mapping

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.options import ReadOptions

# Past this share of rows, other codes are no slips, and 0 and 1 may not mean what they usually do.
MAX_UNKNOWN_SHARE = 0.05
MAX_STATUSES = 8  # a column with more values is taken for the flag only by its name

_DIGITS = dict.fromkeys(["false", "f", "no", "n"], "0") | dict.fromkeys(["true", "t", "yes", "y"], "1")
_USUAL = {
    "vacant": {"0", "vacant", "free", "empty", "available", "unoccupied", "for hire", "空车", "空载"},
    "occupied": {"1", "occupied", "busy", "hired", "full", "loaded", "pob", "重车", "载客"},
}

Status = tuple[str | None, str]  # what the column's name says that 1 means, and a value as `plain_status`


def plain_status(status: str) -> str:
    """ "1", "1.0" and "True" are all "1"; " Free" is "free"."""
    status = re.sub(r"^(-?\d+)[.,]0*$", r"\1", status.strip().lower())
    return _DIGITS.get(status, status)


def looks_like_flag(cell: str) -> bool:
    return any(plain_status(cell) in statuses for statuses in _USUAL.values())


def settle_flags(options: ReadOptions, rows: Mapping[Status, int], label: str) -> dict[Status, bool]:
    """Whether each status means occupied. Those that mean neither are left out. `label` names the column."""
    given = {
        side: set(map(plain_status, str(listed).split(",")))
        for side, listed in (("vacant", options.vacant), ("occupied", options.occupied))
        if listed is not None
    }
    # One option cannot speak for both `occupied` and `empty`, so then each column's name speaks for it.
    names = {marks for marks, _ in rows}
    by_name = not given or names >= {"vacant", "occupied"}
    if names == {"vacant", None} and len(given) == 1 and "1" in given.get("vacant", ""):
        raise InputError(
            "--vacant 1 would hold for all files, but only some name their flag so. Leave it out to read "
            "those by the name, or add --occupied 0 if 1 means vacant in the others too."
        )
    meaning: dict[Status, bool] = {
        (marks, status): (marks == "occupied") == (status == "1")
        for marks, status in rows
        if by_name and marks and status in ("0", "1")
    }
    counts: Counter[str] = Counter()
    for (marks, status), size in rows.items():
        counts[status] += size if status and not (given and (marks, status) in meaning) else 0
    sides = _complete(given, +counts, label) if given and (+counts or not meaning) else _usual(+counts, label)
    for side, statuses in sides.items():
        meaning = {status: side == "occupied" for status in rows if status[1] in statuses} | meaning
    return meaning


def _usual(counts: Counter[str], label: str) -> dict[str, set[str]]:
    """A few odd codes, or any number of blanks, are only dropped. Many need explaining."""
    if (
        sum(rows for status, rows in counts.items() if not looks_like_flag(status))
        > MAX_UNKNOWN_SHARE * counts.total()
    ):
        raise InputError(
            f"Cannot tell which status means vacant. {listed(counts, label)} Give --vacant, and --occupied "
            "if there are more than two; each takes values with commas between. Other rows are dropped. If "
            "this is the wrong column, give --columns occupied=..."
        )
    return _USUAL


def _complete(given: dict[str, set[str]], counts: Counter[str], label: str) -> dict[str, set[str]]:
    """Complete --vacant and --occupied, at least one of them given, from the statuses that occur."""
    for side, statuses in given.items():
        if not statuses & {*counts, ""}:
            raise InputError(f"No row has the status given as --{side}. {listed(counts, label)}")
    if len(given) == 2:
        if given["vacant"] & given["occupied"]:
            raise InputError("--vacant and --occupied share a value. Give each value to one of them.")
        return given
    [(side, statuses)] = given.items()
    other = "occupied" if side == "vacant" else "vacant"
    rest = {status: rows for status, rows in counts.items() if status not in statuses}
    common = {status for status, rows in rest.items() if rows > MAX_UNKNOWN_SHARE * sum(rest.values())}
    if statuses & _USUAL[side] and (usual := rest.keys() & _USUAL[other]):
        common = usual
    elif len(common) > 1:
        raise InputError(f"{listed(counts, label)} Say with --{other} which of them mean {other}.")
    return {side: statuses, other: common}


def listed(counts: Mapping[str, int], label: str) -> str:
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MAX_STATUSES]
    garbled = " Some are not in this encoding: give --encoding." if "\ufffd" in "".join(counts) else ""
    values = ", ".join(f"{status[:20]!r} ({rows:,} rows)" for status, rows in commonest)
    return f"The flag, {label}, holds {values or 'nothing'}.{garbled}"
