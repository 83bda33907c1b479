"""Running one function on every partition: on this machine's threads, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from xgail_lib.errors import InputError

MAX_THREADS = 6  # each holds a partition, about 300 MB
PATIENCE_SECONDS = 20

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    at_once: int

    def map(self, job: Callable[[Path], Answer], partitions: Iterable[Path]) -> Iterator[tuple[Path, Answer]]:
        """Answers as they come. Only a few are ever under way, so memory does not grow with their number."""
        waiting = iter(partitions)
        running = {self.executor.submit(job, part): part for part in islice(waiting, self.at_once)}
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            running |= {self.executor.submit(job, part): part for part in islice(waiting, 1)}
            yield running.pop(future), future.result()


@contextmanager
def open_workers(scheduler: str | None, scratch: Path) -> Iterator[Workers]:
    """Local threads, or the workers of the Dask `scheduler`, which must see `scratch` at the same path."""
    if scheduler is None:
        threads = min(MAX_THREADS, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(pool, threads)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from error
    try:
        client = Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check --scheduler.") from error
    with client:
        try:
            client.wait_for_workers(1, PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {scheduler} has no workers. Start some.") from error
        if False in client.run(os.path.isdir, str(scratch), on_error="ignore").values():
            raise InputError(
                f"The cluster's workers cannot see {scratch}. Put --out on a disk that they share."
            )
        try:
            yield Workers(client.get_executor(pure=False), 2 * max(1, sum(client.nthreads().values())))
        except KilledWorker as error:
            cure = "Give each of their threads 1 GB of memory, and run again to resume."
            raise InputError(f"The cluster's workers keep dying on one partition. {cure}") from error
