"""A DuckDB connection that stays offline and small, and the only ways in which text enters a query."""

import glob
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from xgail_lib.support import progress

Database = duckdb.DuckDBPyConnection


@contextmanager
def connect(scratch: Path) -> Iterator[Database]:
    """Spills to `scratch`. A full disk is an OSError, and Ctrl-C a KeyboardInterrupt, as elsewhere."""
    config: dict[str, str | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": "2GB",
        "preserve_insertion_order": False,
        "temp_directory": str(scratch / "spill"),
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            database.execute("SET threads = least(current_setting('threads'), 8)")
            yield database
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        raise


@contextmanager
def progress_bar(database: Database, label: str, shown: bool) -> Iterator[None]:
    """Follow the queries run meanwhile. DuckDB's own bar would print among the results."""
    finished = threading.Event()

    def follow() -> None:
        with progress.progress_bar(
            None, label, total=100, delay=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}"
        ) as bar:
            while not finished.wait(0.2):
                bar.update(max(0, int(database.query_progress()) - bar.n))
            bar.update(100 - bar.n)

    if not shown:
        yield
        return
    database.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()


def literal(text: object) -> str:
    """`text` as an SQL string."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def literals(texts: Iterable[object]) -> str:
    """An SQL list of strings."""
    return f"[{', '.join(map(literal, texts))}]"


def file_list(paths: Iterable[Path]) -> str:
    """An SQL list of exactly these files: DuckDB would take * ? [ in a name as a pattern."""
    return literals(glob.escape(str(path.absolute())) for path in paths)


def parquet(paths: Iterable[Path]) -> str:
    """The rows of these Parquet files, with no columns made up from the names of their folders."""
    return f"read_parquet({file_list(paths)}, hive_partitioning = false)"
