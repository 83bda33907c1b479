"""Laying out arrays of counts so that they compress well: a third smaller than as they are."""

import numpy as np

from xgail_lib.support.storage import Arrays

_GAPS, _BYTES = ":gaps", ":bytes"


def narrowest(array: np.ndarray) -> np.ndarray:
    """Counts in the smallest type that holds them."""
    if array.dtype.kind not in "iu" or array.min(initial=0) < 0:
        return array
    return array.astype(np.min_scalar_type(array.max(initial=0)))


def pack(arrays: Arrays) -> Arrays:
    """Rising `.../states` become their gaps. Counts are stored byte by byte, and tables column by column.

    It empties `arrays`, so that a large city is not held twice.
    """
    packed = {}
    for name in list(arrays):
        array = arrays.pop(name)
        if name.endswith("/states"):
            name, array = name + _GAPS, narrowest(np.ediff1d(array, to_begin=array[:1]))
        if array.dtype.kind == "u":
            by_column = array.T if array.ndim == 2 else array
            in_bytes = by_column.astype(f"<u{array.itemsize}", copy=False)[..., None].view(np.uint8)
            name, array = name + _BYTES, np.ascontiguousarray(np.moveaxis(in_bytes, -1, 0))
        packed[name] = array
    return packed


def unpack(packed: Arrays) -> Arrays:
    """Undo `pack`, giving counts as int64. Those of format 1 were never packed, and are only widened."""
    arrays = {}
    for name, array in packed.items():
        if name.endswith(_BYTES):
            joined = np.stack(list(array), -1).view(f"<u{len(array)}")[..., 0]
            name, array = name.removesuffix(_BYTES), joined.T if joined.ndim == 2 else joined
        if array.dtype.kind == "u":
            array = array.astype(np.int64, order="C")
        if name.endswith(_GAPS):
            name, array = name.removesuffix(_GAPS), np.cumsum(array)
        arrays[name] = array
    return arrays
