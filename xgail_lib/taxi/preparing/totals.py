"""Adding up the partitions' counts, with a checkpoint from which a killed job goes on."""

import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xgail_lib.support import storage
from xgail_lib.support.progress import progress_bar
from xgail_lib.support.workers import Workers
from xgail_lib.taxi.preparing.counts import Statistics, Tally
from xgail_lib.taxi.reading import Partition

CHECKPOINT_SECONDS = 30
ADDED_AT_ONCE = 8  # one merge of many is faster than many of two, but each takes about 20 MB
_KIND = "partial count"


def add_up(
    count: Callable[[Partition], Statistics],
    partitions: list[Partition],
    workers: Workers,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> Statistics:
    """The sum of every partition's counts. They are whole numbers, so the order cannot change it."""
    sums, done = _restore(checkpoint) if checkpoint and checkpoint.exists() else ([], [])
    counted = set(done)
    answers = workers.map(count, (part for part in partitions if part.path.name not in counted))
    saved = time.monotonic()
    for part, counts in progress_bar(answers, "Counting", progress, total=len(partitions), initial=len(done)):
        sums.append(counts)
        done.append(part.path.name)
        is_due = time.monotonic() - saved >= CHECKPOINT_SECONDS
        if is_due or len(sums) > ADDED_AT_ONCE:
            sums = [Statistics.total(sums)]
        if is_due and checkpoint:
            _save(checkpoint, sums[0], done)
            saved = time.monotonic()
    return Statistics.total(sums)


def _save(checkpoint: Path, totals: Statistics, done: list[str]) -> None:
    values = asdict(totals)
    plain = {name: int(values.pop(name)) for name in ("taxis", "pickups")}
    header = {"done": done, "dropped": values.pop("dropped"), "plain": plain}
    for name in [name for name, value in values.items() if isinstance(value, dict)]:
        values |= {f"{name}/{part}": array for part, array in values.pop(name).items()}
    storage.save(checkpoint, _KIND, values, header)


def _restore(checkpoint: Path) -> tuple[list[Statistics], list[str]]:
    arrays, header = storage.load(checkpoint, _KIND)
    tallies = {name.split("/")[0] for name in arrays if "/" in name}
    values: dict[str, Any] = {name: array for name, array in arrays.items() if "/" not in name}
    values |= {name: Tally(**storage.under(name, arrays)) for name in tallies}
    return [Statistics(dropped=header["dropped"], **header["plain"], **values)], header["done"]
