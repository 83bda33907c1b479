"""The public functions, each on small and large inputs that no other benchmark uses.

A case takes a size, does its set-up, and returns the call to be timed.
"""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from xgail_lib import explain, taxi
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.taxi.learning.evaluation import predict, roll_out
from xgail_lib.taxi.learning.fit import measure_fit

Call = Callable[[], Any]
Case = Callable[[int], Call]

SCRATCH = tempfile.TemporaryDirectory()
ONE = {"one": 1}
COUNTS = {"one": 1, "many": 10_000}
SIDES = {"side_15": 15, "side_64": 64}
FLEETS = {"taxis_5": 5, "taxis_5000": 5000}


def maps(count: int, side: int) -> np.ndarray:
    noise = torch.rand(count * 3, 1, side + 2, side + 2, generator=torch.Generator().manual_seed(0))
    return nn.functional.avg_pool2d(noise, 3, 1).reshape(count, 3, side, side).numpy()


def net(side: int) -> nn.Module:
    layers = nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(8 * ((side - 1) // 2) ** 2, 4)
    return nn.Sequential(*layers, nn.Softmax(1))


def fleet_file(taxis: int) -> Path:
    """Ten hours of a fix a minute, over an area the size of Shenzhen."""
    from xgail_lib.course.studies.taxi.scale import write_fleet

    return write_fleet(Path(SCRATCH.name) / f"{taxis}.csv", taxis, 600 * taxis, every=60)


@cache
def square_city(side: int) -> taxi.City:
    size = 0.5 / side
    return taxi.prepare_city(fleet_file(200), taxi.Settings((113.8, 22.37, 114.3, 22.87), size))


@cache
def san_francisco() -> tuple[nn.Module, taxi.Observer]:
    return taxi.load_strategy().policy, taxi.Observer(taxi.load_city())


def on_maps(function: Callable[..., Any], *arguments: Any) -> dict[str, tuple[Case, int]]:
    counted = sized(COUNTS, lambda count: partial(function, maps(count, 15)[:, 0], *arguments))
    return counted | sized({"side_64": 64}, lambda side: partial(function, maps(1, side)[:, 0], *arguments))


def on_a_net(function: Callable[..., Any]) -> dict[str, tuple[Case, int]]:
    return sized(SIDES, lambda side: partial(function, net(side), maps(1, side)[0]))


def on_states(function: Callable[..., Any], sizes: dict[str, int] = COUNTS) -> dict[str, tuple[Case, int]]:
    def case(count: int) -> Call:
        policy, observe = san_francisco()
        return partial(function, policy, observe, observe.city.sample_states(count))

    return sized(sizes, case)


def on_a_grid(function: Callable[[taxi.City], Any]) -> dict[str, tuple[Case, int]]:
    return sized(SIDES, lambda side: partial(function, square_city(side)))


def on_frames(function: Callable[..., Any], sizes: dict[str, int] = ONE) -> dict[str, tuple[Case, int]]:
    def case(count: int) -> Call:
        from xgail_lib import pacman
        from xgail_lib.course.studies.pacman import frames

        played = shipped_episodes("validation")[0].until(600).rams()
        rams = np.resize(played[frames.spread(played, 50, junctions=True)[::-1]], (count, 128))
        return partial(function, pacman, pacman.load_agent(), rams)

    return sized(sizes, case)


def sized(sizes: dict[str, int], case: Case) -> dict[str, tuple[Case, int]]:
    return {label: (case, size) for label, size in sizes.items()}


def drive(steps: int) -> Call:
    environment = taxi.SeekingEnv()
    environment.reset(seed=0)
    return lambda: [environment.step(8) for _ in range(steps)]


def assess(city: taxi.City) -> Any:
    return measure_fit(taxi.Strategy.untrained(taxi.Recipe(), city).policy, taxi.Observer(city))


def saliency(pacman: Any, agent: Any, rams: np.ndarray) -> Any:
    return pacman.object_saliency(agent.probe(rams[0]), pacman.read_scene(rams[0]).objects)


CASES = {
    "gi_star": on_maps(explain.gi_star),
    "morans_i": on_maps(explain.morans_i),
    "segment": on_maps(explain.segment, 0.8),
    "spatial_rise": on_a_net(explain.spatial_rise),
    "spatial_am": on_a_net(partial(explain.spatial_am, target=0)),
    "am_then_rise": on_a_net(partial(explain.am_then_rise, target=0)),
    "deletion_insertion": on_a_net(lambda model, x: explain.deletion_insertion(model, x, x, 0)),
    "describe": on_a_net(explain.describe),
    "randomised": on_a_net(lambda model, x: explain.randomised(model)),
    "model_free_rankings": on_a_net(lambda model, x: explain.model_free_rankings(x)),
    "agreement": on_a_net(lambda model, x: explain.agreement(x, x[::-1])),
    "auroc": on_a_net(lambda model, x: explain.auroc(x, x[::-1] > 0.5)),
    "prepare_city": sized(FLEETS, lambda taxis: partial(taxi.prepare_city, fleet_file(taxis))),
    "simulate": sized(
        FLEETS,
        lambda taxis: lambda: taxi.SimulatedCity(0, taxis, 1).write(tempfile.mkdtemp(dir=SCRATCH.name)),
    ),
    "load": sized(ONE, lambda _: lambda: taxi.load_strategy(city=taxi.load_city())),
    "observer": on_a_grid(taxi.Observer),
    "train": on_a_grid(partial(taxi.train, recipe=taxi.Recipe(steps=20), device="cpu", progress=False)),
    "measure_fit": on_a_grid(assess),
    "observe": on_states(lambda policy, observe, states: observe(states)),
    "mean": on_states(lambda policy, observe, states: observe.mean(states)),
    "predict": on_states(predict),
    "pulls": on_states(taxi.pulls),
    "roll_out": on_states(
        lambda policy, o, states: roll_out(partial(predict, policy, o), o.city, len(states))
    ),
    "ideal_traffic": on_states(partial(taxi.ideal_traffic, actions=0, steps=20)),
    "important_traffic": on_states(
        lambda policy, o, states: taxi.important_traffic(policy, o, states[0]), ONE
    ),
    "taxi_describe": on_states(lambda policy, o, states: taxi.describe(policy, o, states[0]), ONE),
    "advise": on_states(lambda policy, o, states: taxi.advise(o.city, states[0]), ONE),
    "environment": sized(COUNTS, drive),
    "q_values": on_frames(lambda pacman, agent, rams: agent.q_values(rams), COUNTS),
    "act": on_frames(lambda pacman, agent, rams: agent.act(rams[0])),
    "read_scene": on_frames(lambda pacman, agent, rams: pacman.read_scene(rams[0])),
    "object_saliency": on_frames(saliency),
    "explain_by_rules": on_frames(lambda pacman, agent, rams: pacman.explain_by_rules(agent, rams[0])),
    "pacman_describe": on_frames(lambda pacman, agent, rams: pacman.describe(agent, rams[0])),
    "play": on_frames(lambda pacman, agent, rams: pacman.play(agent, [0], most_steps=1000)),
}
