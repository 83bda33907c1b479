"""When two runs count as the same: in everything but the last digits, which differ between processors."""

import copy
import re
from typing import Any

from xgail_lib.course.outputs import FIGURES, PICTURE
from xgail_lib.viz import EXPLORER

RELATIVE, ABSOLUTE = 5e-3, 5e-4
IN_PICTURES = 0.1  # a picture may show one local optimum, and another processor may find the next
NUMBER = re.compile(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?%?)")


def same_figure(new: float, old: float, slack: float = 0.0) -> bool:
    """Counts must match. Measurements may be off by the tolerance, or by `slack` if that is more."""
    if isinstance(new, int) and isinstance(old, int):
        return new == old
    return abs(new - old) <= max(slack, ABSOLUTE + RELATIVE * abs(old))


def same_text(new: str, old: str) -> bool:
    """The same words, and numbers that agree or are off by one in a rounded digit."""
    new_parts, old_parts = NUMBER.split(new), NUMBER.split(old)
    numbers = zip(new_parts[1::2], old_parts[1::2], strict=False)
    share = IN_PICTURES if old.startswith(PICTURE) else 0
    return new_parts[::2] == old_parts[::2] and all(_same_printed(*pair, share) for pair in numbers)


def forgive(fresh: dict[str, Any], stored: dict[str, Any]) -> None:
    """Make two outputs equal wherever they agree well enough, so that only real differences are left."""
    if FIGURES in fresh and FIGURES in stored:
        new, old = fresh[FIGURES]["figures"], stored[FIGURES]["figures"]
        for name in new.keys() & old.keys():
            if same_figure(new[name], old[name]):
                del new[name], old[name]
    if EXPLORER in fresh.get("text/html", "") and "text/html" in stored:
        fresh["text/html"] = stored["text/html"]  # compressed; its plain text sums it up
    for key, text in fresh.items():
        if key.startswith("text") and key in stored and same_text(text, stored[key]):
            fresh[key] = stored[key]


def same_outputs(fresh: list[dict[str, Any]], stored: list[dict[str, Any]]) -> bool:
    """Whether a cell's outputs agree. A picture is judged by the text that sums it up, as under nbval."""
    fresh, stored = copy.deepcopy((fresh, stored))
    for new, old in zip(fresh, stored, strict=False):
        forgive(new.get("data", new), old.get("data", old))
    for output in fresh + stored:
        output.get("data", {}).pop("image/png", None)
    return fresh == stored


def _same_printed(new: str, old: str, share: float) -> bool:
    if not re.search(r"[.e%]", new + old):
        return new == old
    first, second = (float(text.replace(",", "").rstrip("%")) for text in (new, old))
    decimals = max(len(re.sub(r"^[^.]*\.?|[e%].*", "", text)) for text in (new, old))
    last_digit = 0 if "e" in new + old else 1.001 * 10**-decimals
    return same_figure(first, second, max(last_digit, share * abs(second)))
