"""Whose fix a row is: ids as people spell them, and taxis that are named by their files."""

import re
import unicodedata
from functools import lru_cache
from pathlib import PurePosixPath

from xgail_lib.errors import InputError

_DAY = r"(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])"
_FULL_DATE = re.compile(rf"[-_. ]*((19|20)\d\d[-_.]?{_DAY}|\d\d?[-.]\d\d?[-.](19|20)\d\d)(?!\d)")
_SHORT_DATE = re.compile(rf"[-_. ](\d\d)?{_DAY}$|^{_DAY}[-_. ]")


@lru_cache(maxsize=2**17)
def tidy_id(spelling: str) -> str:
    """Without odd spaces, or the ".0" that pandas adds in a file where some id is missing."""
    return " ".join(unicodedata.normalize("NFC", spelling).split()).removesuffix(".0")


def plain_id(spelling: str) -> str:
    """What "B007", "b7" and "B 7" have in common. They are one taxi, unless they drive apart."""
    return re.sub(r"(?<!\d)0+(?=\d)|(?<!\d) | (?!\d)", "", unicodedata.normalize("NFKC", spelling).casefold())


def names_of_taxis(
    files: list[PurePosixPath], named_by: str, pattern: str | None, only_a_prefix: bool
) -> list[str]:
    """The taxi that each "file" or its "folder" is named for: cab7_2008-05-17.csv is cab7's."""
    if not named_by or (only_a_prefix and not pattern):
        return [{"file": f"{file}/", "folder": f"{file.parent}/"}.get(named_by, "") for file in files]
    names = [file.parent.name if named_by == "folder" else file.stem.removeprefix("new_") for file in files]
    if pattern:
        found = [re.search(pattern, name) for name in names]
        if None in found:
            raise InputError(f"--id-pattern {pattern!r} finds nothing in {names[found.index(None)]!r}.")
        return [f"{match[min(1, match.re.groups)]}{'/' * only_a_prefix}" for match in found if match]
    if any(map(_FULL_DATE.search, names)):
        return [_FULL_DATE.sub("", name).strip("-_. ") or name for name in names]
    # 0517 may be a day or a taxi's number. It is a day if all names have one, and more besides tells taxis.
    undated = [_SHORT_DATE.sub("", name) for name in names if _SHORT_DATE.search(name)]
    tells_taxis = len(set(undated)) > 1 or any(re.search(r"\d", name) for name in undated)
    return undated if len(undated) == len(names) and tells_taxis else names
