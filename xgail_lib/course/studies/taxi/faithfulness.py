"""Checks of the importance maps on the real policy, where nobody knows the true answer."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded_as, with_intervals
from xgail_lib.course.studies.taxi.runs import FILLS, PAPER_OBSERVATION, sample, seeds, trained
from xgail_lib.explain.models import changeable, fill_values
from xgail_lib.taxi.explaining.maps import AS_PUBLISHED, RECOMMENDED, important_traffic
from xgail_lib.taxi.learning.nets import Policy
from xgail_lib.taxi.learning.observations import SHAPE
from xgail_lib.taxi.world.channels import TRAFFIC_CHANNELS

SETTINGS = {"published": AS_PUBLISHED, "recommended": RECOMMENDED}


def captum_rankings(
    policy: Policy, seen: torch.Tensor, action: int, fill: torch.Tensor
) -> dict[str, np.ndarray]:
    from captum.attr import IntegratedGradients, Occlusion

    problem = {"inputs": seen[None], "baselines": fill[None], "target": int(action)}
    gradients = IntegratedGradients(policy).attribute(**problem)
    occlusion = Occlusion(policy).attribute(
        **problem, sliding_window_shapes=(1, 3, 3), perturbations_per_eval=256
    )
    return {"integrated_gradients": gradients[0].cpu().numpy(), "occlusion": occlusion[0].cpu().numpy()}


@recorded_as("taxi_deletion")
def deletion(lab: Lab) -> Result:
    """Deletion and insertion areas for each ranking. Methods that take a baseline get the test's fill."""
    observe, policy, states, actions = sample(lab)
    areas, curves = defaultdict(list), defaultdict(list)
    for state, action in zip(states, actions, strict=True):
        seen, valid = observe(state), observe.valid(state)
        fixed = explain.model_free_rankings(seen, seed=int(state))
        fixed["published"] = important_traffic(policy, observe, state, **AS_PUBLISHED).importance[action]
        for fill_name, baseline in FILLS.items():
            fill = fill_values(seen, baseline, changeable(SHAPE, TRAFFIC_CHANNELS, valid))
            rankings = fixed | captum_rankings(policy, seen, action, fill)
            for name, sampler in (("recommended", "mixed"), ("rise", "rise")):
                rankings[name] = important_traffic(
                    policy, observe, state, baseline=baseline, sampler=sampler
                ).signed[action]
            for name, ranking in rankings.items():
                found = explain.deletion_insertion(
                    policy, seen, ranking, action, channels=TRAFFIC_CHANNELS, valid=valid, baseline=baseline
                )
                curves[f"{fill_name}.{name}"].append([found.deletion, found.insertion])
                areas[f"{fill_name}.{name}.deletion"].append(found.areas[0])
                areas[f"{fill_name}.{name}.insertion"].append(found.areas[1])
    means = {name: np.mean(rows, 0) for name, rows in curves.items()}
    return Result(with_intervals("taxi.faithful", areas), 0, {"states": len(states)}, means)


@recorded_as("taxi_stability")
def stability(lab: Lab) -> Result:
    """Rank agreement of a map with itself under other masks, another training seed, and shuffled weights."""
    observe, policy, states, actions = sample(lab)
    others = [
        trained(lab, observe.city, replace(PAPER_OBSERVATION, seed=seed)).policy for seed in seeds(lab)[1:]
    ]
    found = defaultdict(list)
    for (index, state), (setting, options) in product(enumerate(states), SETTINGS.items()):
        variants = {
            "masks": policy,
            "training": others[index % len(others)],
            "shuffled": explain.randomised(policy, index),
        }
        own = important_traffic(policy, observe, state, **options)
        for name, model in variants.items():
            other = important_traffic(model, observe, state, **options, seed=1)
            first, second = (each.signed[actions[index]] for each in (own, other))
            found[f"{setting}.{name}"].append(explain.agreement(first, second, own.clusters >= 0))
            found[f"{setting}.{name}_unsigned"].append(
                explain.agreement(abs(first), abs(second), own.clusters >= 0)
            )
    return Result(with_intervals("taxi.stable", found), seeds(lab), {"states": len(states), **SETTINGS})
