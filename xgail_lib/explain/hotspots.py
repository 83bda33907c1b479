"""Spatial autocorrelation: the Getis-Ord Gi* score (eq. 8), Algorithm 1's clusters, and Moran's I."""

from typing import Any

import numpy as np
from scipy import ndimage

from xgail_lib.errors import InputError
from xgail_lib.explain.labels import aligned, labelled
from xgail_lib.explain.models import as_array, valid_cells


def gi_star(maps: Any, *, valid: Any = None) -> np.ndarray:
    """Eq. 8 for maps (..., H, W): how far each 3x3 neighbourhood's sum is from chance, in standard errors.

    Positive is a hotspot and negative a coldspot. Cells that are NaN, masked or not `valid` take no part and
    score 0, as does all of a constant map.
    """
    deviation, valid = _deviations(maps, valid)  # x_j - mean, and 0 where not valid
    n = valid.sum((-2, -1), keepdims=True)
    w = _neighbourhood_sum(valid.astype(float))  # weights are 0 or 1, so their squares sum to the same
    variance = (deviation**2).sum((-2, -1), keepdims=True) / np.maximum(n, 1)
    error = np.sqrt(variance * (n * w - w**2) / np.maximum(n - 1, 1))
    scores = np.divide(
        _neighbourhood_sum(deviation), error, out=np.zeros_like(error), where=valid & (error > 0)
    )
    return labelled(scores, maps)


def segment(maps: Any, threshold: Any, *, valid: Any = None, max_size: int | None = None) -> np.ndarray:
    """Algorithm 1 for maps (..., H, W): cluster labels from 0 within each map, in reading order.

    Cells whose |Gi*| passes `threshold` (one number, or one for each map) join their eight neighbours
    of the same sign. Every other cell, valid or not, is a cluster of its own. Clusters of over
    `max_size` cells are halved until they fit.
    """
    scores = as_array(gi_star(maps, valid=valid))
    try:
        cut = np.broadcast_to(as_array(threshold), scores.shape[:-2])[..., None, None]
    except ValueError as error:
        raise InputError(f"Give one threshold, or one for each of {scores.shape[:-2]} maps.") from error
    if not (cut >= 0).all() or (max_size is not None and max_size < 1):
        raise InputError("The threshold must be 0 or more, and max_size 1 or more.")

    hot, cold = ((sign * scores > cut).reshape(-1, *scores.shape[-2:]) for sign in (1, -1))
    (hot_labels, hot_count), (cold_labels, _) = _components(hot), _components(cold)
    labels = np.where(hot, hot_labels, np.where(cold, hot_count + cold_labels, 0)).astype(np.int64)
    alone = labels == 0
    labels[alone] = labels.max() + 1 + np.arange(alone.sum())
    if max_size is not None:
        labels = _halved(labels, max_size)

    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    in_reading_order = np.argsort(np.argsort(first))[inverse].reshape(labels.shape)
    return labelled((in_reading_order - in_reading_order[:, :1, :1]).reshape(scores.shape), maps)


def morans_i(maps: Any, *, valid: Any = None) -> np.ndarray:
    """Moran's I for maps (..., H, W), with eight neighbours: near 1 if smooth, near 0 if noise."""
    deviation, valid = _deviations(maps, valid)
    pairs = ((_neighbourhood_sum(valid.astype(float)) - 1) * valid).sum((-2, -1))
    covariance = (deviation * (_neighbourhood_sum(deviation) - deviation)).sum((-2, -1)) * valid.sum((-2, -1))
    scale = pairs * (deviation**2).sum((-2, -1))
    return np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)


def _deviations(maps: Any, valid: Any) -> tuple[np.ndarray, np.ndarray]:
    values = as_array(maps).astype(float)
    if values.ndim < 2 or not values.size:
        raise InputError(f"Maps must have shape (..., H, W), not {values.shape}.")
    valid = valid_cells(values.shape, aligned(valid, maps)) & np.isfinite(values)
    # Measured from one of its own values, a constant map is exactly zero, with no rounding left over.
    values = np.where(valid, values - values.max((-2, -1), keepdims=True, where=valid, initial=-1e308), 0)
    mean = values.sum((-2, -1), keepdims=True) / np.maximum(valid.sum((-2, -1), keepdims=True), 1)
    return (values - mean) * valid, valid


def _neighbourhood_sum(maps: np.ndarray) -> np.ndarray:
    padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(1, 1), (1, 1)])
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def _components(marked: np.ndarray) -> tuple[np.ndarray, int]:
    within_one_map = np.zeros((3, 3, 3), bool)
    within_one_map[1] = True
    return ndimage.label(marked, within_one_map)


def _halved(labels: np.ndarray, max_size: int) -> np.ndarray:
    """Cut each cluster that is too large across its longer side, again and again."""
    _, row, column = np.indices(labels.shape).reshape(3, -1)
    flat = labels.ravel()
    while (sizes := np.bincount(flat)).max() > max_size:
        spread = [np.bincount(flat, axis**2) * sizes - np.bincount(flat, axis) ** 2 for axis in (row, column)]
        order = np.lexsort((np.where((spread[0] >= spread[1])[flat], row, column), flat))
        rank = np.empty_like(order)
        rank[order] = np.arange(len(flat)) - (np.cumsum(sizes) - sizes)[flat[order]]
        far_half = (sizes[flat] > max_size) & (rank >= sizes[flat] // 2)
        flat = np.unique(2 * flat + far_half, return_inverse=True)[1]
    return flat.reshape(labels.shape)
