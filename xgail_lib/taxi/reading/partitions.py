"""Dealing fixes by taxi into partitions, which stay in memory unless they are too many."""

import math
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.reading.taxis import plain_id

PARTITION_ROWS = 750_000
MEMORY_ROWS = 14_000_000  # at 32 bytes each


class Rows(NamedTuple):
    """Fixes as they were written. `taxi` and `kind` are numbers that stand for words."""

    taxi: np.ndarray
    kind: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Rows":
        return Rows(*(column[which] for column in self))


class Partition(NamedTuple):
    """All the fixes of some taxis, held as `columns` or else in files beside `path`."""

    path: Path
    ids: list[str]
    columns: Sequence[np.ndarray] = ()


def load_partition(partition: Partition) -> tuple[Sequence[np.ndarray], list[str]]:
    """The columns taxi, time, lat, lon and occupied, by taxi and time, and the id of each taxi number."""
    return partition.columns or _load(partition.path, ["i4", "i8", "f8", "f8", "?"]), partition.ids


class Dealer:
    """Brings each taxi's rows together, from any thread. Spellings of one id share a partition."""

    def __init__(self, rough_rows: int, folder: Path, on_disk: bool) -> None:
        self.ways, self.on_disk = math.ceil(rough_rows / PARTITION_ROWS), on_disk or rough_rows > MEMORY_ROWS
        self.paths = [folder / f"{part}-of-{self.ways}" for part in range(self.ways)]
        self.ids: list[str] = []
        self._seats: dict[str, tuple[int, int]] = {}  # each id's number and partition
        self._held: defaultdict[Path, list[Rows]] = defaultdict(list)
        self._size, self._lock = 0, threading.Lock()

    def deal(self, rows: Rows, ids: list[str]) -> None:
        """`rows.taxi` counts into `ids`."""
        with self._lock:
            for name in set(ids) - self._seats.keys():
                self._seats[name] = len(self.ids), zlib.crc32(plain_id(name).encode()) % self.ways
                self.ids.append(name)
        number, part = np.array([self._seats[name] for name in ids], np.int32).reshape(-1, 2).T
        part = part.astype(np.min_scalar_type(self.ways))[rows.taxi]  # NumPy sorts small integers fastest
        rows, order = rows._replace(taxi=number[rows.taxi]), np.argsort(part, kind="stable")
        edges = pairwise(np.searchsorted(part[order], np.arange(self.ways + 1, dtype=part.dtype)))
        dealt = {at: rows.take(order[start:end]) for at, (start, end) in enumerate(edges) if end > start}
        with self._lock:
            for at, piece in dealt.items():
                self._held[self.paths[at]].append(piece)
            self._size += len(part)
            if self._size > (MEMORY_ROWS / 8 if self.on_disk else 1.2 * MEMORY_ROWS):
                self.on_disk, self._size = True, 0
                for path in list(self._held):
                    _append(path, map(np.concatenate, zip(*self._held.pop(path), strict=True)))

    def gather(self, path: Path) -> Rows:
        """Hand over a partition's rows, and forget them."""
        spilled = _load(path, ["i4", "i4", "i8", "f8", "f8"], remove=True)
        return Rows(*map(np.concatenate, zip(spilled, *self._held.pop(path, []), strict=True)))

    def keep(self, path: Path, columns: Sequence[np.ndarray], ids: list[str]) -> Partition:
        _append(path, columns if self.on_disk else [])
        return Partition(path, ids, () if self.on_disk else columns)


def _append(path: Path, columns: Iterable[np.ndarray]) -> None:
    for index, column in enumerate(columns):
        with path.with_suffix(f".{index}").open("ab") as file:
            file.write(column.data)


def _load(path: Path, types: list[str], remove: bool = False) -> list[np.ndarray]:
    columns = []
    for index, kind in enumerate(types):
        file = path.with_suffix(f".{index}")
        columns.append(np.zeros(0, kind) if remove and not file.exists() else np.fromfile(file, kind))
        if remove:
            file.unlink(missing_ok=True)
    return columns
