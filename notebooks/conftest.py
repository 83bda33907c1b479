"""Makes nbval strict about everything except the last digits of numbers, which differ between processors."""

import re

from nbval.plugin import IPyNbCell

RELATIVE, ABSOLUTE = 5e-3, 5e-4
NUMBER = re.compile(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?%?)")


def same_number(new: str, old: str, rounded: bool) -> bool:
    """Counts must match. Measurements may be off by the tolerance, or by one in a rounded digit."""
    if not re.search(r"[.e%]", new + old):
        return new == old
    first, second = (float(text.replace(",", "").rstrip("%")) for text in (new, old))
    decimals = max(len(re.sub(r"^[^.]*\.?|[e%].*", "", text)) for text in (new, old))
    last_digit = 1.001 * 10**-decimals if rounded and "e" not in new + old else 0
    return abs(first - second) <= max(last_digit, ABSOLUTE + RELATIVE * abs(second))


def same_text(new: str, old: str, rounded: bool) -> bool:
    new_parts, old_parts = NUMBER.split(new), NUMBER.split(old)
    numbers = zip(new_parts[1::2], old_parts[1::2], strict=False)
    return new_parts[::2] == old_parts[::2] and all(same_number(*pair, rounded) for pair in numbers)


def compare_with_tolerance(cell, new_outputs, old_outputs, skip_compare=None):
    new_outputs = [output for output in new_outputs if output.get("name") != "stderr"]
    for new, old in zip(new_outputs, old_outputs, strict=False):
        for fresh, stored in ((new, old), (new.get("data", {}), old.get("data", {}))):
            for key, text in fresh.items():
                rounded = "papermill.record" not in key  # glued numbers keep all their digits
                if "text" in key and key in stored and same_text(text, stored[key], rounded):
                    fresh[key] = stored[key]
    return compare_exactly(cell, new_outputs, old_outputs, skip_compare)


compare_exactly = IPyNbCell.compare_outputs
IPyNbCell.compare_outputs = compare_with_tolerance


def pytest_runtest_setup(item):
    # nbval would pass such a cell without comparing anything.
    if isinstance(item, IPyNbCell) and item.cell.execution_count is None:
        raise AssertionError("This cell was never executed. Run `make book`.")
