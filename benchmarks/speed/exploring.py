"""How soon a live explorer answers. The browser's drawing is not counted."""

import time

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.viz import explorers as shown

# For each explorer, a control and values for it that no static page holds.
MOVES = {
    "city": ("minute", np.arange(25, 1440, 95)),
    "realness": ("log_weight", np.arange(0.03, 3, 0.2)),
    "hotspots": ("threshold", np.arange(0.05, 1.5, 0.1)),
    "game": ("radius", np.arange(15, 160, 10)),
}


@recorded_as("speed_explorers")
def explorers(lab: Lab) -> Result:
    """Median milliseconds from moving a control to the first new view, and to the finished one."""
    figures = {}
    for name, (control, values) in MOVES.items():
        explorer = getattr(shown, name)()
        waits = [_waits(explorer, control, value) for value in values[: lab.scaled(len(values))].tolist()]
        for view, seconds in zip(("first", "last"), np.median(waits, 0), strict=True):
            figures[f"speed.explorer.{name}.{view}.ms"] = 1000 * seconds
    return Result(figures)


def _waits(explorer: shown.Explorer, control: str, value: float) -> tuple[float, float]:
    moments = [time.process_time()]

    def note(_change: object) -> None:
        moments.append(time.process_time())

    explorer.observe(note, "view")
    explorer.choose(**{control: value})
    explorer.unobserve(note, "view")
    return moments[1] - moments[0], moments[-1] - moments[0]
