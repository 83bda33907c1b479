"""Stage 2: learning a strategy from a city's decisions."""

import copy
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil, cos, pi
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
from xgail_lib.taxi.learning import format_1
from xgail_lib.taxi.learning.decisions import batches_for, decisions_of, thinned
from xgail_lib.taxi.learning.evaluation import nll, predict
from xgail_lib.taxi.learning.fleet import Fleet, fleet_for
from xgail_lib.taxi.learning.gail import discriminator_logit, discriminator_loss, policy_gain
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe, recipe_for
from xgail_lib.taxi.learning.strategy import KIND, Strategy, load_strategy, strategy_path
from xgail_lib.taxi.world.city import City

EVALUATIONS = 20
VALIDATION_STATES = (2000, 20_000)  # fewest and most
WARM_UP = 160  # steps; with far fewer, a policy can lock on to the commonest action for good
# A reward net with habit settles after this share of the steps, which leaves the policy time to catch up.
REWARD_SETTLES = 0.8
WEIGHT_SPREAD = 0.7  # the standard deviation of the prior on its weights, which tells in a small city


def loss_of_batch(
    strategy: Strategy, observe: Observer, states: Tensor, expert: Tensor, fleet: Fleet | None
) -> Tensor:
    """One loss for both nets, from the expert's states and action frequencies there."""
    recipe, policy, reward = strategy.recipe, strategy.policy, strategy.reward
    expert = expert.flatten(0, -2)
    log_policy = _log_softmax(policy.logits_at(observe, states))
    if reward is None:
        return -(expert * log_policy).sum(1).mean()

    f = reward.logits_at(observe, states)
    expert_logit = own_logit = discriminator_logit(f, log_policy, recipe.knows_policy)
    ahead: Tensor | float = 0.0
    if fleet is not None:
        seen = observe(fleet.states())
        log_policy = _log_softmax(policy.logits(seen))
        own_logit = discriminator_logit(reward.logits(seen), log_policy, recipe.knows_policy)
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

    Without a `recipe`, it takes the default one, sized for the city.
    With a `checkpoint` file, a run that was killed resumes and ends as if it had not been.
    """
    if not all(len(split.states) for split in (city.train, city.validation, city.test)):
        raise InputError("There is too little seeking to hold any out for testing. Prepare longer traces.")
    observe, fingerprint = Observer(city, device), city.fingerprint()
    name_of = partial(_run_name, fingerprint, observe.device)
    recipe = _as_begun(recipe or recipe_for(city, Recipe()), city, checkpoint, name_of)

    strategy = Strategy.untrained(recipe, observe)
    nets, headings = strategy.nets.to(observe.device), strategy.policy.sees_heading
    best = replace(copy.deepcopy(strategy), city=fingerprint)
    optimiser = _optimiser(strategy, int(city.train.counts.sum()), observe.device)
    generator = torch.Generator(observe.device).manual_seed(recipe.seed)
    batches = batches_for(recipe, city, headings, observe.device)
    fleet = fleet_for(recipe, city, headings, generator)
    # Watching the fit must cost little beside making it. A step with shared convolutions is cheap.
    watched = recipe.steps * recipe.batch // EVALUATIONS // (30 if recipe.moments else 1)
    validation = thinned(decisions_of(city, "validation", headings), np.clip(watched, *VALIDATION_STATES))

    parts: dict[str, Any] = {"nets": nets, "best": best.nets, "optimiser": optimiser}
    parts |= {"fleet": fleet} if fleet else {}
    log: dict[str, Any] = {"steps": [], "validation_nll": [], "seconds": 0.0, "hardware": hardware(device)}
    if checkpoint and (restored := restore_checkpoint(checkpoint, name_of(recipe), parts)):
        log, arrays = restored
        generator.set_state(torch.from_numpy(arrays["generator"]))

    def learn_from_a_batch() -> None:
        states, expert = batches.draw(recipe.batch, generator)
        optimiser.zero_grad()
        loss_of_batch(strategy, observe, states, expert, fleet).backward()
        optimiser.step()

    update = Repeated(learn_from_a_batch, generator)
    done, started = max(log["steps"], default=0), time.perf_counter() - log["seconds"]
    processor_started = time.process_time() - log.get("processor_seconds", log["seconds"])
    bar = progress_bar(range(done, recipe.steps), "Training", progress, total=recipe.steps, initial=done)
    for step in bar:
        if recipe.anneal:
            _anneal(optimiser, strategy, step)
        update()

        if (recipe.steps - step - 1) % max(recipe.steps // EVALUATIONS, 10) == 0:
            score = nll(predict(strategy.policy, observe, validation.states), validation.counts)
            if score < min(log["validation_nll"], default=np.inf):
                best.nets.load_state_dict(nets.state_dict())
            log["steps"].append(step + 1)
            log["validation_nll"].append(score)
            log["seconds"] = time.perf_counter() - started
            log["processor_seconds"] = time.process_time() - processor_started
            bar.set_postfix_str(f"validation NLL {score:.3f}")
            if checkpoint:
                save_checkpoint(checkpoint, name_of(recipe), parts, log, generator=generator.get_state())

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


def _run_name(city: str, device: torch.device, recipe: Recipe) -> str:
    return storage.fingerprint({}, {"city": city, "device": device.type, **format_1.stored_fields(recipe)})


def _as_begun(
    recipe: Recipe, city: City, checkpoint: Path | None, name_of: Callable[[Recipe], str]
) -> Recipe:
    """`recipe`, or what it meant to the earlier release whose checkpoint is there to be finished."""
    if checkpoint is None or not checkpoint.exists():
        return recipe
    begun = storage.load(checkpoint, "training checkpoint")[1]["run"]
    return next((old for old in format_1.readings(recipe, city) if name_of(old) == begun), recipe)


def _optimiser(strategy: Strategy, decisions: int, device: torch.device) -> torch.optim.Adam:
    """Adam, with a group for each net. The prior acts on the last, which is the one that reads the data."""
    recipe = strategy.recipe
    groups: list[dict[str, Any]] = [
        {"params": net.parameters(), "lr": torch.tensor(recipe.rate, device=device)}
        for net in strategy.nets.values()
    ]
    if recipe.has_habit:
        groups[-1]["weight_decay"] = 1 / (WEIGHT_SPREAD**2 * decisions)
    return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True, capturable=device.type == "cuda")


def _anneal(optimiser: torch.optim.Adam, strategy: Strategy, step: int) -> None:
    recipe, (policy_group, *reward_group) = strategy.recipe, optimiser.param_groups
    policy_group["lr"].fill_(recipe.rate * _annealed(step, recipe.steps))
    if strategy.reward is not None:
        last = ceil(REWARD_SETTLES * recipe.steps) if recipe.has_habit else recipe.steps
        reward_group[0]["lr"].fill_(recipe.rate * _annealed(min(step, last), last))
        if step >= last:  # its rate is now 0, so its gradient is not worth taking
            strategy.reward.requires_grad_(False)


def _annealed(step: int, steps: int) -> float:
    return min(1, 0.01 + step / WARM_UP) * (1 + cos(pi * step / steps)) / 2


def _log_softmax(logits: Tensor) -> Tensor:
    """Over the actions of (N, 10). A CPU is several times faster at it when they are not the last axis."""
    return logits.T.contiguous().log_softmax(0).T.contiguous()
