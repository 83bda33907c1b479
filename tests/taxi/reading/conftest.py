"""A made-up fleet, and a reader that returns its result as plain rows."""

import datetime
import itertools
import zoneinfo
from dataclasses import dataclass

import pytest

from xgail_lib.taxi.reading import ReadOptions, load_partition, read_traces

START = 1_468_987_200  # noon on 20 July 2016 in Shenzhen


@dataclass
class Fleet:
    """Rows of (taxi, Unix time, lat, lon, occupied), sorted."""

    rows: list

    def lines(self, separator=",", time="%Y-%m-%d %H:%M:%S", flags=("0", "1"), zone="Asia/Shanghai"):
        """The header, then a line a fix. `time` is a strftime pattern or a function of the Unix time."""

        def spelt(stamp):
            clock = datetime.datetime.fromtimestamp(stamp, zoneinfo.ZoneInfo(zone))
            return str(time(stamp)) if callable(time) else clock.strftime(time)

        body = [(taxi, lon, lat, spelt(stamp), flags[flag]) for taxi, stamp, lat, lon, flag in self.rows]
        header = ("plate", "longitude", "latitude", "time", "status")
        return [separator.join(map(str, row)) for row in [header, *body]]

    def text(self, **spelling):
        return "\n".join(self.lines(**spelling)) + "\n"


@pytest.fixture(scope="session")
def fleet():
    return Fleet(
        [
            (
                taxi,
                START + 61 * step,
                round(22.51 + step / 997, 6),
                round(114.01 + lane / 89, 6),
                step % 5 > 2,
            )
            for lane, taxi in enumerate(["007", "7", "B12"])
            for step in range(20)
        ]
    )


@pytest.fixture(scope="session")
def make_fleet():
    return Fleet


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Write text or bytes under a name in a new folder."""

    def write(content, name="trace.csv", folder=None):
        path = (folder or tmp_path_factory.mktemp("input")) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@dataclass
class Read:
    rows: list
    by_partition: list
    traces: object


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def rows_of(partition):
        (taxi, *rest), ids = load_partition(partition)
        rows = list(zip([ids[number] for number in taxi], *(column.tolist() for column in rest), strict=True))
        assert [row[:2] for row in rows] == sorted(row[:2] for row in rows)
        return rows

    def read(sources, bounds=None, **options):
        scratch = tmp_path_factory.mktemp("scratch")
        traces = read_traces(sources, ReadOptions(**options), scratch, bounds=bounds)
        parts = list(map(rows_of, traces.partitions))
        rows = sorted(itertools.chain(*parts))
        assert traces.rows_read == len(rows) + sum(traces.dropped.values())
        return Read(rows, parts, traces)

    return read
