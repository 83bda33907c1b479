"""Adding up the partitions' counts, with a checkpoint from which a killed job goes on."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xgail_lib.support import storage
from xgail_lib.support.progress import progress_bar
from xgail_lib.support.workers import Workers, local_workers, release_memory
from xgail_lib.taxi.preparing.counts import Statistics
from xgail_lib.taxi.reading import Partition
from xgail_lib.taxi.world.packing import narrowest
from xgail_lib.taxi.world.tally import Tally

CHECKPOINT_SECONDS = 30
WAITING_BYTES = 90 * 2**20  # one merge of many counts is faster than many of two
BLOCKS, LEAST_BLOCK_KEYS = 24, 10_000
_KIND = "partial count"


def add_up(
    count: Callable[[Partition], Statistics],
    partitions: list[Partition],
    workers: Workers,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> Statistics:
    """The sum of every partition's counts. They are whole numbers, so the order cannot change it."""
    running = _RunningTotal(is_large=len(partitions) > 25)
    done = running.restore(checkpoint) if checkpoint and checkpoint.exists() else []
    counted = set(done)
    answers = workers.map(count, (part for part in partitions if part.path.name not in counted))
    saved = time.monotonic()
    for part, counts in progress_bar(answers, "Counting", progress, total=len(partitions), initial=len(done)):
        running.add(counts)
        done.append(part.path.name)
        if checkpoint and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            running.save(checkpoint, done)
            saved = time.monotonic()
    return running.finish()


class _RunningTotal:
    """A large city's tallies hold millions of keys. They are kept narrow, in blocks that merge in the cache.

    A block is its least possible key, its keys less that one, and its counts.
    """

    def __init__(self, is_large: bool) -> None:
        self.is_large = is_large  # then memory matters more than time
        self.rest: list[Statistics] = []  # the sum so far, if any, with empty tallies
        self.blocks: dict[str, list[tuple[int, np.ndarray, np.ndarray]]] = {}
        self.waiting: list[dict[str, Tally]] = []

    def add(self, counts: Statistics) -> None:
        tallies = {name: value for name, value in vars(counts).items() if isinstance(value, Tally)}
        empty: dict[str, Any] = {
            name: Tally(t.keys[:0].copy(), t.counts[:0].copy()) for name, t in tallies.items()
        }
        self.rest = [Statistics.total([*self.rest, replace(counts, **empty)])]
        for name in tallies.keys() - self.blocks.keys():
            keys = tallies[name].keys
            edges = np.union1d([0], keys[:: max(LEAST_BLOCK_KEYS, len(keys) // BLOCKS)])
            self.blocks[name] = [(edge, empty[name].keys, empty[name].counts) for edge in edges.tolist()]
        self.waiting.append(tallies)
        size = sum(t.keys.nbytes + t.counts.nbytes for part in self.waiting for t in part.values())
        if size > WAITING_BYTES * (1 if self.is_large else 5):
            self._merge()

    def finish(self) -> Statistics:
        self._merge()
        tallies: dict[str, Any] = {}
        for name in list(self.blocks):
            edges, keys, counts = zip(*self.blocks.pop(name), strict=True)
            wide = np.concatenate(keys, dtype=np.int64, casting="unsafe")
            wide += np.repeat(edges, list(map(len, keys)))
            tallies[name] = Tally(wide, np.concatenate(counts, dtype=np.int64, casting="unsafe"))
        if self.is_large:
            release_memory()
        return replace(self.rest[0], **tallies)

    def save(self, checkpoint: Path, done: list[str]) -> None:
        self._merge()
        rest = {name: value for name, value in vars(self.rest[0]).items() if name not in self.blocks}
        arrays = {name: rest.pop(name) for name, value in list(rest.items()) if isinstance(value, np.ndarray)}
        for name, blocks in self.blocks.items():
            for edge, keys, counts in blocks:
                arrays |= {f"{name}/{edge}/keys": keys, f"{name}/{edge}/counts": counts}
        edges = {name: [block[0] for block in blocks] for name, blocks in self.blocks.items()}
        storage.save(checkpoint, _KIND, arrays, {"done": done, "rest": rest, "edges": edges})

    def restore(self, checkpoint: Path) -> list[str]:
        """Returns the names of the partitions that are counted."""
        arrays, header = storage.load(checkpoint, _KIND)
        for name, edges in header["edges"].items():
            self.blocks[name] = [
                (at, arrays[f"{name}/{at}/keys"], arrays[f"{name}/{at}/counts"]) for at in edges
            ]
            _, keys, counts = self.blocks[name][0]
            header["rest"][name] = Tally(keys[:0].astype(np.int64), counts[:0].astype(np.int64))
        plain: dict[str, Any] = {name: array for name, array in arrays.items() if "/" not in name}
        self.rest = [Statistics(**header["rest"], **plain)]
        return header["done"]

    def _merge(self) -> None:
        with local_workers() as threads:
            for name, blocks in self.blocks.items():
                merge = partial(_merge_block, blocks, [part.pop(name) for part in self.waiting])
                blocks[:] = threads.executor.map(merge, range(len(blocks)))
        self.waiting.clear()
        if self.is_large:
            release_memory()


def _merge_block(
    blocks: list[tuple[int, np.ndarray, np.ndarray]], tallies: list[Tally], index: int
) -> tuple[int, np.ndarray, np.ndarray]:
    edge, keys, counts = blocks[index]
    end = blocks[index + 1][0] if index + 1 < len(blocks) else np.iinfo(np.int64).max
    parts = [Tally(keys.astype(np.int64) + edge, counts.astype(np.int64))]
    for tally in tallies:
        inside = slice(*np.searchsorted(tally.keys, [edge, end]))
        parts.append(Tally(tally.keys[inside], tally.counts[inside]))
    total = Tally.total(parts)
    return edge, narrowest(total.keys - edge), narrowest(total.counts)
