"""From Cabspotting's files to a city's statistics."""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.apart import call_apart
from benchmarks.timing import agree, ratio, timed
from xgail_lib.course.records import Lab, Result, recorded, recorded_as
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.course.studies.taxi.scale import machine
from xgail_lib.taxi.reading import sql
from xgail_lib.taxi.world.city import City, load_city

PEER = "benchmarks.peers.transbigdata_counts:count"


@recorded_as("speed_prepare")
def prepare(lab: Lab) -> Result:
    """`peer` does no more than clean bounds and flags. `careful_peer` also drops spikes, as we do."""
    if (source := san_francisco.archive()) is None:
        print(f"Set {san_francisco.ARCHIVE_VARIABLE} to time `prepare`. Its record stands.", file=sys.stderr)
        return recorded(prepare)
    city, costs = load_city(), defaultdict(list)
    settings = (city.grid.bounds, city.grid.cell_size, city.summary["timezone"])
    with tempfile.TemporaryDirectory() as scratch:
        if source.is_file():
            shutil.unpack_archive(source, scratch, filter="data")
        folder = scratch if source.is_file() else str(source)
        sides: dict[str, tuple[Any, ...]] = {
            "ours": (f"{__name__}:ours", folder),
            "reading": (f"{__name__}:read_only", folder),
            "peer": (PEER, folder, *settings, False),
            "careful_peer": (PEER, folder, *settings, True),
        }
        answers = {}
        for _ in range(lab.scaled(3, least=2)):
            for side, call in sides.items():
                answers[side], cost = call_apart(*call)
                costs[f"{side}.seconds"].append(answers[side]["cpu_seconds"])
                costs[f"{side}.wall_seconds"].append(answers[side]["seconds"])
                costs[f"{side}.peak_gb"].append(cost["peak_gb"])

    agree(answers["ours"]["fingerprint"] == city.fingerprint(), "the shipped statistics")
    figures = {f"speed.prepare.{name}": float(np.median(values)) for name, values in costs.items()}
    for side, name in (("peer", "speed.prepare"), ("careful_peer", "speed.prepare.same_cleaning")):
        _check(answers[side], city)
        for measure, suffix in (("seconds", ""), ("wall_seconds", ".wall"), ("peak_gb", ".memory")):
            figures |= ratio(name + suffix, *(np.array(costs[f"{who}.{measure}"]) for who in (side, "ours")))
    return Result(figures, None, {"rows": city.summary["rows_read"]}, dict(costs), hardware=machine())


def ours(folder: str) -> dict[str, Any]:
    wall = time.perf_counter()
    spent, city = timed(lambda: san_francisco.prepare_san_francisco(Path(folder)))
    return {"cpu_seconds": spent, "seconds": time.perf_counter() - wall, "fingerprint": city.fingerprint()}


def read_only(folder: str) -> dict[str, float]:
    """The limit: DuckDB parses every number, and does nothing with it."""
    wall, files = time.perf_counter(), sql.file_list(Path(folder).rglob("new_*.txt"))
    query = f"""SELECT sum(COLUMNS(*)) FROM read_csv({files}, auto_detect = false, header = false,
        columns = {{lat: 'DOUBLE', lon: 'DOUBLE', occupied: 'INT', time: 'BIGINT'}},
        delim = ' ', buffer_size = 4194304)"""
    with tempfile.TemporaryDirectory() as scratch, sql.connect(Path(scratch)) as database:
        database.execute("RESET threads")
        spent, _ = timed(lambda: database.execute(query).fetchall())
    return {"cpu_seconds": spent, "seconds": time.perf_counter() - wall}


def _check(peer: dict[str, Any], city: City) -> None:
    """The rules of cleaning differ a little, so all but the rows read can only be close."""
    up, across, pickups = np.array(peer["pickups"]).T
    our_pickups = city.traffic[0].sum((0, 1))[::-1][up, across]
    agree(peer["rows_read"] == city.summary["rows_read"], "the rows read")
    agree(np.isclose(peer["rows_kept"], city.summary["rows_kept"], rtol=0.01), "the rows kept")
    agree(np.isclose(pickups.sum(), city.summary["pickups"], rtol=0.1), "the number of pickups")
    agree(np.corrcoef(pickups, our_pickups)[0, 1] > 0.99, "where the pickups are")
