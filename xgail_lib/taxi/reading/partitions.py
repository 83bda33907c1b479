"""Dealing fixes by taxi into Parquet files that each fit in memory."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql, times

PARTITION_ROWS = 750_000
MAX_OPEN_FILES = 200

# Partitions are read a few times and deleted, so write them fast rather than small.
_PARQUET = """FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE 61440,
    DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"""


Partition = Path


def load_partition(partition: Partition) -> tuple[tuple[np.ndarray, ...], list[str]]:
    """The columns taxi, time, lat, lon and occupied, by taxi and time, and the id of each taxi number."""
    with sql.connect(partition.parent) as database:
        database.execute(f"SET threads = 1; CREATE VIEW fixes AS FROM {sql.parquet(partition.iterdir())}")
        database.execute("CREATE TYPE id AS ENUM (SELECT DISTINCT taxi FROM fixes ORDER BY taxi)")
        ids = database.sql("SELECT enum_range(NULL::id)").fetchall()[0][0]
        query = "SELECT enum_code(taxi::id)::INT AS taxi, time, lat, lon, occupied FROM fixes"
        columns = database.sql(query).fetchnumpy()
    order = np.argsort((columns["taxi"].astype(np.int64) << 36) + columns["time"], kind="stable")
    return tuple(np.asarray(column)[order] for column in columns.values()), ids


class _Piece(NamedTuple):
    file: Path
    part: int
    local: bool  # its times are not yet in UTC


class Partitions:
    """Months of a large fleet need more partitions than can be open at once, so they are dealt in rounds."""

    def __init__(self, database: sql.Database, rough_rows: float, work: Path) -> None:
        wanted = max(1, rough_rows / PARTITION_ROWS)
        self.rounds = max(1, math.ceil(math.log(wanted, MAX_OPEN_FILES)))
        self.ways = math.ceil(wanted ** (1 / self.rounds))
        self.database, self.work = database, work
        self.rows = self._scattered = 0
        self._pieces: list[_Piece] = []

    def add(self, rows: str, local: bool) -> tuple[int, dict[int, int]]:
        """Deal the rows whose `fault` is NULL. Returns their number, and that of the others by fault."""
        part = f"coalesce(-1 - fault, (hash(taxi) % {self.ways})::INT)"
        files = self._scatter(f"SELECT * EXCLUDE (fault), {part} AS part FROM ({rows})")
        pieces = [_Piece(file, part, local) for part in files if part >= 0 for file in files[part]]
        kept = self._count([piece.file for piece in pieces])
        self._pieces += pieces
        self.rows += kept
        return kept, {-1 - part: self._count(files[part]) for part in files if part < 0}

    def look_up_timezone(self) -> str:
        """The zone of the busiest square kilometre: stray fixes cannot move it, as they would a mean."""
        import tzfpy

        largest = max((piece.file for piece in self._pieces), key=lambda file: file.stat().st_size)
        [(lon, lat)] = self.database.execute(f"""
            SELECT min(lon), min(lat) FROM {sql.parquet([largest])}
            GROUP BY floor(lat * 100)::INT * 40000 + floor(lon * 100)::INT
            ORDER BY count(*) DESC, 1, 2 LIMIT 1""").fetchall()
        if not (zone := tzfpy.get_tz(lon, lat)):
            raise InputError(f"No time zone is known at latitude {lat}, longitude {lon}. Give --timezone.")
        return zone

    def finish(self, timezone: str, folder: Path) -> list[Path]:
        """A folder for each partition, with times in UTC. Fixes in a clock change come off `rows`."""
        for turn in range(1, self.rounds):
            self._pieces = [smaller for piece in self._pieces for smaller in self._split(piece, turn)]
        for index, (file, part, local) in enumerate(self._pieces):
            if whole := self._in_utc(file, timezone) if local else file:
                (folder / f"{part:05}").mkdir(exist_ok=True)
                whole.rename(folder / f"{part:05}" / f"{index}.parquet")
        if not self.rows:
            raise InputError(f"Every time falls in a clock change in {timezone}. Check --timezone.")
        return sorted(folder.glob("[0-9]*"))

    def _split(self, piece: _Piece, turn: int) -> list[_Piece]:
        way = f"hash(taxi) // {self.ways**turn} % {self.ways}"
        files = self._scatter(f"SELECT *, {way} AS part FROM {sql.parquet([piece.file])}")
        piece.file.unlink()
        return [
            _Piece(file, piece.part * self.ways + way, piece.local) for way in files for file in files[way]
        ]

    def _scatter(self, rows: str) -> dict[int, list[Path]]:
        """Write rows to files by their `part`, buffering enough for each that no write is a small one."""
        self._scattered += 1
        folder = self.work / f"dealt{self._scattered}"
        self.database.execute(f"""
            SET partitioned_write_max_open_files = {self.ways + 10};
            SET partitioned_write_flush_threshold = {max(100_000, 4096 * self.ways)};
            COPY ({rows}) TO {sql.literal(folder)} ({_PARQUET}, PARTITION_BY part)""")
        return {int(part.name.removeprefix("part=")): sorted(part.iterdir()) for part in folder.iterdir()}

    def _in_utc(self, file: Path, timezone: str) -> Path | None:
        source, target = sql.parquet([file]), file.with_suffix(".utc")
        query = f"SELECT DISTINCT time // {times.QUARTER_HOUR} FROM {source}"
        offset = times.utc_offset(
            "time", (row[0] for row in self.database.execute(query).fetchall()), timezone
        )
        fixes = f"SELECT * REPLACE ((time - {offset})::BIGINT AS time) FROM {source} WHERE {offset} NOT NULL"
        [(kept,)] = self.database.execute(f"COPY ({fixes}) TO {sql.literal(target)} ({_PARQUET})").fetchall()
        self.rows -= self._count([file]) - kept
        file.unlink()
        return target if kept else None

    def _count(self, files: list[Path]) -> int:
        query = f"SELECT count(*) FROM {sql.parquet(files)}"
        return self.database.execute(query).fetchall()[0][0] if files else 0
