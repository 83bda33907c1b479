"""The paper's tests of SpatialRISE (Figs. 8, 9 and 10), each over many states, and its estimator's noise."""

from collections import defaultdict
from itertools import product

import numpy as np
import torch

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded_as, with_interval, with_intervals
from xgail_lib.course.studies.taxi.runs import PAPER_VIEW, sample
from xgail_lib.explain.models import Model, as_array, evaluating
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.taxi.explaining.maps import AS_PUBLISHED, ideal_traffic, important_traffic
from xgail_lib.taxi.learning.observations import REACH
from xgail_lib.taxi.learning.strategy import load_strategy
from xgail_lib.taxi.world.channels import TRAFFIC, TRAFFIC_CHANNELS

SAMPLERS = {"rise": "RISE", "pixel": "PixelRISE", "solid": "SolidRISE", "spatial": "SpatialRISE"}
RIVALS = 4  # other regions tried in each channel: those that do most harm alone


@recorded_as("taxi_noise")
def noise(lab: Lab) -> Result:
    """Each estimator's error at 3,000 masks against 60,000, once both maps are centred and scaled alike."""
    observe, policy, states, actions = sample(lab)
    found, count = defaultdict(list), lab.scaled(20, least=2)
    for state, action in zip(states[:count], actions, strict=False):
        many = {"estimator": "controlled", "n_masks": lab.scaled(60_000, least=500), "seed": 1}
        exact = important_traffic(policy, observe, state, **AS_PUBLISHED | many)
        masked = exact.clusters >= 0
        for estimator in ("eq11", "controlled"):
            rough = important_traffic(policy, observe, state, **AS_PUBLISHED | {"estimator": estimator})
            error = (rough.importance - exact.importance)[action][masked]
            margin = 1.96 * np.hypot(rough.stderr, exact.stderr)[action][masked]
            found[f"{estimator}.error"].append(error.std() / exact.importance[action][masked].std())
            found[f"{estimator}.coverage"].append(np.mean(np.abs(error) <= margin))
        found["largest_cluster"].append((exact.clusters == 0).sum())
    return Result(with_intervals("taxi.rise", found), [0, 1], {"states": count})


def largest_drops(
    model: Model, observation: np.ndarray, action: int, found: explain.Importance
) -> np.ndarray:
    """Fig. 8 for one observation: the largest drop with the top region covered in 0, 1, ... 4 channels.

    A region is a cluster, ranked by its mean importance. Every channel has one region set to zero.
    """
    labels, count = found.clusters, found.clusters.max() + 1
    sizes = np.bincount(labels[labels >= 0])
    score = np.bincount(labels[labels >= 0], found.importance[action][labels >= 0]) / sizes

    def drops(regions: np.ndarray) -> np.ndarray:
        covered = np.concatenate(
            [np.zeros((1, *labels.shape), bool), (labels == regions[..., None, None, None]).any(1)]
        )
        with evaluating(model) as net, torch.no_grad():
            outputs = net(torch.as_tensor(observation * ~covered, device=net.device))[:, action].cpu().numpy()
        return outputs[0] - outputs[1:]

    alone, choices = drops(np.arange(count)[:, None]), []
    for channel in TRAFFIC_CHANNELS:
        top, *others = sorted(set(labels[channel].ravel()) - {-1}, key=lambda region: -score[region])
        choices.append([top, *sorted(others, key=lambda region: -alone[region])[:RIVALS]])
    combinations = np.array(list(product(*choices)))
    tops, found_drops = (combinations == combinations[0]).sum(1), drops(combinations)
    return np.array([found_drops[tops == k].max() for k in range(len(TRAFFIC) + 1)])


@recorded_as("taxi_covering")
def covering(lab: Lab) -> Result:
    """Fig. 8, on SpatialAM's observations as in the paper, and on real ones."""
    observe, policy, states, actions = sample(lab)
    observations = {
        "ideal": ideal_traffic(policy, observe, states, actions).observation,
        "real": observe(states),
    }
    figures: dict[str, float] = {}
    for kind, batch in observations.items():
        drops = np.stack(
            [
                largest_drops(
                    policy, seen, action, important_traffic(policy, observe, state, seen, **AS_PUBLISHED)
                )
                for state, action, seen in zip(states, actions, as_array(batch), strict=True)
            ]
        )
        measures = {f"drop_{k}": column for k, column in enumerate(drops.T)}
        measures |= {"all_four_wins": drops.argmax(1) == 4, "lead_over_none": drops[:, 4] - drops[:, 0]}
        measures["lead_over_three"] = drops[:, 4] - drops[:, 3]
        figures |= with_intervals(f"taxi.cover.{kind}", measures)
    return Result(figures, 0, {"states": len(states), "rivals": RIVALS, **AS_PUBLISHED})


@recorded_as("taxi_samplers")
def samplers(lab: Lab) -> Result:
    """Fig. 9 on the pickups channel: is each sampler's map repeatable, regional, and detailed too?"""
    observe, policy, states, actions = sample(lab)
    found = defaultdict(list)
    for state, action in zip(states, actions, strict=True):
        valid = observe.valid(state)
        regions = np.unique(
            explain.segment(observe(state)[1], AS_PUBLISHED["threshold"][0], valid=valid)[valid],
            return_inverse=True,
        )[1]
        sizes = np.bincount(regions)
        for sampler in SAMPLERS:
            options = AS_PUBLISHED | {"sampler": sampler}
            maps = [
                important_traffic(policy, observe, state, **options, seed=seed).importance[action, 1][valid]
                for seed in (0, 1)
            ]
            detail = [(values - (np.bincount(regions, values) / sizes)[regions]).round(7) for values in maps]
            found[f"{sampler}.repeats"].append(np.corrcoef(*maps)[0, 1])
            found[f"{sampler}.regional"].append(1 - detail[0].var() / maps[0].var())
            found[f"{sampler}.detail_repeats"].append(
                explain.agreement(detail[0], detail[1], sizes[regions] > 1)
            )
    del found["solid.detail_repeats"]  # its maps are flat within a region
    return Result(with_intervals("taxi.samplers", found), [0, 1], {"states": len(states), **AS_PUBLISHED})


@recorded_as("taxi_stories")
def stories(lab: Lab) -> Result:
    """Fig. 10 as the paper reads it: what SpatialAM adds on the chosen side, and where importance peaks."""
    observe, policy, states, actions = sample(lab)
    ideal = ideal_traffic(policy, observe, states, actions).observation
    added, side = ideal - observe.mean(states).cpu().numpy(), sectors()[actions] & observe.valid(states)
    figures: dict[str, float] = {}
    alike, ahead, nets_alike, reward = [], [], [], load_strategy(None, PAPER_VIEW, device=lab.device).reward
    assert reward is not None
    for channel, name in zip(TRAFFIC_CHANNELS, TRAFFIC, strict=True):
        figures |= with_interval(f"taxi.story.{name}_raised", (added[:, channel] * side).sum((1, 2)) > 0)
    for state, action, seen in zip(states, actions, ideal, strict=True):
        on_ideal, on_real = (
            important_traffic(policy, observe, state, x, **AS_PUBLISHED) for x in (seen, None)
        )
        alike.append(
            explain.agreement(on_ideal.importance[action], on_real.importance[action], on_real.clusters >= 0)
        )
        rewarded = important_traffic(reward, observe, state, **AS_PUBLISHED).importance[action]
        nets_alike.append(explain.agreement(rewarded, on_real.importance[action], on_real.clusters >= 0))
        ahead.append(sectors(REACH)[action].flat[on_ideal.importance[action, 1].argmax()])
    figures |= with_intervals(
        "taxi.story", {"ideal_and_real_agree": alike, "pickup_peak_ahead": ahead, "nets_agree": nets_alike}
    )
    return Result(figures, 0, {"states": len(states), **AS_PUBLISHED})
