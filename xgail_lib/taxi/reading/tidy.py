"""From a partition's rows as they were written to fixes in UTC, sorted by taxi and time."""

import threading
from collections import Counter
from pathlib import Path

import numpy as np

from xgail_lib.taxi.reading import times
from xgail_lib.taxi.reading.checks import Steps
from xgail_lib.taxi.reading.partitions import Dealer, Partition, Rows
from xgail_lib.taxi.reading.taxis import plain_id

UNKNOWN_STATUS, CLOCK_CHANGE, STUCK_FLAG = "unknown status", "hour of a clock change", "flag never changes"


class Tidier:
    """Tidies partitions, on any thread, and adds up what the checks need.

    `files`, `clocks` and `flags` are by kind of row. A flag is 0 if vacant, 1 if occupied, or else -1.
    """

    def __init__(self, dealer: Dealer, files: np.ndarray, clocks: np.ndarray, flags: np.ndarray) -> None:
        self.dealer, self.files, self.clocks, self.flags = dealer, files, clocks, flags
        self.dropped: Counter[str] = Counter()
        self.quarters: Counter[int] = Counter()
        self.spans: list[np.ndarray] = []  # each taxi's first and last time
        self.mixed: list[tuple[bool, int, str]] = []  # whether it leaps between files, its rows and its id
        self.stillness, self._lock = np.zeros((len(flags), 2), int), threading.Lock()

    def tidy(self, path: Path, timezone: str) -> Partition | None:
        rows = self.dealer.gather(path)
        rows = self._drop(rows, (self.flags < 0)[rows.kind], UNKNOWN_STATUS)
        for clock in set(self.clocks.tolist()) - {"UTC"}:
            if (which := (self.clocks == clock)[rows.kind]).any():
                rows.time[which] = times.to_utc(rows.time[which], clock, timezone)
        rows = self._drop(rows, rows.time == 0, CLOCK_CHANGE)
        if not len(rows.time):
            return None
        rows, ids = self._sort(rows)
        starts = np.searchsorted(rows.taxi, np.arange(len(ids), dtype=np.int32))
        occupied, sizes = (self.flags == 1)[rows.kind], np.diff(starts, append=len(rows.time))
        steps = Steps.of(rows, every=len(rows.time) // 100_000 | 1)  # odd, lest two vehicles alternate unseen
        between = steps.leaping(len(ids), self.files[steps.start.kind] != self.files[steps.end.kind])
        mixed = np.flatnonzero(between | steps.leaping(len(ids)))
        changes = np.logical_and.reduceat(occupied, starts) != np.logical_or.reduceat(occupied, starts)
        # A taxi that drives for hours and never changes its flag has no meter wired to it.
        stuck = Steps.of(rows.take(np.flatnonzero(np.repeat(~changes, sizes)))).drive_for_hours(len(ids))
        span = np.stack([rows.time[starts], rows.time[starts + sizes - 1]], 1)
        with self._lock:
            self.stillness += steps.stillness(len(self.flags), changes)
            self.mixed += [(between[taxi], sizes[taxi], ids[taxi]) for taxi in mixed]
            self.spans.append(span)
        if stuck.any():
            occupied, ids = occupied[~stuck[rows.taxi]], np.array(ids)[~stuck].tolist()
            rows = self._drop(rows, stuck[rows.taxi], STUCK_FLAG)
            rows.taxi[:] = (np.cumsum(~stuck) - 1)[rows.taxi]
        quarters, counts = times.count_quarters(rows.time)
        with self._lock:
            self.quarters.update(dict(zip(quarters.tolist(), counts.tolist(), strict=True)))
        return self.dealer.keep(path, (rows.taxi, *rows[2:], occupied), ids) if ids else None

    def _drop(self, rows: Rows, unwanted: np.ndarray, reason: str) -> Rows:
        with self._lock:
            self.dropped[reason] += int(np.count_nonzero(unwanted))
        return rows.take(~unwanted) if unwanted.any() else rows

    def _sort(self, rows: Rows, apart: frozenset[str] = frozenset()) -> tuple[Rows, list[str]]:
        """Spellings of one id become one taxi, unless it would then be in two places at once."""
        present = np.flatnonzero(np.bincount(rows.taxi))
        spellings = [self.dealer.ids[taxi] for taxi in present]
        chosen = {plain_id(name): name for name in sorted(spellings, reverse=True)}
        names = [name if plain_id(name) in apart else chosen[plain_id(name)] for name in spellings]
        ids, numbers = np.unique(names, return_inverse=True)
        renumbered = np.zeros(len(self.dealer.ids), np.int32)
        renumbered[present] = numbers
        rows_by_name = rows._replace(taxi=renumbered[rows.taxi])
        order = np.argsort((rows_by_name.taxi.astype(np.int64) << 33) + rows.time, kind="stable")
        ordered = rows_by_name.take(order)
        if (
            len(ids) < len(names)
            and not apart
            and (leaps := Steps.of(ordered).leaping(len(ids), least=3)).any()
        ):
            return self._sort(rows, frozenset(map(plain_id, ids[leaps].tolist())))
        return ordered, ids.tolist()
