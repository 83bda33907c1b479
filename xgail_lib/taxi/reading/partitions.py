"""Dealing fixes by taxi into partitions, which stay in memory unless they are too many."""

import math
import threading
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading.taxis import plain_id

MAX_TAXIS = 1_000_000
PARTITION_ROWS = 600_000
MEMORY_ROWS = 4_000_000  # past this, files are as fast, and halve the memory
_ROW_TYPES, _FIX_TYPES = ("i4", "i4", "i8", "f8", "f8"), ("i4", "i8", "f8", "f8", "?")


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
    return partition.columns or list(map(np.fromfile, _files(partition.path), _FIX_TYPES)), partition.ids


class Dealer:
    """Brings each taxi's rows together, from any thread. Spellings of one id share a partition."""

    def __init__(self, rough_rows: int, folder: Path, on_disk: bool) -> None:
        self.ways, self.on_disk = math.ceil(rough_rows / PARTITION_ROWS), on_disk or rough_rows > MEMORY_ROWS
        self.paths = [folder / f"{part}-of-{self.ways}" for part in range(self.ways)]
        self.ids: list[str] = []
        self._seats: dict[str, tuple[int, int]] = {}  # each id's number and partition
        self._held = {path: [bytearray() for _ in _ROW_TYPES] for path in self.paths}
        self._size, self._lock = 0, threading.Lock()

    def deal(self, rows: Rows, ids: list[str]) -> None:
        """`rows.taxi` counts into `ids`."""
        with self._lock:
            for name in set(ids) - self._seats.keys():
                self._seats[name] = len(self.ids), zlib.crc32(plain_id(name).encode()) % self.ways
                self.ids.append(name)
        if len(self.ids) > MAX_TAXIS:
            raise InputError(
                f"There are over {MAX_TAXIS:,} ids. If they number rows or trips, give --columns."
            )
        number, part = np.array([self._seats[name] for name in ids], np.int32).reshape(-1, 2).T
        part = part.astype(np.min_scalar_type(self.ways))[rows.taxi]  # NumPy sorts small integers fastest
        rows, order = rows._replace(taxi=number[rows.taxi]), np.argsort(part, kind="stable")
        edges = pairwise(np.searchsorted(part[order], np.arange(self.ways + 1, dtype=part.dtype)))
        dealt = [rows.take(order[start:end]) for start, end in edges]
        with self._lock:
            for buffers, piece in zip(self._held.values(), dealt, strict=True):
                for buffer, column in zip(buffers, piece, strict=True):
                    buffer.extend(column.data)
            self._size += len(part)
            if self._size > (max(MEMORY_ROWS / 8, 1000 * self.ways) if self.on_disk else 2 * MEMORY_ROWS):
                self.on_disk, self._size = True, 0
                for path, buffers in self._held.items():
                    self._held[path] = _append(path, buffers)

    def gather(self, path: Path) -> Rows:
        """Hand over a partition's rows, and forget them."""
        if not self.on_disk:
            return Rows(*map(np.frombuffer, self._held.pop(path), _ROW_TYPES))
        _append(path, self._held.pop(path))
        rows = Rows(*map(np.fromfile, _files(path), _ROW_TYPES))
        for file in _files(path):
            file.unlink()
        return rows

    def keep(self, path: Path, columns: Sequence[np.ndarray], ids: list[str]) -> Partition:
        _append(path, columns if self.on_disk else [])
        return Partition(path, ids, () if self.on_disk else columns)


def _files(path: Path) -> list[Path]:
    return [path.with_suffix(f".{column}") for column in range(5)]


def _append(path: Path, columns: Iterable[Any]) -> list[bytearray]:
    """Write each column to its file, and return empty ones."""
    for name, column in zip(_files(path), columns, strict=False):
        with name.open("ab") as file:
            file.write(column)
    return [bytearray() for _ in _ROW_TYPES]
