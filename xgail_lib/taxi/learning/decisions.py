"""A city's decisions as a learner takes them: with headings where it has them, and a batch at a time."""

import numpy as np
import torch
from torch import Tensor

from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, SPLITS, ActionCounts, City
from xgail_lib.taxi.world.mdp import draw

WITHOUT_HEADING = 0.2  # the share of a batch whose heading is hidden, so that a net can do without one


def has_headings(city: City) -> bool:
    """False for a city of format 1, and for one whose splits were replaced by other decisions."""
    headed = city.with_heading
    return headed is not None and all(
        np.array_equal(headed[split].counts.sum(0), getattr(city, split).counts.sum(0)) for split in SPLITS
    )


def decisions_of(city: City, split: str, headings: bool = True) -> ActionCounts:
    """The decisions of "train", "validation" or "test": with `headings`, if the city has them."""
    if headings and city.with_heading is not None and has_headings(city):
        return city.with_heading[split]
    return getattr(city, split)


def thinned(decisions: ActionCounts, count: int) -> ActionCounts:
    """A fixed sample of the states, for scores that are taken many times."""
    return decisions.where(np.random.default_rng(0).permutation(len(decisions.states))[:count])


class AnyMoments:
    """Batches of training states, drawn as often as decisions were taken in them."""

    def __init__(self, city: City, headings: bool, device: torch.device) -> None:
        self._keep(*_weighted(city, city.train, headings), device)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """States, and the share of the expert's decisions there that each action got (..., 10)."""
        rows = draw(self._running_total, count, generator)
        return self._states[rows], self._shares[rows]

    def _keep(self, decisions: ActionCounts, weights: np.ndarray, device: torch.device) -> None:
        self._states, counts = (torch.as_tensor(array, device=device) for array in decisions)
        self._shares = counts / counts.sum(1, keepdim=True)
        self._running_total = torch.as_tensor(weights, device=device).cumsum(0)


class FewMoments(AnyMoments):
    """The same, but a batch is (moments, states): all the states of a row share one set of maps.

    Each row draws a half hour, decisions from it, and one of its six slots to stand for it.
    """

    def __init__(self, city: City, headings: bool, device: torch.device, moments: int) -> None:
        self._space, self._moments = city.space, moments
        decisions, weights = _weighted(city, _by_half_hour(city), headings)
        half_hour = city.space.half_hour(decisions.states)
        order = np.argsort(half_hour, kind="stable")
        self._keep(decisions.where(order), weights[order], device)
        self._sizes = torch.as_tensor(np.bincount(half_hour, weights).astype(np.int64), device=device)
        self._ends = self._sizes.cumsum(0)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        space, device, each = self._space, self._ends.device, max(1, count // self._moments)
        half_hour = draw(self._ends, self._moments, generator)[:, None]
        shift, slot = torch.rand(2, self._moments, 1, generator=generator, device=device)
        # Evenly spaced draws cover a half hour's decisions better than independent ones.
        share = (torch.arange(each, device=device) + shift) / each
        drawn = self._ends[half_hour] - 1 - (share * (self._sizes[half_hour] - 1)).round().long()
        rows = torch.searchsorted(self._running_total, drawn, right=True)
        states = self._states[rows]
        moment = half_hour * SLOTS_PER_PERIOD + (slot * SLOTS_PER_PERIOD).long()
        plain = space.pack(moment, space.cell(states))
        return space.with_arrival(plain, space.arrival(states)), self._shares[rows]


def batches_for(recipe: Recipe, city: City, headings: bool, device: torch.device) -> AnyMoments:
    if recipe.moments and recipe.nets != "paper":  # A.2 pads each window, so no two share a convolution
        return FewMoments(city, headings, device, recipe.moments)
    return AnyMoments(city, headings, device)


def _weighted(city: City, plain: ActionCounts, headings: bool) -> tuple[ActionCounts, np.ndarray]:
    """Training states, and whole numbers in proportion to how often each is to be drawn."""
    if not headings:
        return plain, plain.counts.sum(1)
    headed, odds = decisions_of(city, "train"), round((1 - WITHOUT_HEADING) / WITHOUT_HEADING)
    both = ActionCounts(*(np.concatenate(pair) for pair in zip(plain, headed, strict=True)))
    return both, np.concatenate([plain.counts.sum(1), odds * headed.counts.sum(1)])


def _by_half_hour(city: City) -> ActionCounts:
    space, (states, counts) = city.space, city.train
    merged, row = np.unique(
        space.at_half_hour(space.half_hour(states), space.cell(states)), return_inverse=True
    )
    return ActionCounts(merged, np.stack([np.bincount(row, taken) for taken in counts.T], 1).astype(np.int64))
