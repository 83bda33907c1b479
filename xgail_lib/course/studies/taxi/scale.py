"""What the commands cost at full size. Each runs in a process of its own, as a user would run it."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from xgail_lib.course.records import Lab, Result, recorded, recorded_as
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql

PAPER_TAXIS, PAPER_FIXES_A_DAY = 17_877, 51_485_760
CABSPOTTING_TAXIS, CABSPOTTING_FIXES = 536, 11_219_955
MULTIPLES = (1, 3, 10)
XGAIL = (sys.executable, "-c", "from xgail_lib.cli import main; main()")
# A child's peak memory starts from its parent's, so commands are started by a parent that holds nothing.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss, end="")
sys.exit(status)
"""


def write_fleet(path: Path, taxis: int, fixes: int, every: int) -> Path:
    """A made-up fleet that loops round an area the size of Shenzhen, in one CSV file with local times.

    Taxis are interleaved, as in a daily export, so reading must bring each one's fixes together.
    """
    with sql.connect(path.parent) as database:
        database.execute(f"""
            RESET threads; SET preserve_insertion_order = false;
            COPY (
                SELECT 'B' || taxi AS plate,
                    round(114.05 + 0.25 * sin(taxi + seconds / (2500 + taxi % 1999)), 6) AS longitude,
                    round(22.62 + 0.12 * sin(3 * taxi + seconds / (1500 + taxi % 997)), 6) AS latitude,
                    TIMESTAMP '2016-07-04' + to_seconds(seconds) AS time,
                    ((seconds + 37 * taxi) % 1500 < 800)::INT AS status
                FROM (
                    SELECT range % {taxis} AS taxi, range // {taxis} * {every} + taxi % {every} AS seconds
                    FROM range({fixes}))
            ) TO {sql.literal(path)}""")
    return path


def cost_of(*command: str | Path) -> tuple[dict[str, float], str]:
    """Run a command, and return its wall and processor seconds and peak memory, and what it printed."""
    done = subprocess.run([sys.executable, "-c", _WATCHER, *command], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise InputError("A command failed, so it cannot be timed. Its message is above.")
    printed, _, usage = done.stdout.rpartition("\n")
    seconds, cpu_seconds, peak = map(float, usage.split())
    peak_gb = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak_gb}, printed


def machine() -> str:
    """The load says how busy the machine was: above its number of cores, wall times overstate the cost."""
    return f"{platform.machine()} CPU, {os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}"


@recorded_as("taxi_fleet_day")
def fleet_day(lab: Lab) -> Result:
    """Preparing one simulated day the size of the paper's."""
    taxis = lab.scaled(PAPER_TAXIS)
    cost = _cost_of_preparing(lab, taxis, taxis * PAPER_FIXES_A_DAY // PAPER_TAXIS, every=30)
    return _result("taxi.fleet_day", cost, {"taxis": taxis})


@recorded_as("taxi_growth")
def growth(lab: Lab) -> Result:
    """Preparing simulated fleets of one, three and ten times Cabspotting's size."""
    costs = {}
    for multiple in MULTIPLES:
        taxis = lab.scaled(CABSPOTTING_TAXIS) * multiple
        costs[multiple] = _cost_of_preparing(
            lab, taxis, taxis * CABSPOTTING_FIXES // CABSPOTTING_TAXIS, every=60
        )
    figures = {
        f"x{multiple}.{name}": value for multiple, cost in costs.items() for name, value in cost.items()
    }
    figures["cpu_ratio"] = costs[MULTIPLES[-1]]["cpu_seconds"] / costs[1]["cpu_seconds"]
    return _result("taxi.growth", figures, {"multiples": MULTIPLES})


@recorded_as("taxi_archive_to_report")
def archive_to_report(lab: Lab) -> Result:
    """`xgail run` on the Cabspotting archive with no option but --out. Without it, the record stands."""
    archive = san_francisco.archive()
    if archive is None or lab.budget < 1:
        return recorded(archive_to_report)
    with _scratch(lab) as folder:
        cost, printed = cost_of(*XGAIL, "run", archive, "--out", folder, "--device", lab.device)
        cost["report_mb"] = (Path(folder) / "report.html").stat().st_size / 1e6
    threads = os.environ.get("OMP_NUM_THREADS", "all")
    return _result("taxi.run", cost, {"training_threads": threads, "verdicts": printed.splitlines()[:-1]})


def _cost_of_preparing(lab: Lab, taxis: int, fixes: int, every: int) -> dict[str, float]:
    with _scratch(lab) as folder:
        traces = write_fleet(Path(folder) / "fleet.csv", taxis, fixes, every)
        cost, printed = cost_of(*XGAIL, "prepare", traces, "--out", Path(folder) / "city", "--json")
        return {"fixes": json.loads(printed)["rows_kept"], "file_gb": traces.stat().st_size / 1e9, **cost}


def _scratch(lab: Lab) -> tempfile.TemporaryDirectory[str]:
    lab.scratch.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=lab.scratch)


def _result(prefix: str, figures: dict[str, float], settings: dict) -> Result:
    named = {f"{prefix}.{name}": value for name, value in figures.items()}
    return Result(named, None, settings, hardware=machine())
