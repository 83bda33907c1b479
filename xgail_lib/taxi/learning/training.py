"""Stage 2: learning a strategy from a city's decisions."""

import copy
import time
from dataclasses import asdict
from math import cos, pi
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.checkpoints import restore_checkpoint, save_checkpoint
from xgail_lib.support.devices import Repeated, hardware
from xgail_lib.support.progress import progress_bar
from xgail_lib.taxi.learning.evaluation import nll, predict
from xgail_lib.taxi.learning.gail import discriminator_logit, discriminator_loss, policy_gain
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import KIND, Strategy, load_strategy, strategy_path
from xgail_lib.taxi.world.city import ActionCounts, City
from xgail_lib.taxi.world.mdp import SeekingMDP, choose, draw

EVALUATIONS = 20
VALIDATION_STATES = (2000, 20_000)  # fewest and most
WARM_UP = 160  # steps; with far fewer, a policy can lock on to the commonest action for good
VALUE_RATE = 0.02


class Fleet(torch.nn.Module):
    """Taxis that follow the policy without end, and a running estimate of what each cell is worth."""

    cell: Tensor
    clock: Tensor

    def __init__(self, mdp: SeekingMDP, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.mdp, self.generator = mdp, generator
        self.cell, self.clock = map(torch.nn.Buffer, mdp.start(size, generator))
        self.values = torch.nn.Buffer(torch.zeros_like(mdp.survival))

    def advance(self, policy: Tensor, gain: Tensor) -> None:
        """Move each cell's value toward the gain just seen there, and each taxi one step on."""
        mean_gain = self.values.scatter_reduce(0, self.cell, gain, "mean", include_self=False)
        self.values.lerp_(mean_gain, VALUE_RATE)
        cell, clock, ended = self.mdp.step(
            self.cell, self.clock, choose(policy, self.generator), self.generator
        )
        new_cell, new_clock = self.mdp.start(len(cell), self.generator)
        self.cell.copy_(new_cell.where(ended, cell))
        self.clock.copy_(new_clock.where(ended, clock))


def loss_of_batch(
    strategy: Strategy, seen: Tensor, expert: Tensor, observe: Observer, fleet: Fleet | None
) -> Tensor:
    """One loss for both nets, from the expert's observations and action frequencies there."""
    recipe = strategy.recipe
    log_policy = strategy.policy.logits(seen).log_softmax(1)
    if strategy.reward is None:
        return -(expert * log_policy).sum(1).mean()

    expert_logit = own_logit = discriminator_logit(
        strategy.reward.logits(seen), log_policy, recipe.knows_policy
    )
    ahead: Tensor | float = 0.0
    if fleet is not None:
        seen = observe(fleet.mdp.state(fleet.cell, fleet.clock))
        log_policy = strategy.policy.logits(seen).log_softmax(1)
        own_logit = discriminator_logit(strategy.reward.logits(seen), log_policy, recipe.knows_policy)
        ahead = recipe.discount * fleet.mdp.value_ahead(fleet.cell, fleet.values)
    gain = policy_gain(own_logit, log_policy, ahead, recipe.entropy)
    if fleet is not None:
        fleet.advance(log_policy.detach().exp(), gain.detach())
    return discriminator_loss(expert_logit, expert, own_logit, log_policy.exp()) - gain.mean()


def train(
    city: City,
    recipe: Recipe | None = None,
    *,
    device: str = "auto",
    checkpoint: Path | None = None,
    progress: bool = True,
) -> Strategy:
    """Learn from the training days, and return the nets as they were at their best on validation days.

    With a `checkpoint` file, a run that was killed resumes and ends as if it had not been.
    """
    recipe = recipe or Recipe()
    if not all(len(split.states) for split in (city.train, city.validation, city.test)):
        raise InputError("There is too little seeking to hold any out for testing. Prepare longer traces.")
    observe = Observer(city, device)
    states, counts = (torch.as_tensor(array, device=observe.device) for array in city.train)
    decisions, frequencies = counts.sum(1).cumsum(0), counts / counts.sum(1, keepdim=True)
    validation = _thinned(city.validation, recipe.steps * recipe.batch // EVALUATIONS)

    strategy = Strategy.untrained(recipe)
    nets = strategy.nets.to(observe.device)
    best = copy.deepcopy(strategy)
    rate = torch.tensor(recipe.rate, device=observe.device)
    optimiser = torch.optim.Adam(nets.parameters(), rate, (0.9, 0.99), fused=True, capturable=rate.is_cuda)
    generator = torch.Generator(observe.device).manual_seed(recipe.seed)
    rolls_out = recipe.states == "rollouts"
    fleet = Fleet(SeekingMDP(city, observe.device), recipe.batch, generator) if rolls_out else None

    parts: dict[str, Any] = {"nets": nets, "best": best.nets, "optimiser": optimiser}
    parts |= {"fleet": fleet} if fleet else {}
    best.city = city.fingerprint()
    run = storage.fingerprint({}, {"city": best.city, "device": observe.device.type, **asdict(recipe)})
    log: dict[str, Any] = {"steps": [], "validation_nll": [], "seconds": 0.0, "hardware": hardware(device)}
    if checkpoint and (restored := restore_checkpoint(checkpoint, run, parts)):
        log, arrays = restored
        generator.set_state(torch.from_numpy(arrays["generator"]))

    def learn_from_a_batch() -> None:
        batch = draw(decisions, recipe.batch, generator)
        optimiser.zero_grad()
        loss_of_batch(strategy, observe(states[batch]), frequencies[batch], observe, fleet).backward()
        optimiser.step()

    update = Repeated(learn_from_a_batch, generator)
    done, started = max(log["steps"], default=0), time.perf_counter() - log["seconds"]
    bar = progress_bar(range(done, recipe.steps), "Training", progress, total=recipe.steps, initial=done)
    for step in bar:
        if recipe.anneal:
            optimiser.param_groups[0]["lr"].fill_(recipe.rate * _annealed(step, recipe.steps))
        update()

        if (recipe.steps - step - 1) % max(recipe.steps // EVALUATIONS, 10) == 0:
            score = nll(predict(strategy.policy, observe, validation.states), validation.counts)
            if score < min(log["validation_nll"], default=np.inf):
                best.nets.load_state_dict(nets.state_dict())
            log["steps"].append(step + 1)
            log["validation_nll"].append(score)
            log["seconds"] = time.perf_counter() - started
            bar.set_postfix_str(f"validation NLL {score:.3f}")
            if checkpoint:
                save_checkpoint(checkpoint, run, parts, log, generator=generator.get_state())

    best.log = log
    best.nets.requires_grad_(False).eval()
    return best


def train_into(
    folder: Path | str,
    city: City,
    recipe: Recipe,
    name: str = "default",
    *,
    device: str = "auto",
    progress: bool = True,
) -> Strategy:
    """`train`, with the checkpoint and then the strategy kept in `folder`, unless it is there already."""
    if found := trained_before(folder, city, recipe, name, device):
        return found
    storage.check_replaceable(strategy_path(folder, name), KIND)
    checkpoint = Path(folder) / (
        "checkpoint.safetensors" if name == "default" else f"checkpoint-{name}.safetensors"
    )
    strategy = train(city, recipe, device=device, checkpoint=checkpoint, progress=progress)
    strategy.save(folder, name)
    checkpoint.unlink()
    return strategy


def trained_before(folder: Path | str, city: City, recipe: Recipe, name: str, device: str) -> Strategy | None:
    """The strategy in `folder`, if it was learned from this very city and recipe."""
    try:
        found = load_strategy(folder, name, city=city, device=device)
    except InputError:
        return None
    return found if found.recipe == recipe else None


def _annealed(step: int, steps: int) -> float:
    return min(1, 0.01 + step / WARM_UP) * (1 + cos(pi * step / steps)) / 2


def _thinned(split: ActionCounts, trained_between: int) -> ActionCounts:
    """A fixed sample of states, so that watching the fit costs little beside making it."""
    count = np.clip(trained_between, *VALIDATION_STATES)
    return split.where(np.random.default_rng(0).permutation(len(split.states))[:count])
