"""From traces, as people save them, to Parquet partitions of fixes in one schema.

    unpack      folders and archives -> plain files
    text        a text file's separator, header and encoding
    tables      files and frames -> groups that one query can scan
    columns     which column is which
    times       spellings of time, time zones and clock changes
    flags       which status means vacant
    checks      do the taxis move as the reading implies?
    plan        each table's columns as SQL
    partitions  dealing fixes by taxi into Parquet files
    read        the one pass that ties these together

Whatever the files leave open is asked of the user, never guessed.
"""

from xgail_lib.taxi.reading.options import ReadOptions, parse_columns
from xgail_lib.taxi.reading.partitions import Partition, load_partition
from xgail_lib.taxi.reading.read import Traces, read_traces

__all__ = ["Partition", "ReadOptions", "Traces", "load_partition", "parse_columns", "read_traces"]
