"""Training to the validation NLL of the count table by cell."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.apart import call_apart
from benchmarks.timing import agree, timed
from xgail_lib import taxi
from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.taxi.learning.baselines import action_frequencies, cell_table
from xgail_lib.taxi.learning.evaluation import nll, predict

SEEDS = [0, 1, 2]
SCHEDULES = (500, 750, 1000, 1500, 2000, 4000, 8000)  # steps
PEER_SECONDS = 30 * 60


@recorded_as("speed_gail")
def gail(lab: Lab) -> Result:
    """Ours is the shortest schedule that gets there with every seed, with its set-up and scoring counted.

    If the peer is stopped before it gets there, the ratio is a lower bound.
    """
    city = taxi.load_city()
    observe, (states, counts) = taxi.Observer(city), city.validation
    target = nll(cell_table(city)(states), counts)
    for steps in SCHEDULES:
        seconds, scores = [], []
        for seed in SEEDS:
            recipe = replace(taxi.PRESETS["paper-observation"], steps=steps, seed=seed)  # as the peer's nets
            spent, strategy = timed(partial(taxi.train, city, recipe, device="cpu", progress=False))
            seconds.append(spent)
            scores.append(nll(predict(strategy.policy, observe, states), counts))
            if scores[-1] > target:
                break
        if max(scores) <= target:
            break
    agree(max(scores) <= target, "whether the table can be reached")

    limit = lab.scaled(PEER_SECONDS)
    curve, _ = call_apart("benchmarks.peers.imitation_gail:train", target, limit, SEEDS[0])
    figures = with_interval("speed.gail.ours.seconds", seconds) | {
        "speed.gail": curve["seconds"][-1] / float(np.mean(seconds)),
        "speed.gail.is_lower_bound": int(min(curve["validation_nll"]) > target),
        "speed.gail.peer.seconds": curve["seconds"][-1],
        "speed.gail.peer.nll": min(curve["validation_nll"]),
        "speed.gail.ours.nll": max(scores),
        "speed.gail.ours.steps": steps,
        "speed.gail.table.nll": target,
        "speed.gail.frequencies.nll": nll(action_frequencies(city)(states), counts),
    }
    return Result(figures, SEEDS, {"peer_limit_seconds": limit}, {"peer": curve})
