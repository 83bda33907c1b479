"""From trace files to Parquet partitions of fixes."""

import math
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import tzfpy

from xgail_lib.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] | None = None
    vacant: str | None = None
    timezone: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Traces:
    partitions: list[Path]
    rows_read: int
    dropped: dict[str, int]
    timezone: str


def read_traces(sources: Any, options: ReadOptions, scratch: Path) -> Traces:
    files: list[Path] = []
    for index, path in enumerate(map(Path, sources if isinstance(sources, list | tuple) else [sources])):
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}. Check the path.")
        if path.name.endswith(".tar.gz"):
            try:
                with tarfile.open(path, "r|gz") as archive:
                    archive.extractall(path := scratch / f"unpacked{index}", filter="data")
            except (tarfile.TarError, EOFError, zlib.error) as error:
                raise InputError("The archive is cut off or damaged. Download it again.") from error
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        files += [f for f in found if f.suffix in (".txt", ".csv") and not f.name.startswith("_")]
    if not files or not all(file.stat().st_size for file in files):
        raise InputError("A trace file is empty, or there is none. Check the path.")
    with files[0].open() as first:
        header = "," in first.readline()
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    db.execute("SET VARIABLE files = ?", [list(map(str, files))])
    if header:
        rows = """SELECT plate AS taxi, time::TIMESTAMP AS time, latitude::DOUBLE AS lat,
            longitude::DOUBLE AS lon, status::DOUBLE AS flag FROM read_csv(getvariable('files'), all_varchar=true)"""
    else:
        rows = """SELECT regexp_replace(parse_filename(filename, true), '^new_', '') AS taxi, time, lat, lon, flag
            FROM read_csv(getvariable('files'), delim=' ', auto_detect=false, filename=true,
            columns={lat: 'DOUBLE', lon: 'DOUBLE', flag: 'DOUBLE', time: 'BIGINT'})"""
    db.execute(f"CREATE TABLE raw AS {rows}")
    good = "abs(lat) <= 90 AND abs(lon) <= 180 AND flag IN (0, 1) AND time IS NOT NULL"
    [(total, kept, lon, lat)] = db.execute(
        f"SELECT count(*), count_if({good}), approx_quantile(lon, 0.5), approx_quantile(lat, 0.5) FROM raw"
    ).fetchall()
    zone = options.timezone or tzfpy.get_tz(lon, lat)
    db.execute("SET VARIABLE zone = ?", [zone])
    time = "epoch(timezone(getvariable('zone'), time))::BIGINT" if header else "time"
    scratch.mkdir(parents=True, exist_ok=True)
    db.execute(
        f"""COPY (SELECT taxi, {time} AS time, lat, lon, flag = 1 AS occupied,
        hash(taxi) % {math.ceil(kept / 750_000)} AS part FROM raw WHERE {good})
        TO ? (FORMAT parquet, PARTITION_BY part, OVERWRITE)""",
        [str(scratch / "fixes")],
    )
    dropped = {"impossible coordinates": total - kept} if total > kept else {}
    return Traces(sorted((scratch / "fixes").iterdir()), total, dropped, zone)
