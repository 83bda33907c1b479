"""Counts of keys that are too many to give each a counter."""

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
            return cls(*np.unique(keys, return_counts=True))
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        return cls(keys[first], np.add.reduceat(counts[order], first))

    def __add__(self, other: "Tally") -> "Tally":
        at = np.searchsorted(self.keys, other.keys)
        new = np.append(self.keys, -1)[at] != other.keys
        counts = np.insert(self.counts, at[new], 0, axis=0)
        counts[at + np.cumsum(new) - new] += other.counts
        return Tally(np.insert(self.keys, at[new], other.keys[new]), counts)

    def where(self, keep: np.ndarray) -> "Tally":
        return Tally(self.keys[keep], self.counts[keep])
