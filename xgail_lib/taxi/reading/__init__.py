"""From traces, as people save them, to partitions of fixes sorted by taxi and time.

    unpack, text, tables    folders, archives, files and frames -> tables that DuckDB can scan
    columns, taxis          which column is which, and whose fix a row is
    times, flags            spellings of time and of the status
    plan, parse             one pass from each table to arrays
    partitions, checks      dealing fixes by taxi, and seeing whether they move as taxis do
    read                    what ties these together

Whatever the files leave open is asked of the user, never guessed.
"""

from xgail_lib.taxi.reading.options import ReadOptions, parse_columns
from xgail_lib.taxi.reading.partitions import Partition, load_partition
from xgail_lib.taxi.reading.read import Traces, read_traces

__all__ = ["Partition", "ReadOptions", "Traces", "load_partition", "parse_columns", "read_traces"]
