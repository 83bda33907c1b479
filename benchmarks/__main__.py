"""Run benchmarks and record them: python -m benchmarks [JOB ...] [--budget SHARE]"""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

# Before NumPy and torch are imported, here or in any process that is started from here.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

from benchmarks.timing import Disagreement
from xgail_lib.course.records import Lab, record
from xgail_lib.errors import InputError

JOBS = {
    "prepare": "preparing",
    "rise": "masking",
    "rise_equal_error": "masking",
    "am": "maximising",
    "gi_star": "hotspots",
    "object_saliency": "saliency",
    "explorers": "exploring",
    "functions": "sweep",
    "commands": "sweep",
    "chapters": "sweep",
    "gail": "learning",
}


def main(
    jobs: Annotated[list[str] | None, typer.Argument(help=f"Some of {', '.join(JOBS)}; all if none.")] = None,
    budget: Annotated[
        float, typer.Option(min=0, help="Share of the full rounds, sizes and time limits.")
    ] = 1.0,
) -> None:
    if unknown := sorted(set(jobs or ()) - set(JOBS)):
        raise InputError(f"There is no job {unknown[0]!r}. Choose from {', '.join(JOBS)}.")
    for job in jobs or JOBS:
        study = getattr(import_module(f"benchmarks.speed.{JOBS[job]}"), job)
        for name, value in record(study, Lab("cpu", budget)).figures.items():
            print(f"{name}\t{value:.4g}", flush=True)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (InputError, Disagreement) as error:
        sys.exit(str(error))
