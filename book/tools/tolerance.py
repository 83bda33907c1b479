"""When two runs count as the same: in everything but the last digits, which differ between processors."""

import re

from xgail_lib.course.outputs import PICTURE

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


def _same_printed(new: str, old: str, share: float) -> bool:
    if not re.search(r"[.e%]", new + old):
        return new == old
    first, second = (float(text.replace(",", "").rstrip("%")) for text in (new, old))
    decimals = max(len(re.sub(r"^[^.]*\.?|[e%].*", "", text)) for text in (new, old))
    last_digit = 0 if "e" in new + old else 1.001 * 10**-decimals
    return same_figure(first, second, max(last_digit, share * abs(second)))
