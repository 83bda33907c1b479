"""An output in words, for any model. The map proposes regions, and each is then tested by covering it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from xgail_lib.errors import InputError
from xgail_lib.explain.adaptive import DEFAULT_CALLS, adaptive_shares
from xgail_lib.explain.labels import channel_names, channel_numbers, is_labelled, labelled, on_the_grid_of
from xgail_lib.explain.models import Model, as_array
from xgail_lib.explain.question import Question, asking
from xgail_lib.explain.sentences import Clause, confirm, join_clauses

FRINGE = 0.1  # a cell with less than this share of the weightiest cell's importance is left out of a region
NEAR = 0.1  # a named point names a region within this share of the map's longer side
_NEIGHBOURS = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Region:
    """Touching cells (H, W) of one channel, whose values are all `high`, or all low, against the baseline."""

    channel: int
    cells: np.ndarray
    high: bool
    weight: np.ndarray  # (H, W) the size of each of its cells' importance, and 0 outside
    output: float  # for the observation as it is
    without: float = math.nan  # and with this region alone covered

    @property
    def centre(self) -> tuple[float, float]:
        """The row and column of its centre of weight."""
        row, column = ndimage.center_of_mass(self.weight)
        return float(row), float(column)


@dataclass(frozen=True)
class Description:
    text: str
    clauses: list[Clause[Region]]  # strongest first; empty when no region passes its test
    output: float
    importance: Any  # (C, H, W) as `spatial_rise` gives it


def describe(
    model: Model,
    observation: Any,
    target: Any = None,
    *,
    names: Sequence[str] | None = None,
    words: Any = None,
    place: Callable[[Region], str] | Mapping[str, Any] | None = None,
    zones: Callable[[int, bool], Sequence[Any]] | None = None,
    allow: Callable[[Region], bool] | None = None,
    subject: str | None = None,
    channels: Sequence[int | str] | None = None,
    valid: Any = None,
    baseline: Any = "mean",
    least_effect: float = 0.1,
    scale: float | None = None,
    despite: bool = True,
    limit: int = 2,
    n_masks: int | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Description:
    """Say which regions of an observation (C, H, W) raise or lower `target`, by default the largest output.

    Up to `limit` regions are named. Covering each alone must move the output the way that its clause says, by
    `least_effect` times `scale` or more. The default scale is the largest move seen, from covering one
    region or everything. Without `despite`, only regions that raise the output are named.

    `names` are the channels', and `subject` is the output's. `words` gives channels their own pair of words
    for high and low values. `place` maps names to cells (row, column) or to booleans (H, W), or is a function
    that says where a `Region` is. `zones(channel, high)` lists the areas (H, W) in which to look for a
    region, and `allow(region)` can rule one out. The other arguments are those of `spatial_rise`.
    """
    if limit < 1 or not least_effect > 0 or not (scale is None or scale > 0) or seed < 0:
        raise InputError("Need limit >= 1, least_effect > 0, scale > 0 and seed >= 0.")
    if np.ndim(observation) != 3:
        raise InputError(f"The observation must have shape (C, H, W), not {tuple(np.shape(observation))}.")
    pairs, where = _words(observation, names, words), _namer(observation, place)
    chosen = channel_numbers(channels, observation, names)
    patches_each = limit if zones is None else 1
    with asking(model, observation, target, chosen, valid, baseline, batch_size) as question:
        if len(question.output) > 1:
            largest = int(question.output.argmax())
            shape = question.net.answer(question.seen[None]).shape[1:]
            index = tuple(map(int, np.unravel_index(largest, shape)))
            subject = subject or f"Output {index if len(index) > 1 else largest}"
            question = replace(question, target=lambda outputs: outputs.flatten(1)[:, largest]).tried()
        found = adaptive_shares(question, n_masks or DEFAULT_CALLS, seed)
        importance = found.effect[found.region, 0] * found.share
        proposed = _propose(question, importance, zones, (1, -1) if despite else (1,), patches_each)
        tested = _tested(question, [pair for pair in proposed if allow is None or allow(pair[0])])

    output = float(question.output)
    moves = [output - region.without for region, _ in tested]
    scale = scale or max(question.reach, question.rounding / least_effect, *map(abs, moves), math.ulp(0))
    links = {1: "raised by", -1: "lowered by"}
    kept = confirm(
        [
            Clause(region, links[sign], pairs[region.channel][not region.high], sign)
            for region, sign in tested
        ],
        scale,
        lambda regions: scale - np.array(moves),
        least_effect=least_effect,
        limit=limit,
        overlap=lambda one, other: zones is not None and _kind(one) == _kind(other),
    )
    clauses = [replace(clause, phrase=f"{clause.phrase} {where(clause.subject)}") for clause in kept]
    text = _sentence(subject or "The output", output, clauses)
    return Description(text, clauses, output, labelled(importance, observation))


def _propose(
    question: Question,
    importance: np.ndarray,
    zones: Callable[[int, bool], Any] | None,
    signs: Sequence[int],
    count: int,
) -> Iterator[tuple[Region, int]]:
    """For each zone, channel and sign, the `count` weightiest patches of high cells and of low ones."""
    is_high = as_array(question.seen > question.fill)
    for channel, high in product(np.flatnonzero(question.free.any((1, 2))).tolist(), (True, False)):
        for zone, sign in product([True] if zones is None else zones(channel, high), signs):
            weight = np.maximum(sign * importance[channel], 0) * (is_high[channel] == high) * as_array(zone)
            if weight.any():
                patches, _ = ndimage.label(weight >= FRINGE * weight.max(), _NEIGHBOURS)
                weights = np.bincount(patches.ravel(), weight.ravel())[1:]
                for patch in 1 + np.argsort(-weights, kind="stable")[:count]:
                    cells = patches == patch
                    yield Region(channel, cells, high, weight * cells, float(question.output)), sign


def _tested(question: Question, proposed: list[tuple[Region, int]]) -> list[tuple[Region, int]]:
    """The intervention: the output with each region alone covered."""

    def shown(batch: slice) -> np.ndarray:
        marks = np.ones((len(proposed[batch]), *question.free.shape), bool)
        for mark, (region, _) in zip(marks, proposed[batch], strict=True):
            mark[region.channel] = ~region.cells
        return marks

    outputs = question.showing(len(proposed), shown)[:, 0].tolist() if proposed else []
    return [
        (replace(region, without=out), sign) for (region, sign), out in zip(proposed, outputs, strict=True)
    ]


def _kind(region: Region) -> tuple[int, bool, bool]:
    return region.channel, region.high, region.output > region.without


def _sentence(subject: str, output: float, clauses: list[Clause[Region]]) -> str:
    if not clauses:
        return f"{subject} is {output:.4g}, and no one region accounts for that."
    # Two digits of the smallest move are shown, however large the output is.
    smallest = min(abs(output - clause.subject.without) for clause in clauses)
    decimals = max(0, 1 - math.floor(math.log10(smallest)))
    told = [replace(c, phrase=f"{c.phrase} ({c.subject.without:.{decimals}f} without it)") for c in clauses]
    return f"{subject} is {output:.{decimals}f}, {join_clauses(told)}."


def _words(observation: Any, names: Any, words: Any) -> list[tuple[str, str]]:
    pairs = [(f"high {name}", f"low {name}") for name in channel_names(observation, names)]
    own = dict(words if isinstance(words, Mapping) else enumerate(words or ()))
    for channel, pair in zip(channel_numbers(list(own), observation, names), own.values(), strict=True):
        if channel not in range(len(pairs)) or isinstance(pair, str) or len(pair) != 2:
            raise InputError(f"words must give channels a pair, for high and low: not {channel!r}: {pair!r}.")
        pairs[channel] = pair
    return pairs


def _namer(observation: Any, place: Any) -> Callable[[Region], str]:
    """By the named area that holds most of a region, or a named point beside it, or else by position."""
    if callable(place):
        return place
    shape = tuple(np.shape(observation)[1:])
    places = {name: as_array(on_the_grid_of(spot, observation)) for name, spot in (place or {}).items()}
    for label, spot in places.items():
        if spot.shape != shape and not (spot.shape == (2,) and ((spot >= 0) & (spot < shape)).all()):
            raise InputError(f"{label!r} must be a cell (row, column) of the map, or booleans {shape}.")

    def name(region: Region) -> str:
        held = {k: region.weight[spot > 0].sum() for k, spot in places.items() if spot.shape == shape}
        if held and max(held.values()) > region.weight.sum() / 2:
            return f"in {max(held, key=held.__getitem__)}"
        cells = np.argwhere(region.cells)
        away = {k: np.hypot(*(cells - spot).T).min() for k, spot in places.items() if spot.shape == (2,)}
        if away and min(away.values()) <= NEAR * max(shape):
            return f"near {min(away, key=away.__getitem__)}"
        row, column = cells[np.hypot(*(cells - region.centre).T).argmin()]
        return f"round {_position(observation, row, column)}"

    return name


def _position(observation: Any, row: int, column: int) -> str:
    if not is_labelled(observation):
        return f"row {row}, column {column}"
    at = {
        axis: observation[axis].values[at]
        for axis, at in zip(observation.dims[1:], (row, column), strict=True)
    }
    return ", ".join(
        f"{axis} {np.round(x, 4) if isinstance(x, np.floating) else x!s}" for axis, x in at.items()
    )
