"""The settings behind the shipped San Francisco statistics."""

import os
import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xgail_lib.taxi.world.city import City, load_city
from xgail_lib.taxi.world.grid import Grid
from xgail_lib.taxi.world.places import Place

if TYPE_CHECKING:
    from xgail_lib.taxi.preparing.counts import Driving
    from xgail_lib.taxi.preparing.episodes import Decisions

ARCHIVE_VARIABLE = "XGAIL_CABSPOTTING"
ARCHIVE_SOURCE = "https://doi.org/10.15783/C7J010"
BOUNDS = (-122.52, 37.60, -122.35, 37.82)
GRID = Grid.covering(BOUNDS, 0.005)
TIMEZONE, HOLIDAYS = "America/Los_Angeles", (date(2008, 5, 26),)

# Twenty-three, like the paper's. Stations, piers and hospitals are placed as the Metropolitan
# Transportation Commission and DataSF place them; districts and parks are placed by eye on a map.
PLACES = (
    Place("Powell Station", 37.784, -122.408),
    Place("the Ferry Building", 37.796, -122.394),
    Place("Fisherman's Wharf", 37.809, -122.414),
    Place("the airport", 37.616, -122.386),
    Place("the Castro", 37.763, -122.436),
    Place("Golden Gate Park", 37.769, -122.482),
    Place("the Presidio", 37.799, -122.464),
    Place("24th Street Station", 37.752, -122.418),
    Place("Daly City", 37.707, -122.468),
    Place("Caltrain Station", 37.776, -122.396),
    Place("the Marina", 37.801, -122.437),
    Place("Bayshore Station", 37.709, -122.402),
    Place("Montgomery Station", 37.789, -122.401),
    Place("Civic Center", 37.779, -122.416),
    Place("16th Street Station", 37.766, -122.419),
    Place("Glen Park Station", 37.733, -122.434),
    Place("North Beach", 37.799, -122.408),
    Place("Nob Hill", 37.792, -122.416),
    Place("Pacific Heights", 37.791, -122.431),
    Place("Haight-Ashbury", 37.771, -122.447),
    Place("UCSF Medical Center", 37.763, -122.459),
    Place("General Hospital", 37.756, -122.406),
    Place("San Bruno Station", 37.638, -122.416),
)


def archive() -> Path | None:
    """The Cabspotting archive or folder, if the environment names one."""
    path = os.environ.get(ARCHIVE_VARIABLE)
    return Path(path) if path else None


def prepare_san_francisco(source: Path, **changes: Any) -> City:
    """Rebuild the shipped city from Cabspotting; `changes` override its `Settings`."""
    # Reading needs DuckDB, which a machine that only trains need not have.
    from xgail_lib.taxi.preparing.prepare import Settings, prepare_city
    from xgail_lib.taxi.reading import ReadOptions

    settings: dict[str, Any] = {"bounds": BOUNDS, "cell_size": GRID.cell_size, "step": 60}
    settings |= {"holidays": HOLIDAYS, "places": PLACES}
    return prepare_city(source, Settings(**settings | changes), ReadOptions(timezone=TIMEZONE))


def drives(source: Path) -> Iterator[tuple["Driving", "Decisions"]]:
    """The single ticks and decisions behind the shipped counts, for some of the cabs at a time."""
    from xgail_lib.taxi.preparing.counts import Driving
    from xgail_lib.taxi.preparing.days import make_calendar
    from xgail_lib.taxi.preparing.episodes import decide
    from xgail_lib.taxi.preparing.fixes import Fixes
    from xgail_lib.taxi.preparing.overview import Overview
    from xgail_lib.taxi.reading import ReadOptions, load_partition, read_traces

    city = load_city()
    with tempfile.TemporaryDirectory(prefix="xgail-") as scratch:
        traces = read_traces(source, ReadOptions(timezone=TIMEZONE), Path(scratch))
        quarters, rows = np.array(traces.quarters), np.array(traces.rows_by_quarter)
        calendar = make_calendar(quarters, rows, TIMEZONE, city.day_classes, HOLIDAYS)
        overview = Overview(city.grid, city.step, None, calendar, city.depots.ravel())
        for partition in traces.partitions:
            driving = Driving.of(Fixes(*load_partition(partition)[0]), overview)
            yield driving, decide(driving.ticks, driving.cell, driving.at_work, city.grid)
