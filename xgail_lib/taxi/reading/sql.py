"""A DuckDB connection that stays offline, and the only ways in which text enters a query."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

Database = duckdb.DuckDBPyConnection


@contextmanager
def connect(scratch: Path) -> Iterator[Database]:
    """Each query runs on the thread that asks. A full disk is an OSError, and Ctrl-C a KeyboardInterrupt."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={"threads": 1, "temp_directory": str(scratch), **offline}) as database:
            database.execute("SET enable_progress_bar = false; SET GLOBAL TimeZone = 'UTC'")
            yield database
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        raise


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def file_list(paths: Iterable[Path]) -> str:
    """An SQL list of exactly these files: DuckDB would take * ? [ in a name as a pattern."""
    return literals(glob.escape(str(path.absolute())) for path in paths)
