"""Which values of the status column mean vacant, and which occupied."""

from collections.abc import Mapping
from dataclasses import dataclass

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql
from xgail_lib.taxi.reading.options import ReadOptions

# Past this share of rows, other codes are no stray values, and 0 and 1 may not mean what they usually do.
MAX_UNKNOWN_SHARE = 0.05

_SYNONYMS = {"0": ("0.0", "false", "f", "no", "n"), "1": ("1.0", "true", "t", "yes", "y")}
_VACANT_WORDS = frozenset({"vacant", "free", "empty", "available", "unoccupied", "for hire", "空车", "空载"})
_OCCUPIED_WORDS = frozenset({"occupied", "busy", "hired", "full", "loaded", "pob", "重车", "载客"})


@dataclass(frozen=True)
class Flags:
    """Sets of statuses, each as `canonical` spells it."""

    vacant: frozenset[str] = _VACANT_WORDS | {"0"}
    occupied: frozenset[str] = _OCCUPIED_WORDS | {"1"}

    def is_occupied(self, column: str) -> str:
        """SQL for true, false, or NULL when the status is neither."""

        def meaning(status: str) -> str:
            return f"""CASE WHEN {status} IN {sql.literals(sorted(self.vacant))} THEN false
                WHEN {status} IN {sql.literals(sorted(self.occupied))} THEN true END"""

        def known(status: str) -> str:
            return "true" if status in self.occupied else "false" if status in self.vacant else "NULL"

        # Nearly every file holds plain 0 and 1, which need no tidying.
        return f"""CASE {column} WHEN '0' THEN {known("0")} WHEN '1' THEN {known("1")}
            ELSE {meaning(canonical_sql(f"coalesce({column}, '')"))} END"""


def canonical(status: str) -> str:
    """ "1", "1.0" and "True" are all "1"; " Free" is "free"."""
    status = status.strip().lower()
    whole, mark, fraction = status.replace(",", ".").partition(".")
    if mark and whole.lstrip("-").isdecimal() and not fraction.strip("0"):
        status = whole
    return next((digit for digit, others in _SYNONYMS.items() if status in others), status)


def canonical_sql(column: str) -> str:
    """`canonical`, in SQL."""
    status = rf"regexp_replace(lower(trim({column})), '^(-?\d+)[.,]0*$', '\1')"
    cases = " ".join(
        f"WHEN {status} IN {sql.literals(others)} THEN '{digit}'" for digit, others in _SYNONYMS.items()
    )
    return f"CASE {cases} ELSE {status} END"


def looks_like_flag(cell: str) -> bool:
    return canonical(cell) in Flags().vacant | Flags().occupied


def stated_flags(options: ReadOptions, rows_by_status: Mapping[str, int]) -> Flags:
    """Complete --vacant and --occupied, at least one of them given, from the statuses that occur."""
    given = {
        side: frozenset(map(canonical, str(listed).split(",")))
        for side, listed in (("vacant", options.vacant), ("occupied", options.occupied))
        if listed is not None
    }
    for side, statuses in given.items():
        if not statuses & {*rows_by_status, ""}:
            raise InputError(f"No row has the status given as --{side}. {_listed(rows_by_status)}")
    if len(given) == 2:
        if given["vacant"] & given["occupied"]:
            raise InputError("--vacant and --occupied share a value. Give each value to one of them.")
        return Flags(**given)
    [(side, statuses)] = given.items()
    other = "occupied" if side == "vacant" else "vacant"
    rest = {status: rows for status, rows in rows_by_status.items() if status not in statuses}
    common = {status for status, rows in rest.items() if rows > MAX_UNKNOWN_SHARE * sum(rest.values())}
    if statuses & getattr(Flags(), side) and (usual := rest.keys() & getattr(Flags(), other)):
        common = usual
    elif len(common) > 1:
        raise InputError(f"{_listed(rows_by_status)} Say with --{other} which of them mean {other}.")
    return Flags(**{side: statuses, other: frozenset(common)})


def check_statuses_are_usual(rows_by_status: Mapping[str, int]) -> None:
    """A few stray codes, or any number of blanks, are only dropped. Many need explaining."""
    other = sum(rows for status, rows in rows_by_status.items() if not looks_like_flag(status))
    if other >= MAX_UNKNOWN_SHARE * sum(rows_by_status.values()):
        raise InputError(
            f"Cannot tell which status means vacant. {_listed(rows_by_status)} Give --vacant, and --occupied "
            "if there are more than two; each takes values with commas between. Other rows are dropped."
        )


def _listed(rows_by_status: Mapping[str, int]) -> str:
    commonest = sorted(rows_by_status.items(), key=lambda item: (-item[1], item[0]))[:8]
    garbled = (
        " Some are not in this encoding: give --encoding." if "\ufffd" in "".join(rows_by_status) else ""
    )
    listed = ", ".join(f"{status[:20]!r} ({rows:,} rows)" for status, rows in commonest)
    return f"The status column holds {listed or 'nothing'}.{garbled}"
