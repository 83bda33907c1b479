"""Counts of keys that are too many to give each a counter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tally:
    """How often each key occurred. Keys are whole numbers from 0, in rising order.

    A key may have a row of counts in place of one.
    """

    keys: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray | None = None) -> "Tally":
        """Count `keys`, each once, or as often as `counts` says."""
        if counts is None:
            keys = np.sort(keys.astype(np.uint32) if keys.max(initial=0) < 2**32 else keys)
            last = _last_of_each(keys)
            return cls(keys[last].astype(np.int64), np.diff(last, prepend=-1))
        order = np.argsort(keys, kind="stable")  # which is quick on keys that come in sorted runs
        keys = keys[order]
        last = _last_of_each(keys)
        return cls(keys[last], np.diff(np.cumsum(counts[order])[last], prepend=0))

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        """The sum of many, which is far quicker than adding them one by one."""
        keys = np.concatenate([tally.keys for tally in tallies])
        if tallies[0].counts.ndim == 1:
            return cls.of(keys, np.concatenate([tally.counts for tally in tallies]))
        keys = cls.of(keys).keys
        rows = np.zeros((len(keys), tallies[0].counts.shape[1]), np.int64)
        for tally in tallies:
            rows[np.searchsorted(keys, tally.keys)] += tally.counts
        return cls(keys, rows)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.total([self, other])

    def where(self, keep: np.ndarray) -> "Tally":
        return Tally(self.keys[keep], self.counts[keep])


def _last_of_each(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(keys[:-1] != keys[1:], True)[: len(keys)])
