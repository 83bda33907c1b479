"""Simulated weather maps, and models of them whose causes are known: formulas, and nets trained on those.

An observation is an ordinary draw of the weather. Nothing in it marks a cause: highs and lows lie everywhere,
and the regions that a model reads were placed without regard to them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgail_lib.course.records import Lab
from xgail_lib.explain.models import Model

NAMES, UNITS = ("temperature", "pressure", "humidity"), ("K", "hPa", "%")
LEVEL, SPREAD = torch.tensor([[285.0, 1013.0, 60.0], [6.0, 9.0, 12.0]])[..., None, None]
SHAPES = ((15, 15), (24, 32), (48, 48))
VALIDATION_SEEDS, TEST_SEEDS = (0, 1), (100, 101, 102)
STEPS = 600
CORRELATION = 0.7  # of humidity with temperature, and of each decoy with its cause
GRAIN = 0.3  # noise in each cell, without which a net could not learn where a region ends
LEAST_CAUSE = 0.7  # standard deviations by which a region must stand out, to count as a cause in one case

# Each rule rises with three causes. A cause is the mean of one region, in standard deviations, high or low.
RULES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "sum": lambda a, b, c: (0.7 * a + 0.4 * b + 0.5 * c).sigmoid(),
    "both": lambda a, b, c: 0.7 * (3 * a - 2).sigmoid() * (3 * b - 2).sigmoid() + 0.3 * c.sigmoid(),
    "either": lambda a, b, c: 0.7 * (3 * torch.maximum(a, b) - 2).sigmoid() + 0.3 * c.sigmoid(),
}


class World:
    """One climate, and a rule that reads three regions of it. Each has a decoy elsewhere in its channel."""

    def __init__(self, rule: str, shape: tuple[int, int], rng: np.random.Generator) -> None:
        self.rule, self.shape, self.rng = RULES[rule], shape, rng
        reach = rng.uniform(0.04, 0.12) * max(shape)  # from rough weather to smooth
        self._down, self._across = (_smoother(side, reach) for side in shape)
        self.channels = rng.integers(len(NAMES), size=3)
        regions = torch.zeros(6, len(NAMES), *shape)
        for region, channel in zip(regions, np.tile(self.channels, 2), strict=True):
            while not region.any():
                cells = _ellipse(shape, rng)
                region[channel] = cells * (not (cells * regions[:, channel]).any())
        self.causes, self._decoys = regions.split(3)
        self._means = (self.causes / self.causes.sum((1, 2, 3), keepdim=True)).flatten(1).T
        spread = (self._anomalies(500).flatten(1) @ self._means).std(0)
        self._signs = torch.tensor(rng.choice([-1, 1], 3)) / spread

    def _anomalies(self, count: int) -> Tensor:
        size = (count, len(NAMES), self._down.shape[1], self._across.shape[1])
        noise = torch.tensor(self.rng.standard_normal(size, np.float32))
        own = (1 - CORRELATION**2) ** 0.5
        noise[:, 2] = CORRELATION * noise[:, 0] + own * noise[:, 2]
        maps = (self._down @ noise @ self._across.T).flatten(1)
        maps = (1 - GRAIN**2) ** 0.5 * maps + GRAIN * torch.tensor(
            self.rng.standard_normal(maps.shape, np.float32)
        )
        decoys = self._decoys.flatten(1)
        maps = maps * (1 - (1 - own) * decoys.sum(0)) + CORRELATION * (maps @ self._means) @ decoys
        return maps.view(count, len(NAMES), *self.shape)

    def draw(self, count: int) -> Tensor:
        """Observations (count, 3, H, W), in kelvins, hectopascals and per cent."""
        return LEVEL + SPREAD * self._anomalies(count)

    def strengths(self, maps: Tensor) -> Tensor:
        return Standardise()(maps).flatten(1) @ self._means * self._signs

    def formula(self, maps: Tensor) -> Tensor:
        return self.rule(*self.strengths(maps).T)[:, None]


class Standardise(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return (maps - LEVEL) / SPREAD


def trained_net(world: World, steps: int) -> tuple[nn.Module, float]:
    """A small convolutional net that has learned the formula from examples, and its R² on new ones."""
    torch.manual_seed(world.rng.integers(2**31))
    filters, cells = nn.Conv2d(len(NAMES), len(NAMES), 3, padding=1), nn.Linear(world.causes[0].numel(), 8)
    nn.init.dirac_(filters.weight).data /= 2
    head = nn.Sequential(nn.Tanh(), nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1), nn.Sigmoid())
    net = nn.Sequential(Standardise(), filters, nn.Softsign(), nn.Flatten(), cells, head)
    groups: list[dict[str, Any]] = [{"params": part.parameters()} for part in (filters, head)]
    groups.append({"params": cells.parameters(), "lr": 0.1 / max(world.shape)})
    optimiser = torch.optim.Adam(groups, 0.01, fused=True)
    slowing = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 1.5 * (1 - step / steps)))
    examples = world.draw(6 * steps)
    answers = world.formula(examples)
    for batch in torch.randint(len(examples), (steps, 32)):
        # Without this penalty the net leans on cells outside the causes, and we would not know its reasons.
        penalty = cells.weight.norm(dim=0).sum() + 10 * filters.weight.abs().sum()
        optimiser.zero_grad()
        (nn.functional.binary_cross_entropy(net(examples[batch]), answers[batch]) + 5e-4 * penalty).backward()
        optimiser.step()
        slowing.step()
    net.eval().requires_grad_(False)
    new = world.draw(300)
    return net, float(1 - (net(new) - world.formula(new)).square().mean() / world.formula(new).var())


@dataclass(frozen=True)
class Case:
    """A model, one observation, and what a true map of it shows."""

    model: Model
    observation: Tensor  # (3, H, W)
    causes: np.ndarray  # (3, 3, H, W) each cause's cells
    signs: np.ndarray  # (3,) +1 if the cause raises the output here, and -1 if it lowers it
    groups: tuple[str, str, str]  # "formula" or "net", the rule, and the size
    fit: float = 1.0  # the model's R² against the formula

    @property
    def baseline(self) -> Tensor:
        """Each channel's mean, which every method is given to cover cells with."""
        return self.observation.mean((1, 2), keepdim=True).expand_as(self.observation).clone()

    def score(self, importance: np.ndarray) -> float:
        """Average precision, by sign, of each cause against the idle cells of its own channel; 1 is perfect.

        A cause's cells that lie on the other side of the mean from the rest work against it, and are left
        out.
        """
        excess, idle = (self.observation - self.baseline).numpy(), ~self.causes.any(0)
        precisions = []
        for cells, sign in zip(self.causes, self.signs, strict=True):
            agreeing = cells & (excess * excess[cells].mean() > 0)
            rivals = idle & cells.any((1, 2), keepdims=True)
            precisions.append(average_precision(sign * importance[agreeing], sign * importance[rivals]))
        return float(np.mean(precisions))


def average_precision(true: np.ndarray, false: np.ndarray) -> float:
    """Among the entries that score at least as much as a true one, the share that are true, on average."""
    hits, misses = (len(scores) - np.searchsorted(np.sort(scores), true) for scores in (true, false))
    return float(np.mean(hits / (hits + misses)))


@cache
def cases_for(lab: Lab, seeds: tuple[int, ...]) -> list[Case]:
    """For each seed, size and rule, a new world: its formula and its net, each with its own observation."""
    worlds = [(seed, *each) for seed in seeds for each in enumerate(product(SHAPES, RULES))]
    found = []
    for seed, number, (shape, rule) in worlds[: lab.scaled(len(worlds), least=2)]:
        world = World(rule, shape, np.random.default_rng([seed, number]))
        net, fit = trained_net(world, lab.scaled(STEPS, least=5))
        for kind, model, fitness in (("formula", world.formula, 1.0), ("net", net, fit)):
            seen, signs = _eventful(world)
            groups = (kind, rule, f"side_{shape[1]}")
            found.append(Case(model, seen, world.causes.bool().numpy(), signs, groups, fitness))
    return found


def _eventful(world: World) -> tuple[Tensor, np.ndarray]:
    """The next observation in which the first two causes raise the output, and the third acts either way."""
    while True:
        maps = world.draw(50)
        strengths = world.strengths(maps) - world.strengths(maps.mean((2, 3), keepdim=True).expand_as(maps))
        for seen, (a, b, c) in zip(maps, strengths.tolist(), strict=True):
            if min(a, b, abs(c)) > LEAST_CAUSE:
                return seen, np.sign([a, b, c])


def _smoother(side: int, reach: float) -> Tensor:
    """(side, knots): turns white noise at the knots into smooth noise of variance 1."""
    knots = torch.arange(-reach, side + reach, reach)
    weights = (-(((torch.arange(side)[:, None] - knots) / reach) ** 2) / 2).exp()
    weights[weights < 1e-6] = 0  # processors are slow with the tiniest numbers
    return weights / weights.norm(dim=1, keepdim=True)


def _ellipse(shape: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """Round or long, at any angle, covering 1.5% to 5% of the map."""
    area, stretch, angle = rng.uniform(0.015, 0.05) * np.prod(shape), rng.uniform(1, 4), rng.uniform(0, np.pi)
    down, across = np.indices(shape) - (rng.uniform(0.1, 0.9, 2) * shape)[:, None, None]
    turned = (across + 1j * down) * np.exp(1j * angle)
    return torch.tensor(turned.real**2 / stretch + turned.imag**2 * stretch <= area / np.pi).float()
