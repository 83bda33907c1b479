"""Cabspotting's files to counts by cell and half hour, with pandas and TransBigData."""

import time
from pathlib import Path
from typing import Any

import pandas as pd
import transbigdata as tbd


def count(folder: str, bounds: list[float], size: float, zone: str, drop_spikes: bool) -> dict[str, Any]:
    """Clean, grid, cut trips and count. Importing is free."""
    started, wall = time.process_time(), time.perf_counter()
    types = {"lat": "float64", "lon": "float64", "occupied": "int8", "time": "int64"}
    files = enumerate(sorted(Path(folder).rglob("new_*.txt")))
    fixes = pd.concat(
        (
            pd.read_csv(file, sep=" ", names=list(types), dtype=types).assign(taxi=taxi)
            for taxi, file in files
        ),
        ignore_index=True,
    )
    rows_read = len(fixes)
    fixes["time"] = pd.to_datetime(fixes["time"], unit="s")
    if drop_spikes:
        columns = ["taxi", "time", "lon", "lat"]
        fixes = tbd.traj_clean_drift(fixes, columns, speedlimit=200, dislimit=None, anglelimit=None)
    fixes = tbd.clean_outofbounds(fixes, bounds, ["lon", "lat"])
    fixes = tbd.clean_taxi_status(fixes, ["taxi", "time", "occupied"], timelimit=60)
    trips = tbd.taxigps_to_od(fixes, ["taxi", "time", "lon", "lat", "occupied"])
    grid = [bounds[0] + size / 2, bounds[1] + size / 2, size, size]

    def by_cell_and_time(lon: pd.Series, lat: pd.Series, moment: pd.Series) -> pd.Series:
        across, up = tbd.GPS_to_grid(lon, lat, grid)
        local = moment.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None).to_numpy()
        return pd.DataFrame(
            {"up": up, "across": across, "period": local.astype("M8[30m]").view("i8") % 48}
        ).value_counts()

    visits = by_cell_and_time(fixes["lon"], fixes["lat"], fixes["time"])
    pickups = by_cell_and_time(trips["slon"], trips["slat"], trips["stime"])
    return {
        "cpu_seconds": time.process_time() - started,
        "seconds": time.perf_counter() - wall,
        "rows_read": rows_read,
        "rows_kept": int(visits.sum()),
        "pickups": pickups.groupby(["up", "across"]).sum().reset_index().to_numpy().tolist(),
    }
