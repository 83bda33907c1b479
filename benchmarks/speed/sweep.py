"""Time and peak memory of every public function, command and chapter. Each runs in a fresh process."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.apart import call_apart
from benchmarks.speed.cases import CASES, FLEETS, fleet_file
from benchmarks.timing import timed
from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.taxi.scale import XGAIL, cost_of, machine

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
SIZES_THAT_SHRINK = ("many", "taxis_5000")
BRIEF_SECONDS = 1  # a call as short as this is repeated, to time it warm


@recorded_as("speed_functions")
def functions(lab: Lab) -> Result:
    figures: dict[str, float] = {}
    for name in CASES:
        seconds, cost = call_apart(f"{__name__}:time_case", name, lab.budget)
        figures |= {f"speed.function.{name}.{size}.ms": 1000 * spent for size, spent in seconds.items()}
        figures[f"speed.function.{name}.peak_gb"] = cost["peak_gb"]
    return Result(figures, 0, hardware=machine())


def time_case(name: str, budget: float) -> dict[str, float]:
    seconds = {}
    for label, (case, size) in CASES[name].items():
        call = case(Lab(budget=budget).scaled(size) if label in SIZES_THAT_SHRINK else size)
        runs = [timed(call)[0]]
        while len(runs) < 5 and sum(runs[1:]) + runs[-1] < BRIEF_SECONDS * (3 if len(runs) == 1 else 1):
            runs.append(timed(call)[0])
        seconds[label] = float(np.median(runs[1:] or runs))
    return seconds


@recorded_as("speed_commands")
def commands(lab: Lab) -> Result:
    """From the start of Python to its exit."""
    quick = {
        "help": ["--help"],
        "results": ["results"],
        "explain": ["explain", "--at", "37.784,-122.408", "--time", "18:50"],
        "advise": ["advise", "--at", "37.784,-122.408", "--time", "18:50"],
    }
    figures: dict[str, float] = {}
    for name, arguments in quick.items():
        costs = [cost_of(*XGAIL, *arguments)[0] for _ in range(lab.scaled(5))]
        figures |= {f"{name}.{key}": float(np.median([cost[key] for cost in costs])) for key in costs[0]}
    for label, taxis in FLEETS.items():
        with tempfile.TemporaryDirectory() as city:
            steps: dict[str, list[str | Path]] = {
                "prepare": [fleet_file(lab.scaled(taxis, least=5)), "--out", city],
                "train": [city, "--steps", str(lab.scaled(300))],
                "report": [city],
            }
            for name, options in steps.items():
                cost, _ = cost_of(*XGAIL, name, *options)
                figures |= {f"{name}.{label}.{key}": value for key, value in cost.items()}
    return Result({f"speed.command.{name}": value for name, value in figures.items()}, hardware=machine())


@recorded_as("speed_chapters")
def chapters(lab: Lab) -> Result:
    """Each chapter's script in the quick profile. Papermill and its kernel add a second or two."""
    figures: dict[str, float] = {}
    for script in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.py")):
        cost, _ = cost_of("env", "MPLBACKEND=agg", sys.executable, script)
        figures |= {f"speed.chapter.{script.name[:2]}.{key}": value for key, value in cost.items()}
    return Result(figures, hardware=machine())
