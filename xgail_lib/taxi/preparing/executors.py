"""Running one function on every partition: on this machine's threads, or on a Dask cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xgail_lib.errors import InputError
from xgail_lib.support.workers import Workers, local_workers

PATIENCE_SECONDS = 20


@contextmanager
def open_workers(scheduler: str | None, scratch: Path) -> Iterator[Workers]:
    """Local threads, or the workers of the Dask `scheduler`, which must see `scratch` at the same path."""
    if scheduler is None:
        with local_workers() as workers:
            yield workers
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
