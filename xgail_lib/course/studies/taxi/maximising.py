"""The paper's tests of SpatialAM (Figs. 4 and 7, Table 1), each over many states."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded_as, with_interval, with_intervals
from xgail_lib.course.studies.taxi.runs import PAPER_OBSERVATION, sample, trained
from xgail_lib.explain.maximise import REGULARISERS
from xgail_lib.explain.models import Model, as_array
from xgail_lib.taxi.explaining.maps import ideal_moment, ideal_traffic
from xgail_lib.taxi.learning.evaluation import predict
from xgail_lib.taxi.learning.nets import Policy
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOTS

# A.3's four methods, each started from an empty map as there.
METHODS: dict[str, dict[str, Any]] = {
    "plain": {"regulariser": "none", "start": 0.0},
    "l1": {"regulariser": "l1", "weight": 0.05, "start": 0.0},
    "l2": {"regulariser": "l2", "weight": 0.05, "start": 0.0},
    "spatial": {"regulariser": "realness", "weight": 98.0, "start": 0.0},
}
# The paper's 1 to 100, and the smaller weights that L1 and L2 need to show anything at all.
WEIGHTS = (1e-4, 1e-3, 0.01, 0.05, 0.2, 1, 2, 5, 10, 20, 50, 100)
PAPER_WEIGHTS = (1, 5, 20, 100)
NORM_WEIGHT = METHODS["l2"]["weight"]
VOLUME = 2
TIMES = 12  # of day, for SpatialAM to choose from
PAPER_ASCENT: dict[str, Any] = {"start": 0.0, "rate": 5e-3, "ease_in": 0}


@recorded_as("taxi_smoothness")
def smoothness(lab: Lab) -> Result:
    """Fig. 4: Moran's I and output of each method's volume map, beside the real one's."""
    observe, policy, states, actions = sample(lab)
    valid = observe.valid(states)
    figures = with_interval(
        "taxi.am.real.morans_i", explain.morans_i(observe(states)[:, VOLUME], valid=valid)
    )
    figures |= with_interval(
        "taxi.am.real.output", predict(policy, observe, states)[range(len(states)), actions]
    )
    for name, options in METHODS.items():
        ideal = ideal_traffic(policy, observe, states, actions, **options)
        figures |= with_interval(
            f"taxi.am.{name}.morans_i", explain.morans_i(ideal.observation[:, VOLUME], valid=valid)
        )
        figures |= with_interval(f"taxi.am.{name}.output", ideal.output)
        figures |= with_interval(f"taxi.am.{name}.realness", ideal.realness)
    added = (ideal.observation - observe.mean(states).cpu().numpy())[:, VOLUME]
    figures |= with_interval("taxi.am.spatial.added_morans_i", explain.morans_i(added, valid=valid))
    return Result(figures, 0, {"states": len(states), **METHODS})


@recorded_as("taxi_convergence")
def convergence(lab: Lab) -> Result:
    """Fig. 7a: does the paper's ascent only rise, and does ours reach what it reaches in ten times the steps?

    Targets take the eight directions in turn, since it is the unlikely ones that are hard.
    """
    observe, policy, states, _ = sample(lab)
    solve = partial(ideal_traffic, policy, observe, states, np.arange(len(states)) % DIRECTIONS)
    ours, abrupt = solve().history, solve(ease_in=0).history
    theirs = solve(**PAPER_ASCENT, steps=lab.scaled(2000, least=10)).history
    measures = {
        "objective": ours.max(1),
        "paper_objective": theirs.max(1),
        "stalled_without_easing": abrupt.max(1) < ours.max(1) / 2,
        "largest_dip": (np.maximum.accumulate(theirs, 1) - theirs).max(1) / np.ptp(theirs, axis=1),
    }
    return Result(with_intervals("taxi.am", measures), 0, {"states": len(states), **PAPER_ASCENT})


@recorded_as("taxi_trade_off")
def trade_off(lab: Lab) -> Result:
    """Fig. 7b: output against realness as the weight grows."""
    observe, policy, states, actions = sample(lab)
    figures: dict[str, float] = {}
    curves = {}
    for name in ("spatial", "l1", "l2"):
        options = METHODS[name] | {"weight": np.tile(WEIGHTS, len(states))}
        ideal = ideal_traffic(policy, observe, *np.repeat([states, actions], len(WEIGHTS), 1), **options)
        output, realness = sweep = np.stack([ideal.output, ideal.realness]).reshape(2, len(states), -1)
        measures = {"output_at_100": output[:, -1], "realness_at_100": realness[:, -1]}
        figures |= with_intervals(f"taxi.am.{name}", measures | {"best_realness": realness.max(1)})
        curves[name] = sweep.mean(1)
    return Result(figures, 0, {"states": len(states), "weights": WEIGHTS}, curves)


def with_norm(policy: Policy, norm: str) -> Model:
    """Eq. 12 or 13's objective as a model of its own, so that SpatialAM adds the realness term to it."""
    return lambda x: policy(x) + NORM_WEIGHT * REGULARISERS[norm](x[:, 1:], x[:, 1:])[:, None]


@recorded_as("taxi_added_realness")
def added_realness(lab: Lab) -> Result:
    """Fig. 7b, read the other way: L1 and L2 keep their 0.05, and the weight is on an added realness term."""
    observe, policy, states, actions = sample(lab)
    models: dict[str, Model] = {
        "spatial": policy,
        "l1": with_norm(policy, "l1"),
        "l2": with_norm(policy, "l2"),
    }
    each_state, each_action = np.repeat([states, actions], len(PAPER_WEIGHTS), 1)
    figures: dict[str, float] = {}
    curves, at_100 = {}, {}
    for name, model in models.items():
        mean, weights = observe.mean(each_state), np.tile(PAPER_WEIGHTS, len(states))
        where: dict[str, Any] = {"channels": observe.map_channels, "valid": observe.valid(each_state)}
        ideal = explain.spatial_am(model, mean, each_action, weight=weights, start=0.0, **where)
        chances = as_array(policy(torch.as_tensor(ideal.observation, device=observe.device)))
        sweep = np.stack([chances[range(len(chances)), each_action], ideal.realness]).reshape(
            2, len(states), -1
        )
        at_100[name], curves[name] = sweep[0, :, -1], sweep.mean(1)
        measures = {"output_at_100": at_100[name], "realness_at_100": sweep[1, :, -1]}
        figures |= with_intervals(f"taxi.am.added.{name}", measures)
    leads = {f"lead_over_{name}": at_100["spatial"] - at_100[name] for name in ("l1", "l2")}
    settings = {"states": len(states), "weights": PAPER_WEIGHTS, "norm_weight": NORM_WEIGHT}
    return Result(figures | with_intervals("taxi.am.added", leads), 0, settings, curves)


@recorded_as("taxi_ideal_time")
def ideal_time(lab: Lab) -> Result:
    """Section 6.2.3: SpatialAM generates the time of day too. Does that time say anything about drivers?

    `lift` is the direction's share of the test days' moves near that time, less its share over all hours.
    """
    observe, policy, states, actions = sample(lab)
    city, space, count = observe.city, observe.city.space, lab.scaled(60, least=4)
    retrained = trained(lab, city, replace(PAPER_OBSERVATION, seed=1)).policy
    states, actions = states[:count], actions[:count]
    frozen = ideal_traffic(policy, observe, states, actions).output
    found: dict[str, list[float]] = {"output": [], "gain": [], "same_time": [], "lift": []}
    for state, action, before in zip(states, actions, frozen, strict=True):
        (moment, ideal), (other, _) = (
            ideal_moment(net, observe, state, action, times=TIMES) for net in (policy, retrained)
        )
        seen, counts = city.test.where(space.cell(city.test.states) == space.cell(state))
        counts = counts[:, :DIRECTIONS] * (space.day(seen) == space.day(state))[:, None]
        apart = np.abs((space.slot(seen) - space.slot(moment) + SLOTS // 2) % SLOTS - SLOTS // 2)
        near, all_day = counts[apart <= SLOTS // TIMES // 2].sum(0), counts.sum(0)
        found["output"].append(ideal.output)
        found["gain"].append(ideal.output - before)
        found["same_time"].append(moment == other)
        found["lift"].append(
            near[action] / near.sum() - all_day[action] / all_day.sum() if near.any() else 0.0
        )
    figures = with_intervals("taxi.am.time", found) | {"taxi.am.time.same_by_chance": 1 / TIMES}
    return Result(figures, [0, 1], {"states": len(states), "times": TIMES})


@recorded_as("taxi_equal_realness")
def equal_realness(lab: Lab) -> Result:
    """Outputs once each method's answer is drawn straight toward the mean until it is as real as SpatialAM's.

    No weight makes L1 or L2 that real, since they pull toward an empty map.
    """
    observe, policy, states, actions = sample(lab)
    mean, ours = as_array(observe.mean(states)), ideal_traffic(policy, observe, states, actions)
    outputs = {"spatial": ours.output}
    for name in ("plain", "l1", "l2"):
        rival = ideal_traffic(policy, observe, states, actions, **METHODS[name])
        share = np.sqrt(ours.realness / rival.realness)[:, None, None, None]
        drawn_in = torch.as_tensor(mean + share * (rival.observation - mean), device=observe.device)
        outputs[name] = as_array(policy(drawn_in))[range(len(states)), actions]
    return Result(with_intervals("taxi.am.equally_real", outputs), 0, {"states": len(states)})


def best_real_states(policy: Policy, observe: Observer, state: int) -> tuple[np.ndarray, np.ndarray]:
    """For each action, the time of the week at which it is likeliest at this place, and its probability."""
    week = observe.city.space.week(observe.city.space.cell(state))
    probabilities = predict(policy, observe, week)
    return week[probabilities.argmax(0)], probabilities.max(0)


@recorded_as("taxi_gap_to_real")
def gap_to_real(lab: Lab) -> Result:
    """Table 1: SpatialAM's probability less the best of any real state at the place, for each direction."""
    observe, policy, states, _ = sample(lab)
    real = np.stack([best_real_states(policy, observe, state)[1][:DIRECTIONS] for state in states])
    ideal = ideal_traffic(policy, observe, states.repeat(DIRECTIONS), np.tile(range(DIRECTIONS), len(states)))
    gaps = ideal.output.reshape(real.shape) - real
    figures = with_interval("taxi.am.gap", gaps.mean(1)) | {
        "taxi.am.gap_max": gaps.mean(0).max(),
        "taxi.am.gap_min": gaps.mean(0).min(),
        "taxi.am.gap_positive": (gaps > 0).mean(),
    }
    return Result(figures, 0, {"states": len(states)}, {"by_direction": gaps.mean(0)})
