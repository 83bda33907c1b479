"""Rollouts: taxis that drive as the policy says while it learns."""

import torch
from torch import Tensor, nn

from xgail_lib.taxi.learning.decisions import WITHOUT_HEADING
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.mdp import Motion, SeekingMDP, choose

VALUE_RATE = 0.02
DECISIONS_FOR_A_TAXI = 3  # each taxi needs a window of its own, which the expert's decisions may not


class Fleet(nn.Module):
    """Taxis that follow the policy without end, and a running estimate of what each cell is worth."""

    cell: Tensor
    clock: Tensor
    heading: Tensor
    standing: Tensor

    def __init__(self, mdp: SeekingMDP, size: int, generator: torch.Generator, headings: bool) -> None:
        super().__init__()
        self.mdp, self.generator = mdp, generator
        self.cell, self.clock = map(nn.Buffer, mdp.start(size, generator))
        self.heading, self.standing = (
            nn.Buffer(part, persistent=headings) for part in Motion.at_rest(self.cell)
        )
        self.values = nn.Buffer(torch.zeros_like(mdp.survival))
        # As in the expert's batches, some taxis are never told their heading.
        self._is_told = (torch.arange(size, device=self.cell.device) >= WITHOUT_HEADING * size) & headings

    def states(self) -> Tensor:
        states = self.mdp.state(self.cell, self.clock, Motion(self.heading, self.standing))
        return states.where(self._is_told, self.mdp.space.plain(states))

    def advance(self, policy: Tensor, gain: Tensor) -> None:
        """Move each cell's value toward the gain just seen there, and each taxi one step on."""
        mean_gain = self.values.scatter_reduce(0, self.cell, gain, "mean", include_self=False)
        self.values.lerp_(mean_gain, VALUE_RATE)
        action = choose(policy, self.generator)
        cell, clock, ended = self.mdp.step(self.cell, self.clock, action, self.generator)
        motion = Motion(self.heading, self.standing).after(action, self.mdp.step_seconds)
        fresh = (*self.mdp.start(len(cell), self.generator), *Motion.at_rest(cell))
        kept = (self.cell, self.clock, self.heading, self.standing)
        for buffer, going_on, new in zip(kept, (cell, clock, *motion), fresh, strict=True):
            buffer.copy_(new.where(ended, going_on))


def fleet_for(recipe: Recipe, city: City, headings: bool, generator: torch.Generator) -> Fleet | None:
    if recipe.states != "rollouts":
        return None
    size = max(1, recipe.batch // DECISIONS_FOR_A_TAXI) if recipe.moments else recipe.batch
    return Fleet(SeekingMDP(city, generator.device), size, generator, headings)
