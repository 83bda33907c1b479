"""The paper's tests of SpatialAM (Figs. 4 and 7, Table 1), each over many states."""

from typing import Any

import numpy as np

from xgail_lib import explain
from xgail_lib.results import Lab, Result, with_interval
from xgail_lib.taxi.evaluation import predict
from xgail_lib.taxi.explaining import ideal_traffic
from xgail_lib.taxi.grid import DIRECTIONS
from xgail_lib.taxi.nets import Policy
from xgail_lib.taxi.observations import Observer
from xgail_lib.taxi.studies.runs import sample

# A.3's four methods, each started from an empty map as there.
METHODS: dict[str, dict[str, Any]] = {
    "plain": {"regulariser": "none", "start": 0.0},
    "l1": {"regulariser": "l1", "weight": 0.05, "start": 0.0},
    "l2": {"regulariser": "l2", "weight": 0.05, "start": 0.0},
    "spatial": {"regulariser": "realness", "weight": 98.0, "start": 0.0},
}
# The paper's 1 to 100, and the smaller weights that L1 and L2 need to show anything at all.
WEIGHTS = (1e-4, 1e-3, 0.01, 0.05, 0.2, 1, 2, 5, 10, 20, 50, 100)
VOLUME = 2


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


def convergence(lab: Lab) -> Result:
    """Fig. 7a: does the objective only rise, and do 200 steps reach what a long, slow ascent reaches?"""
    observe, policy, states, actions = sample(lab)
    quick = ideal_traffic(policy, observe, states, actions)
    slow = ideal_traffic(
        policy, observe, states, actions, start=0.0, rate=5e-3, steps=lab.scaled(2000, least=10)
    )
    dips = (np.maximum.accumulate(slow.history, 1) - slow.history).max(1) / np.ptp(slow.history, axis=1)
    figures = with_interval("taxi.am.shortfall", slow.history.max(1) - quick.history.max(1))
    figures |= with_interval("taxi.am.objective", quick.history.max(1))
    return Result(figures | with_interval("taxi.am.largest_dip", dips), 0, {"states": len(states)})


def trade_off(lab: Lab) -> Result:
    """Fig. 7b: output against realness as the weight grows, and the methods compared at equal realness."""
    observe, policy, states, actions = sample(lab)
    sweeps = {}
    for name in ("spatial", "l1", "l2"):
        options = METHODS[name] | {"weight": np.tile(WEIGHTS, len(states))}
        ideal = ideal_traffic(
            policy, observe, states.repeat(len(WEIGHTS)), actions.repeat(len(WEIGHTS)), **options
        )
        sweeps[name] = np.stack([ideal.output, ideal.realness]).reshape(2, len(states), -1)

    figures = {}
    for name, (output, realness) in sweeps.items():
        figures |= with_interval(f"taxi.am.{name}.output_at_100", output[:, -1])
        figures |= with_interval(f"taxi.am.{name}.realness_at_100", realness[:, -1])
        if name != "spatial":
            # The baseline's most real answer, against SpatialAM's best that is at least as real.
            own_output, own_realness = sweeps["spatial"]
            rival = output[range(len(states)), realness.argmax(1)]
            own = np.where(own_realness >= realness.max(1, keepdims=True), own_output, 0).max(1)
            figures |= with_interval(f"taxi.am.lead_over_{name}", own - rival)
            figures |= with_interval(f"taxi.am.{name}.best_realness", realness.max(1))
    curves = {name: sweep.mean(1) for name, sweep in sweeps.items()}
    return Result(figures, 0, {"states": len(states), "weights": WEIGHTS}, curves)


def best_real_states(policy: Policy, observe: Observer, state: int) -> tuple[np.ndarray, np.ndarray]:
    """For each action, the time of the week at which it is likeliest at this place, and its probability."""
    cells = observe.city.grid.cells
    week = np.arange(len(observe.maps)) * cells + state % cells
    probabilities = predict(policy, observe, week)
    return week[probabilities.argmax(0)], probabilities.max(0)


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
