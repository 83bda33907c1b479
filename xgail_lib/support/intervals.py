"""Means with their 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(samples: ArrayLike) -> Interval:
    """The mean of independent samples, with Student's t interval."""
    from scipy import stats  # slow to import, and a command that gives no interval need not wait

    values = np.asarray(samples, dtype=float)
    mean, margin = values.mean(), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return Interval(float(mean), float(mean - margin), float(mean + margin))


def clustered_mean(sums: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> Interval:
    """sum(sums) / sum(weights), where rows of one cluster are alike and only clusters are independent."""
    counted = weights > 0
    _, cluster = np.unique(clusters[counted], return_inverse=True)
    cluster_sums = np.bincount(cluster, sums[counted])
    cluster_weights = np.bincount(cluster, weights[counted])
    if len(cluster_sums) < 2:
        return Interval(float(cluster_sums.sum() / max(cluster_weights.sum(), 1)), -np.inf, np.inf)
    mean = cluster_sums.sum() / cluster_weights.sum()
    # To first order, a ratio of sums varies as the mean of these does (the delta method).
    influence = (cluster_sums - mean * cluster_weights) / cluster_weights.mean()
    return mean_interval(mean + influence)
