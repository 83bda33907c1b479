"""Ground truth: models and simulated drivers whose reasons we know, because we put them there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded_as, with_intervals
from xgail_lib.course.studies.taxi.runs import FILLS, PAPER_OBSERVATION, STATES, seeds, trained
from xgail_lib.explain.models import Model, changeable, fill_values
from xgail_lib.taxi.explaining.interventions import pulls, sectors
from xgail_lib.taxi.explaining.maps import AS_PUBLISHED, RECOMMENDED, ideal_traffic, important_traffic
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import SHAPE, WINDOW, Observer
from xgail_lib.taxi.world.channels import TRAFFIC, TRAFFIC_CHANNELS
from xgail_lib.taxi.world.city import load_city
from xgail_lib.taxi.world.grid import DIRECTIONS
from xgail_lib.taxi.world.simulate import SimulatedCity

POOLS = {
    "mean": lambda values: values.mean(1),
    "max": lambda values: values.amax(1),
    "min": lambda values: values.amin(1),
}
# From the published method to ours, one change at a time. Those not `UNSIGNED` rank by |signed importance|.
LADDER: dict[str, dict[str, Any]] = {
    "published": AS_PUBLISHED,
    "signed": AS_PUBLISHED,
    "controlled": AS_PUBLISHED | {"estimator": "controlled"},
    "mean_fill": RECOMMENDED | {"sampler": "spatial"},
    "recommended": RECOMMENDED,
    # Without Gi*: RISE as its own paper has it, and with all our other changes.
    "plain_rise": AS_PUBLISHED | {"sampler": "rise"},
    "improved_rise": RECOMMENDED | {"sampler": "rise"},
}
UNSIGNED = ("published", "plain_rise")
CANDIDATES: dict[str, dict[str, Any]] = {
    "clusters": {"sampler": "spatial"},
    "cap_16": {"sampler": "spatial", "max_size": 16},
    "cap_4": {"sampler": "spatial", "max_size": 4},
    "cells": {"sampler": "pixel"},
    "smooth": {"sampler": "rise"},
    "mixed": {"sampler": "mixed"},
}
INDIFFERENCE = 0.25  # of the weaker of the like and the dislike
PLAIN_DRIVERS = SimulatedCity(hidden=0, momentum=0, habit=0)  # they follow the channels and nothing else
FEEDBACKS = {"cancelled": 0.0, "feedback": 1.0}


@dataclass(frozen=True)
class Planted:
    """A real observation with a bright decoy added, and a model that reads only the `causal` entries."""

    state: int
    observation: np.ndarray
    causal: np.ndarray  # (5, 15, 15) bool, in one channel
    decoy: np.ndarray
    pool: str
    sign: int

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        read = POOLS[self.pool]
        level = read(torch.as_tensor(self.observation[self.causal])[None]).item()
        return torch.sigmoid(self.sign * 4 * (read(x.flatten(1)[:, np.flatnonzero(self.causal)]) - level))[
            :, None
        ]


def plant(observe: Observer, count: int, aligned: bool, split: str) -> Iterator[Planted]:
    """Cases whose causal cells are one of Algorithm 1's clusters, or a rectangle laid down blindly."""
    rng = np.random.default_rng([aligned, len(split)])
    for state in observe.city.sample_states(20 * count, split=split):
        seen, valid, channel = (
            observe(state).cpu().numpy(),
            observe.valid(state),
            rng.choice(TRAFFIC_CHANNELS),
        )
        decoy, causal = np.zeros((2, *SHAPE), bool)
        decoy[channel] = _rectangle(rng, 3, 3)
        seen[decoy] = 1
        labels = explain.segment(seen[channel], AS_PUBLISHED["threshold"][channel - 1], valid=valid)
        sizes = np.bincount(labels.ravel())
        regions = np.flatnonzero((sizes >= 4) & (sizes <= 40))
        if aligned and not len(regions):
            continue
        causal[channel] = (
            labels == rng.choice(regions) if aligned else _rectangle(rng, *rng.integers(2, 5, 2))
        )
        if valid[(causal | decoy)[channel]].all() and not (causal & decoy).any():
            yield Planted(state, seen, causal, decoy, rng.choice(list(POOLS)), rng.choice([-1, 1]))
            if not (count := count - 1):
                return


def ranking(case: Planted, observe: Observer, options: dict[str, Any], signed: bool = True) -> np.ndarray:
    """(5, 15, 15) scores that should be highest on the causal entries, and NaN on what is never masked."""
    found = important_traffic(case, observe, case.state, case.observation, **options)
    return np.where(found.clusters >= 0, np.abs(found.signed[0]) if signed else found.importance[0], np.nan)


def as_released(case: Planted, observe: Observer) -> np.ndarray:
    """The authors' code differs from their paper: clusters are small, and each cell has its own divisor."""
    options = AS_PUBLISHED | {"max_size": 10}
    mask_sums = important_traffic(
        lambda x: x.new_ones(len(x), 1), observe, case.state, case.observation, **options
    )
    return ranking(case, observe, options, signed=False) / mask_sums.importance[0]


def channel_only(case: Planted, observe: Observer) -> np.ndarray:
    """It never calls the model. It ranks the decoy's channel above the rest, and its cells at random."""
    scores = np.random.default_rng(case.state).random(SHAPE) + case.decoy.any((1, 2), keepdims=True)
    maskable = changeable(SHAPE, TRAFFIC_CHANNELS, observe.valid(case.state))
    return np.where(maskable, scores, np.nan)


OTHERS = {"released": as_released, "channel_only": channel_only}


def _auroc(case: Planted, scores: np.ndarray) -> float:
    return explain.auroc(scores[~np.isnan(scores)], case.causal[~np.isnan(scores)])


@recorded_as("taxi_tuning")
def tuning(lab: Lab) -> Result:
    """AUROC by fill and masks, on validation states: the source of our recommended setting."""
    observe, count = Observer(load_city()), lab.scaled(45, least=2)
    cases = [case for aligned in (True, False) for case in plant(observe, count, aligned, "validation")]
    found = {}
    for (fill, baseline), (name, masks) in product(FILLS.items(), CANDIDATES.items()):
        options = RECOMMENDED | {"baseline": baseline, **masks}
        found[f"{fill}.{name}"] = [_auroc(case, ranking(case, observe, options)) for case in cases]
    return Result(with_intervals("taxi.tuning", found), 0, {"cases": len(cases)})


@recorded_as("taxi_planted_models")
def planted_models(lab: Lab) -> Result:
    """How well each setting ranks the causal cells, on test states."""
    observe, count = Observer(load_city()), lab.scaled(STATES, least=4)
    found = defaultdict(list)
    for kind in ("aligned", "unaligned"):
        for case, name in product(plant(observe, count, kind == "aligned", "test"), [*LADDER, *OTHERS]):
            if name in LADDER:
                scores = ranking(case, observe, LADDER[name], signed=name not in UNSIGNED)
            else:
                scores = OTHERS[name](case, observe)
            for group in (kind, "all", "rising" if case.sign > 0 else "falling"):
                found[f"{name}.{group}"].append(_auroc(case, scores))
            top = np.argsort(-np.nan_to_num(scores, nan=-np.inf), axis=None)[: case.causal.sum()]
            found[f"{name}.precision"].append(case.causal.flat[top].mean())
            found[f"{name}.fooled"].append(scores[case.decoy].mean() >= scores[case.causal].mean())
    figures = with_intervals("taxi.planted", found)
    headline = {"taxi.planted_auroc": figures["taxi.planted.recommended.all"]}
    return Result(headline | figures, 0, {"cases": 2 * count, **LADDER})


def leanings(policy: Model, observe: Observer, states: np.ndarray, **options: Any) -> np.ndarray:
    """(4,): does more of a channel on one side draw the driver that way, according to SpatialRISE?

    Signed importance says what keeping a value does, so its slope against (value - baseline) over
    the cells on that side says what more of the channel does. Slopes are per standard deviation.
    """
    products, squares = np.zeros((2, len(TRAFFIC)))
    for state in states:
        seen, free = observe(state), changeable(SHAPE, TRAFFIC_CHANNELS, observe.valid(state))
        excess = (seen - fill_values(seen, (RECOMMENDED | options)["baseline"], free))[1:].cpu().numpy()
        signed = important_traffic(policy, observe, state, **options).signed[:DIRECTIONS, 1:]
        products += (signed * excess * sectors()[:, None]).sum((0, 2, 3))
        squares += (excess**2 * sectors().any(0)).sum((1, 2))
    return 100 * products / squares * observe.maps[..., observe.city.reachable].std((0, 2))


def recovers(readings: np.ndarray, likes: tuple[float, ...]) -> bool:
    """Right signs for the like and the dislike, and the ignored channels under a quarter of the weaker."""
    truth = np.sign(likes)
    weaker = (readings * truth)[truth != 0].min()
    return bool(weaker > 0 and (np.abs(readings[truth == 0]) < INDIFFERENCE * weaker).all())


@recorded_as("taxi_simulated_drivers")
def simulated_drivers(lab: Lab) -> Result:
    """What each explainer says that simulated drivers like, in cities without feedback and with it."""
    readings = defaultdict(list)
    for (kind, feedback), seed in product(FEEDBACKS.items(), seeds(lab)):
        world = replace(PLAIN_DRIVERS, seed=seed, taxis=lab.scaled(100, least=10), feedback=feedback)
        city = world.prepare()
        policy = trained(lab, city, replace(PAPER_OBSERVATION, seed=seed)).policy
        observe, states = Observer(city, lab.device), city.sample_states(lab.scaled(STATES, least=2))
        actions = np.arange(len(states)) % DIRECTIONS
        ideal = ideal_traffic(policy, observe, states, actions).observation
        added = (ideal - observe.mean(states).cpu().numpy())[:, 1:]
        # The rule is about where a moving taxi goes. Whether it moves at all is up to jams and passengers.
        headings = partial(_headings, policy)
        readings[f"{kind}.recommended"].append(leanings(headings, observe, states))
        readings[f"{kind}.published"].append(leanings(headings, observe, states, **AS_PUBLISHED))
        readings[f"{kind}.all_actions"].append(leanings(policy, observe, states))
        readings[f"{kind}.spatial_am"].append((added * sectors()[actions, None]).sum((2, 3)).mean(0))
        readings[f"{kind}.intervention"].append(pulls(policy, observe, states).mean(0))
    figures: dict[str, float] = {
        f"taxi.simulated.{name}.seeds_recovered": sum(recovers(row, world.likes) for row in rows)
        for name, rows in readings.items()
    }
    figures["taxi.simulated.seeds"] = len(seeds(lab))
    figures["taxi.planted_seeds_recovered"] = figures["taxi.simulated.feedback.recommended.seeds_recovered"]
    settings = {"likes": world.likes, "taxis": world.taxis, "states": len(states)}
    return Result(figures, seeds(lab), settings, dict(readings))


def _headings(policy: Model, observations: torch.Tensor) -> torch.Tensor:
    return given_a_move(policy(observations))


def _rectangle(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    top, left = rng.integers(WINDOW - height + 1), rng.integers(WINDOW - width + 1)
    inside = np.zeros((WINDOW, WINDOW), bool)
    inside[top : top + height, left : left + width] = True
    return inside
