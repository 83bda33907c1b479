"""Importance in few calls: halve only the regions that matter.

Uncover an observation region by region, in some order, from the baseline to the whole. Each region's effect
is the step that the output takes when it appears, so the effects add up to f(observation) - f(baseline). One
more call, with half of a region uncovered, divides its effect between its halves. Each call goes to the
region with most left to explain. Causes that need each other, or stand in for each other, show different
effects in different orders, so large effects are measured again in the reverse order, and then in random
ones. With calls enough, the result is each entry's Owen value: its Shapley value when the regions are kept
together.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xgail_lib.explain.models import as_array, channel_means, finite
from xgail_lib.explain.question import Question

DEFAULT_CALLS = 1000
ORDERS = 32  # at most, in pairs: each with its reverse
# These were chosen on the validation cases of chapter 13's benchmark.
CURIOSITY = 0.02  # of the largest effect, presumed to hide in regions where opposite causes may cancel
REPEAT_COST = 5.0  # a region halved in k orders has its claim on a call divided by (1 + REPEAT_COST * k)²
GROWTH = 0.3  # each round adds this share to the calls made so far
BLUR = 0.3  # of a typical region's width, when its effect is spread over its cells
UNRESOLVED, UNREPEATED = 2.0, 0.5  # scale the errors presumed for regions halved in no order, or in few


@dataclass(eq=False, slots=True)
class Part:
    """A region in the tree of halves."""

    entries: np.ndarray  # flat indices into (C, H, W)
    share: float  # of all that there is to uncover
    depth: int = 0
    halves: "tuple[Part, Part] | None" = None
    leads: dict[int, bool] = field(default_factory=dict)  # for each pair of orders: does the first half lead?
    times_halved: int = 0


class Tree:
    """Halves regions by channel, then into the cells above and below the baseline, and then across space."""

    def __init__(self, excess: np.ndarray, together: bool = False, finest: float = 0.0) -> None:
        """`excess` (C, H, W) is the observation less the baseline.

        `together` halves across space only, and weighs all cells alike. No share under `finest` is halved.
        """
        distance = np.abs(excess)
        # In units of its channel's mean distance, so that kelvins and pascals weigh the same.
        self.weight = (distance / np.maximum(channel_means(distance, distance > 0), 1e-300)).ravel() + 0.01
        if together:
            self.weight[:] = 1
        channel, row, column = np.indices(excess.shape).reshape(3, -1)
        kind = np.zeros_like(channel) if together else 2 * channel + (excess.ravel() > 0)
        # Kinds lie so far apart that they are parted first. Rows win a tie with columns on any processor.
        self._places = np.stack([1e6 * kind, 1.0001 * row, column], 1)
        self._most_at_a_place, self._finest = len(excess) if together else 1, finest
        entries = np.flatnonzero(distance)
        self._total = self.weight[entries].sum()
        self.root = Part(entries, 1.0)

    def can_halve(self, part: Part) -> bool:
        if self._finest and part.share < self._finest:
            return False
        if len(part.entries) > self._most_at_a_place:
            return True
        return len(part.entries) > 1 and bool(np.ptp(self._places[part.entries], 0).any())

    def halves(self, part: Part) -> tuple[Part, Part]:
        """Cut through the centre of weight, across the direction in which the region is longest."""
        if part.halves is None:
            places, weight = self._places.take(part.entries, 0), self.weight.take(part.entries)
            offsets = places - weight @ places / weight.sum()
            far = offsets[:, (weight @ (offsets * offsets)).argmax()] > 1e-9
            share = float(weight @ far / self._total)
            part.halves = (
                Part(part.entries[~far], part.share - share, part.depth + 1),
                Part(part.entries[far], share, part.depth + 1),
            )
        return part.halves


class Step(NamedTuple):
    """A region appears in one order, after `start` entries, and takes the output `before` to `after`."""

    part: Part
    order: int
    start: int
    before: np.ndarray
    after: np.ndarray
    size: float  # the largest change among the outputs


class Split(NamedTuple):
    """What one call found: the effects (outputs,) of the two halves of a region."""

    part: Part
    first: np.ndarray
    second: np.ndarray


class Shares(NamedTuple):
    """Each final region's effect and its standard error (regions, outputs), and how entries share them."""

    effect: np.ndarray
    stderr: np.ndarray
    region: np.ndarray  # (C, H, W), or -1
    share: np.ndarray  # (C, H, W), adding to 1 in each region
    doubt: np.ndarray  # (C, H, W) the standard error of `share`


def adaptive_shares(
    question: Question, calls: int, seed: int, together: bool = False, finest: float = 0.0
) -> Shares:
    """Explain in at most `calls` calls of the model, counting those that the question has made."""
    excess = np.where(question.free, as_array(question.seen - question.fill), 0).astype(float)
    tree = Tree(excess, together, finest)
    none, whole = (as_array(finite(end)).astype(float) for end in (question.covered_output, question.output))
    splits = search(question, tree, none, whole, calls, np.random.default_rng(seed))
    parts, effect, stderr = settle(tree.root, whole - none, splits)
    region = np.full(excess.shape, -1)
    for number, part in enumerate(parts):
        region.flat[part.entries] = number
    return Shares(effect, stderr, region, *spread(np.abs(effect).max(1), region, tree.weight))


def search(
    question: Question, tree: Tree, none: np.ndarray, whole: np.ndarray, calls: int, rng: np.random.Generator
) -> list[Split]:
    """In rounds, halve the steps with the best claims, until the calls are spent or nothing is left."""
    largest = float(np.abs(whole - none).max())
    orders = range(ORDERS if tree.can_halve(tree.root) else 0)
    waiting = [Step(tree.root, order, 0, none, whole, largest) for order in orders]
    # How many entries appear before each entry's region, in each order.
    starts = np.zeros((ORDERS, question.free.size), np.int32)
    splits: list[Split] = []
    while waiting and question.calls < calls:
        count = min(max(3, round(GROWTH * len(splits))), calls - question.calls)
        chosen, waiting = _best_claims(waiting, count, largest)
        plans = []
        for step in chosen:
            first, second = tree.halves(step.part)
            leads = step.part.leads.setdefault(step.order // 2, rng.random() < 0.5) != step.order % 2
            early, late = (first, second) if leads else (second, first)
            cut = step.start + len(early.entries)
            starts[step.order, late.entries] = cut
            step.part.times_halved += 1
            plans.append((early, late, cut, leads))

        between = _outputs_at(question, starts, [step.order for step in chosen], [plan[2] for plan in plans])
        rises = between - np.array([step.before for step in chosen])
        rests = np.array([step.after for step in chosen]) - between
        sizes = np.abs([rises, rests]).max(2)
        largest = max(largest, float(sizes.max()))
        for step, (early, late, cut, leads), middle, rise, rest, (rise_size, rest_size) in zip(
            chosen, plans, between, rises, rests, sizes.T.tolist(), strict=True
        ):
            splits.append(Split(step.part, rise, rest) if leads else Split(step.part, rest, rise))
            halves = (
                Step(early, step.order, step.start, step.before, middle, rise_size),
                Step(late, step.order, cut, middle, step.after, rest_size),
            )
            waiting += [half for half in halves if tree.can_halve(half.part)]
    return splits


def _outputs_at(question: Question, starts: np.ndarray, orders: list[int], cuts: list[int]) -> np.ndarray:
    """The outputs when, in each of `orders`, the entries before its cut have appeared."""
    limits = np.array(cuts, starts.dtype)[:, None]
    return question.showing(len(cuts), lambda batch: starts[orders[batch]] < limits[batch])


def _best_claims(waiting: list[Step], count: int, largest: float) -> tuple[list[Step], list[Step]]:
    """The `count` steps that most deserve a call, and the rest."""
    waiting.sort(key=lambda step: -step.size)
    ahead: dict[Part, int] = {}  # for each region, its repeats so far and those with a better claim
    claims, hidden = [], CURIOSITY * (largest or 1.0)
    for step in waiting:
        repeats = ahead.get(step.part, step.part.times_halved)
        ahead[step.part] = repeats + 1
        unexplained = step.size + hidden * step.part.share
        claims.append(-unexplained / (1 + REPEAT_COST * repeats) ** 2)
    ranked = [waiting[number] for number in np.argsort(claims, kind="stable").tolist()]
    return ranked[:count], ranked[count:]


def settle(root: Part, total: np.ndarray, splits: list[Split]) -> tuple[list[Part], np.ndarray, np.ndarray]:
    """Pass the total effect down the tree. Returns the final regions, their effects and standard errors.

    Each half gets its mean effect in the orders that halved its parent. Those may be only some of the orders
    that measured the parent, so the halves share whatever that leaves over, in proportion.
    """
    if not splits:
        return [root], total[None], np.zeros((1, len(total)))
    parents = sorted(dict.fromkeys(split.part for split in splits), key=lambda part: part.depth)
    row_of = {part: row for row, part in enumerate(parents)}
    rows = np.array([row_of[split.part] for split in splits])
    measured = np.array([(split.first, split.second) for split in splits])  # (calls, 2, outputs)
    repeats = np.bincount(rows)[:, None, None]
    mean = _summed(measured, rows) / repeats  # (parents, 2, outputs)
    size = _summed(np.abs(measured), rows) / repeats
    both = size.sum(1, keepdims=True)
    portion = np.divide(size, both, out=np.full_like(size, 0.5), where=both > 0)

    # How much the orders disagree on the division, with some disagreement presumed until they are many.
    surprise = measured - mean[rows]
    surprise -= portion[rows] * surprise.sum(1, keepdims=True)
    own_variance = (_summed(surprise**2, rows) + (UNREPEATED * size * (1 - portion)) ** 2) / repeats**2

    parts = [root, *(half for part in parents for half in part.halves or ())]
    place_of = {part: place for place, part in enumerate(parts)}
    places, depths = np.array([(place_of[part], part.depth) for part in parents]).T
    effect, variance = np.zeros((2, len(parts), len(total)))
    effect[0] = total
    for depth in range(depths.max() + 1):
        level = np.flatnonzero(depths == depth)
        halves = 1 + 2 * level[:, None] + np.arange(2)
        left_over = effect[places[level]] - mean[level].sum(1)
        effect[halves] = mean[level] + portion[level] * left_over[:, None]
        variance[halves] = own_variance[level] + portion[level] ** 2 * variance[places[level]][:, None]
    final = [place for place, part in enumerate(parts) if not part.times_halved]
    return [parts[place] for place in final], effect[final], np.sqrt(variance[final])


def spread(size: np.ndarray, region: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's share of its region's effect, and the standard error of that share.

    An entry gets more if it is far from the baseline, or beside regions with a large effect. This is Tobler's
    pycnophylactic interpolation: blur the density, restore each region's total, and repeat.
    """
    inside = region >= 0
    numbers, weights = region[inside], weight[inside.ravel()]

    def shares_of(amounts: np.ndarray) -> np.ndarray:
        return amounts / np.bincount(numbers, amounts)[numbers]

    counts = np.bincount(numbers, minlength=len(size))
    even = share = shares_of(weights)
    if size.any():
        width = max(BLUR * np.sqrt(np.average(counts, weights=size)), 0.6)

        def blur(maps: np.ndarray) -> np.ndarray:
            return ndimage.gaussian_filter(maps, width, axes=(1, 2))[inside]

        density = np.zeros(region.shape)
        nearby = 1 if inside.all() else blur(inside.astype(float))
        for _ in range(3):
            density[inside] = share * size[numbers] / size.max() / weights
            blurred = blur(density) / nearby
            share = shares_of(weights * (blurred + 1e-30))
    # If its n entries act at random, a region's effect is about the root of n times that of one.
    found = np.zeros((2, *region.shape))
    found[:, inside] = share, UNRESOLVED * even * np.sqrt(counts[numbers] - 1)
    return found[0], found[1]


def _summed(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.zeros((rows.max() + 1, *values.shape[1:]))
    np.add.at(sums, rows, values)
    return sums
