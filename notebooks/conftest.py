"""Makes nbval strict about everything except the last digits of numbers, which differ between processors."""

from nbval.plugin import IPyNbCell

from book.tools.tolerance import forgive
from xgail_lib.course.outputs import FIGURES


def compare_with_tolerance(cell, new_outputs, old_outputs, skip_compare=None):
    new_outputs = [output for output in new_outputs if output.get("name") != "stderr"]
    for new, old in zip(new_outputs, old_outputs, strict=False):
        forgive(new.get("data", new), old.get("data", old))
    for data in (output.get("data", {}) for output in [*new_outputs, *old_outputs]):
        if FIGURES in data:
            data[FIGURES] = str(sorted(data[FIGURES]["figures"].items()))
    return compare_exactly(cell, new_outputs, old_outputs, skip_compare)


compare_exactly = IPyNbCell.compare_outputs
IPyNbCell.compare_outputs = compare_with_tolerance


def pytest_runtest_setup(item):
    # nbval would pass such a cell without comparing anything.
    if isinstance(item, IPyNbCell) and item.cell.execution_count is None:
        raise AssertionError("This cell was never executed. Run `make book`.")
