"""Keeping the labels of an xarray DataArray. xarray is never imported: the caller has, if it is needed."""

from typing import Any

import numpy as np

from xgail_lib.errors import InputError


def is_labelled(values: Any) -> bool:
    return hasattr(values, "dims") and hasattr(values, "coords")


def labelled(values: np.ndarray, like: Any, first_axis: str = "output") -> Any:
    """`values` with the dimensions and coordinates of `like`, if it has any, and perhaps one axis before."""
    if not is_labelled(like):
        return values
    return type(like)(values, like.coords, (first_axis, *like.dims)[-values.ndim :])


def aligned(values: Any, like: Any) -> Any:
    """If both have labels, `values` in the order of `like`: one may run north to south, and one back."""
    if not (is_labelled(values) and is_labelled(like)):
        return values
    try:
        shared = {name: like[name] for name in values.dims if name in like.indexes and name in values.indexes}
        spread = values.sel(shared).broadcast_like(like)
        return spread.transpose(*like.dims)
    except (KeyError, ValueError) as error:
        raise InputError(f"An array's labels do not match the observation's: {error}") from error


def on_the_grid_of(region: Any, like: Any) -> Any:
    """A labelled region of a map, in the order of `like`. One on a grid of its own stays as it is."""
    if not (is_labelled(region) and is_labelled(like)):
        return region
    axes = [name for name in like.dims if name in region.dims]
    indexed = (name for name in axes if name in region.indexes and name in like.indexes)
    same = {name: like[name] for name in indexed if set(region.indexes[name]) == set(like.indexes[name])}
    return region.sel(same).transpose(..., *axes)


def channel_names(observation: Any, names: Any = None) -> list[str]:
    """`names` if given, or else the labels of the channels, or else "channel 0" and so on."""
    count = np.shape(observation)[-3]
    if names is None and is_labelled(observation) and observation.dims[-3] in observation.coords:
        names = observation[observation.dims[-3]].values
    if names is None:
        return [f"channel {number}" for number in range(count)]
    if isinstance(names, str) or len(names) != count:
        raise InputError(f"Give a list of {count} names, one for each channel, not {names!r}.")
    return [str(name) for name in names]


def channel_numbers(channels: Any, observation: Any, names: Any = None) -> Any:
    """`channels`, with each name among them replaced by its number."""
    if not np.iterable(channels) or isinstance(channels, str):
        return channels
    known = channel_names(observation, names)
    return [known.index(c) if isinstance(c, str) and c in known else c for c in channels]
