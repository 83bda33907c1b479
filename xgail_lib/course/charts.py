"""Charts of recorded figures."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes


def draw_estimates(
    axes: Axes,
    figures: Mapping[str, float],
    pattern: str,
    groups: Mapping[str, str],
    series: Mapping[str, str] | None = None,
) -> None:
    """Bars with intervals. `pattern.format(group=, series=)` names a figure; the mappings give labels."""
    series = series or {"": ""}
    width = 0.8 / len(series)
    for index, (key, label) in enumerate(series.items()):
        names = [pattern.format(group=group, series=key) for group in groups]
        middle, low, high = (
            np.array([figures[name + end] for name in names]) for end in ("", ".low", ".high")
        )
        places = np.arange(len(groups)) + (index + 0.5) * width - 0.4
        errors = np.array([middle - low, high - middle]).clip(min=0)
        axes.bar(places, middle, width, yerr=errors, label=label, error_kw={"linewidth": 0.8})
    axes.set_xticks(range(len(groups)), list(groups.values()))


def draw_shares(
    axes: Axes,
    figures: Mapping[str, float],
    pattern: str,
    groups: Mapping[str, str],
    series: Mapping[str, str],
) -> None:
    """`draw_estimates`, on a scale from 0% to 100%."""
    draw_estimates(axes, figures, pattern, groups, series)
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter("{x:.0%}")
