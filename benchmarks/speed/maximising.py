"""SpatialAM for many pairs of a place and an action."""

from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
import torch

from benchmarks.timing import agree, ratio, timed
from xgail_lib import explain, taxi
from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.explain.maximise import realness
from xgail_lib.explain.models import Model
from xgail_lib.taxi.world.grid import DIRECTIONS

WEIGHT = 98.0
SHARE = 0.99
RATES = (0.02, 0.04, 0.08, 0.16)
STEPS = (20, 30, 40, 50, 55, 60, 65, 70, 100, 140, 200)
ROUNDS = 4

Problems = tuple[torch.Tensor, np.ndarray, np.ndarray]  # means, actions and valid cells


def ours(policy: Model, problems: Problems, steps: int, rate: float) -> np.ndarray:
    """(problems, steps + 1): the best objective so far."""
    means, actions, valid = problems
    found = explain.spatial_am(
        policy,
        means,
        actions,
        channels=taxi.TRAFFIC_CHANNELS,
        valid=valid,
        weight=WEIGHT,
        steps=steps,
        rate=rate,
    )
    return np.maximum.accumulate(found.history, 1)


def plain_adam(policy: Model, problems: Problems, steps: int, rate: float, batch: int = 1) -> np.ndarray:
    """Eq. 7 as one would write it in torch. The size of the `batch` changes only the time that it takes."""
    histories = []
    for mean, action, valid in zip(*(torch.as_tensor(part).split(batch) for part in problems), strict=True):
        context, usual, chosen, free = mean[:, :1], mean[:, 1:], action[:, None], valid[:, None]
        traffic, history = usual.clone().requires_grad_(), []
        optimiser = torch.optim.Adam([traffic], rate, maximize=True, fused=True)
        for _ in range(steps + 1):
            output = policy(torch.cat([context, traffic], 1)).gather(1, chosen)[:, 0]
            value = output + WEIGHT * realness(traffic, usual)
            traffic.grad = torch.autograd.grad(value.sum(), traffic)[0].mul_(free)
            optimiser.step()
            traffic.data.clamp_(0, 1)
            history.append(value.detach())
        histories.append(torch.stack(history, 1))
    return np.maximum.accumulate(torch.cat(histories).numpy(), 1)


@recorded_as("speed_am")
def am(lab: Lab) -> Result:
    """The goal is 99% of the gain that the plain loop makes in 200 steps at its best rate.

    Each side then gets the rate, and the fewest steps, that take it there.
    """
    city = taxi.load_city()
    observe, policy = taxi.Observer(city), taxi.load_strategy(name="paper-observation", city=city).policy
    states = city.sample_states(lab.scaled(64), split="validation").repeat(DIRECTIONS)
    problems = observe.mean(states), np.arange(len(states)) % DIRECTIONS, observe.valid(states)

    curves = np.array([plain_adam(policy, problems, STEPS[-1], rate, batch=128).mean(0) for rate in RATES])
    goal = curves[0, 0] + SHARE * (curves.max() - curves[0, 0])
    first, which = np.argwhere(goal <= curves.T)[0]
    settings = {"peer": (int(first), RATES[which])}
    for steps, rate in product(STEPS, RATES):
        settings["ours"] = steps, rate
        if ours(policy, problems, steps, rate)[:, -1].mean() >= goal:
            break

    # The peer is too slow to repeat, so each round gives it a quarter of the problems.
    seconds, reached = defaultdict(list), defaultdict(list)
    for part in range(ROUNDS):
        some = (problems[0][part::ROUNDS], problems[1][part::ROUNDS], problems[2][part::ROUNDS])
        for side, solve, given, scale in (("ours", ours, problems, 1), ("peer", plain_adam, some, ROUNDS)):
            spent, history = timed(partial(solve, policy, given, *settings[side]))
            seconds[side].append(scale * spent)
            reached[side].append(history[:, -1].mean())
    figures = ratio("speed.am", np.array(seconds["peer"]), np.array(seconds["ours"]))
    for side, (steps, _) in settings.items():
        agree(np.mean(reached[side]) > goal - 0.01, "the objective")
        figures[f"speed.am.{side}.seconds"] = float(np.mean(seconds[side]))
        figures |= {f"speed.am.{side}.steps": steps, f"speed.am.{side}.objective": np.mean(reached[side])}
    batched, _ = timed(partial(plain_adam, policy, problems, *settings["peer"], batch=128))
    spent, history = timed(partial(ours, policy, problems, STEPS[-1], 0.02))
    figures |= {"speed.am.default.seconds": spent, "speed.am.default.objective": history[:, -1].mean()}
    figures["speed.am.batched_peer.seconds"] = batched
    return Result(figures, 0, {"problems": len(states), "steps_and_rate": settings})
