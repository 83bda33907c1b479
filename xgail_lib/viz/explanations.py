"""Pictures of what `explain` returns, for any model. Each function gives a matplotlib figure."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xgail_lib.errors import InputError
from xgail_lib.explain import Curves, Importance, Maximum
from xgail_lib.explain.labels import channel_names, channel_numbers, is_labelled
from xgail_lib.explain.models import as_array
from xgail_lib.viz import style

PANELS_IN_A_ROW = 4
MISSING = "#d9d9d9"
PLAIN: dict[str, Any] = {"parse_math": False}  # a user's dollar sign is not the start of a formula


def plot_importance(
    found: Importance,
    output: int | None = None,
    *,
    names: Sequence[str] | None = None,
    channels: Sequence[int | str] | None = None,
    coordinates: Mapping[str, Any] | None = None,
    photograph: Any = None,
) -> Figure:
    """Each channel's signed importance in colour, under the contour lines of the observation.

    `output` picks one of many, by default the largest. `channels` defaults to those that were covered.
    `names` and `coordinates`, such as {"latitude": rows, "longitude": columns}, default to the labels of a
    DataArray. With a `photograph` (H, W, 3), one panel shows the sum over channels on top of that.
    """
    signed, label = as_array(found.signed), "effect on the output"
    if signed.ndim == 4:
        output = int(np.argmax(found.output)) if output is None else output
        signed, label = _one_of(signed, output, "output"), f"effect on output {output}"
    elif output is not None:
        raise InputError("This result is for one target, so there is no output to pick.")
    if photograph is not None:
        return _over_a_photograph(signed.sum(0), as_array(photograph), label)

    shown = _shown(channels, found.observation, names, as_array(found.clusters) >= 0)
    figure, panels = _panels(found.observation, shown, names, coordinates)
    limit = np.abs(signed[shown]).max() or 1
    for channel, (axes, grid) in zip(shown, panels, strict=True):
        image = _draw(axes, grid, signed[channel], as_array(found.observation)[channel], limit)
    figure.colorbar(image, ax=figure.axes, label=label, shrink=0.8)
    return figure


def plot_maximum(
    ideal: Maximum,
    problem: int = 0,
    *,
    names: Sequence[str] | None = None,
    channels: Sequence[int | str] | None = None,
    coordinates: Mapping[str, Any] | None = None,
) -> Figure:
    """SpatialAM's change to each channel, in its own unit, under the contour lines of the mean observation.

    Colours are equally strong for equal shares of the channels' bounds. `problem` picks one of a batch.
    """
    best, mean = (as_array(maps) for maps in (ideal.observation, ideal.mean))
    if best.ndim == 4:
        best, mean = (_one_of(maps, problem, "problem") for maps in np.broadcast_arrays(best, mean))
    change, widths = np.nan_to_num(best - mean), ideal.bounds[1] - ideal.bounds[0]
    shown = _shown(channels, ideal.mean, names, change != 0)
    figure, panels = _panels(ideal.mean, shown, names, coordinates)
    largest = (np.abs(change).max((1, 2)) / widths)[shown].max() or 1
    for channel, (axes, grid) in zip(shown, panels, strict=True):
        image = _draw(axes, grid, change[channel], mean[channel], largest * widths[channel])
        figure.colorbar(image, ax=axes, label="change from the mean", location="bottom", shrink=0.8)
    return figure


def plot_curves(curves: Curves | Mapping[str, Curves]) -> Figure:
    """The deletion and insertion curves of one ranking, or of several by name."""
    named = curves if isinstance(curves, Mapping) else {"ranking": curves}
    figure, panels = plt.subplots(
        1, 2, figsize=(style.PAGE_WIDTH, 2.9 + 0.2 * len(named)), sharey=True, layout="constrained"
    )
    for side, (axes, title) in enumerate(
        zip(panels, ("Deletion: lower is better", "Insertion: higher is better"), strict=True)
    ):
        lines = [axes.plot(each.share, (each.deletion, each.insertion)[side])[0] for each in named.values()]
        labels = [f"{name} (area {each.areas[side]:.4g})" for name, each in named.items()]
        legend = axes.legend(lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False)
        plt.setp(legend.get_texts(), **PLAIN)
        axes.set(title=title, xlabel=f"share of entries {('covered', 'uncovered')[side]}, best first")
    panels[0].set_ylabel("output")
    return figure


def _one_of(maps: np.ndarray, number: int, what: str) -> np.ndarray:
    if number not in range(len(maps)):
        raise InputError(f"{what} must be from 0 to {len(maps) - 1}, not {number}.")
    return maps[number]


def _shown(channels: Any, observation: Any, names: Any, touched: np.ndarray) -> list[int]:
    if channels is None:
        return np.flatnonzero(touched.any((1, 2))).tolist() or list(range(len(touched)))
    numbers = channel_numbers(channels, observation, names)
    if not numbers or not all(number in range(len(touched)) for number in numbers):
        raise InputError(f"channels must be a list of some of {channel_names(observation, names)}.")
    return numbers


def _panels(
    observation: Any, shown: list[int], names: Any, coordinates: Mapping[str, Any] | None
) -> tuple[Figure, list[tuple[Axes, list[np.ndarray]]]]:
    """Titled axes for each channel, each with the coordinates of the rows and the columns."""
    height, width = np.shape(observation)[-2:]
    if coordinates is None and is_labelled(observation):
        coordinates = {
            name: observation[name] for name in observation.dims[-2:] if name in observation.coords
        }
        coordinates = coordinates if len(coordinates) == 2 else None
    axes_values = coordinates or {"row": range(height), "column": range(width)}
    grid, titles = [as_array(values) for values in axes_values.values()], channel_names(observation, names)
    if [values.shape for values in grid] != [(height,), (width,)]:
        raise InputError(
            f"coordinates must name {height} values for the rows, and then {width} for the columns."
        )

    columns = min(len(shown), PANELS_IN_A_ROW)
    rows, side = ceil(len(shown) / columns), min(style.PAGE_WIDTH / (columns + 0.6), 3.5)
    size = (side * (columns + 0.6), rows * (side * np.clip(height / width, 0.4, 1.5) + 0.9))
    figure, panels = plt.figure(figsize=size, layout="constrained"), []
    for number, channel in enumerate(shown):
        axes = figure.add_subplot(rows, columns, number + 1, box_aspect=np.clip(height / width, 0.2, 5))
        axes.set_title(titles[channel], **PLAIN)
        for axis, name in zip((axes.yaxis, axes.xaxis), axes_values, strict=True):
            axis.set_label_text(str(name), **PLAIN)
        axes.yaxis.set_inverted(coordinates is None)  # row 0 is at the top, but latitudes rise upward
        axes.label_outer()
        panels.append((axes, grid))
    return figure, panels


def _draw(axes: Axes, grid: list[np.ndarray], signed: np.ndarray, values: np.ndarray, limit: float) -> Any:
    down, across = grid
    colours = plt.get_cmap(style.SIGNED).with_extremes(bad=MISSING)
    known = np.ma.masked_array(signed, np.isnan(values))
    image = axes.pcolormesh(across, down, known, cmap=colours, vmin=-limit, vmax=limit, rasterized=True)
    if min(values.shape) > 1 and np.ma.ptp(np.ma.masked_invalid(values)):
        lines = axes.contour(across, down, values, 3, colors="k", linewidths=0.4, alpha=0.5)
        axes.clabel(lines, fontsize=6)
    return image


def _over_a_photograph(signed: np.ndarray, photograph: np.ndarray, label: str) -> Figure:
    if photograph.shape != (*signed.shape, 3):
        raise InputError(f"The photograph must have shape {(*signed.shape, 3)}, not {photograph.shape}.")
    figure, axes = plt.subplots(figsize=(4.6, 3.6), layout="constrained")
    limit = (
        np.quantile(np.abs(signed), 0.995) or np.abs(signed).max() or 1
    )  # a few pixels would set the scale
    axes.imshow(photograph.mean(2), cmap="gray")
    image = axes.imshow(signed, cmap=style.SIGNED, vmin=-limit, vmax=limit, alpha=0.7)
    figure.colorbar(image, label=label, extend="both")
    axes.set_axis_off()
    return figure
