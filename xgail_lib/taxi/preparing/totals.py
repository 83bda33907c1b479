"""Adding up the partitions' counts, with a checkpoint from which a killed job goes on."""

import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xgail_lib.support import storage
from xgail_lib.support.progress import progress_bar
from xgail_lib.taxi.preparing.counts import Statistics, Tally
from xgail_lib.taxi.preparing.executors import Workers

CHECKPOINT_SECONDS = 30
_KIND = "partial count"


def add_up(
    count: Callable[[Path], Statistics],
    partitions: list[Path],
    workers: Workers,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> Statistics:
    """The sum of every partition's counts. They are whole numbers, so the order cannot change it."""
    totals, done = _restore(checkpoint) if checkpoint and checkpoint.exists() else (None, [])
    counted = set(done)
    answers = workers.map(count, (part for part in partitions if part.name not in counted))
    saved = time.monotonic()
    for part, counts in progress_bar(answers, "Counting", progress, total=len(partitions), initial=len(done)):
        totals = counts if totals is None else totals + counts
        done.append(part.name)
        if checkpoint and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            _save(checkpoint, totals, done)
            saved = time.monotonic()
    assert totals is not None  # the reader never returns an empty list of partitions
    return totals


def _save(checkpoint: Path, totals: Statistics, done: list[str]) -> None:
    values = asdict(totals)
    plain = {name: int(values.pop(name)) for name in ("taxis", "pickups")}
    header = {"done": done, "dropped": values.pop("dropped"), "plain": plain}
    for name in [name for name, value in values.items() if isinstance(value, dict)]:
        values |= {f"{name}/{part}": array for part, array in values.pop(name).items()}
    storage.save(checkpoint, _KIND, values, header)


def _restore(checkpoint: Path) -> tuple[Statistics, list[str]]:
    arrays, header = storage.load(checkpoint, _KIND)
    tallies = {name.split("/")[0] for name in arrays if "/" in name}
    values: dict[str, Any] = {name: array for name, array in arrays.items() if "/" not in name}
    values |= {name: Tally(**storage.under(name, arrays)) for name in tallies}
    return Statistics(dropped=header["dropped"], **header["plain"], **values), header["done"]
