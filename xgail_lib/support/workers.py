"""Running one function on many items, a few at a time."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

MAX_THREADS = 6  # each holds a partition of fixes, about 200 MB

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    at_once: int

    def map(self, job: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[tuple[Item, Answer]]:
        """Answers as they come. Only a few are ever under way, so memory does not grow with their number."""
        waiting = iter(items)
        running = {self.executor.submit(job, item): item for item in islice(waiting, self.at_once)}
        while running:
            done = wait(running, return_when=FIRST_COMPLETED).done
            future = next(future for future in running if future in done)  # the oldest, before any failure
            running |= {self.executor.submit(job, item): item for item in islice(waiting, 1)}
            yield running.pop(future), future.result()


@contextmanager
def local_workers() -> Iterator[Workers]:
    """This machine's threads. NumPy and DuckDB let go of Python's lock, so they do run side by side."""
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        yield Workers(pool, threads + 1)  # one more in the queue, so that no thread waits for its next item


def release_memory() -> None:
    """Hand freed memory back to the system. glibc keeps what each thread has freed for that thread alone."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
