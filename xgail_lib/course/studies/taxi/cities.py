"""The simulated cities on which verdicts are scored, and the truth about each."""

from itertools import combinations, cycle, product
from typing import Any

import numpy as np

from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.simulate import SimulatedCity

# Each kind turns one or two dials away from `SimulatedCity`'s defaults.
KINDS: dict[str, dict[str, Any]] = {
    "unshared": {"sharing": 0.0},
    "shared": {"sharing": 1.0},
    "hidden": {"hidden": 1.2},
    "downtown": {"correlation": 0.5},
    "far_sighted": {"sight": 5},
    "habitual": {"momentum": 2.0, "habit": 1.5},
}
FLEETS = (3, 8, 20, 50, 100, 100, 200, 300, 500)
PAPERS_SIGNS = np.array([1, -1, -1, -1])  # of `TRAFFIC`
STRENGTHS = (0.5, 0.9)
AGAINST_THE_PAPER = 0.25  # the chance that a taste has the other sign
# The verdict's rule was chosen on the cities from TUNING_SEED on. Only those from TEST_SEED on are reported.
TUNING_SEED, TEST_SEED = 2000, 7000


def benchmark_cities(first_seed: int = TEST_SEED) -> list[tuple[str, SimulatedCity]]:
    """Every kind with every fleet. In a third drivers are indifferent, and in the rest they have two tastes.

    The pairs of channels take turns, so that each channel is liked or disliked about equally often.
    """
    rng, pairs = np.random.default_rng(first_seed), cycle(combinations(range(len(TRAFFIC)), 2))
    cities: list[tuple[str, SimulatedCity]] = []
    for (fleet, taxis), (number, kind) in product(enumerate(FLEETS), enumerate(KINDS)):
        likes = np.zeros(len(TRAFFIC))
        if (fleet + number) % 3:
            pair = list(next(pairs))
            signs = np.where(rng.random(2) < AGAINST_THE_PAPER, -1, 1) * PAPERS_SIGNS[pair]
            likes[pair] = signs * rng.uniform(*STRENGTHS, 2).round(2)
        pickups, volume, speed, waiting = likes.tolist()
        world = SimulatedCity(
            first_seed + len(cities), taxis, likes=(pickups, volume, speed, waiting), **KINDS[kind]
        )
        cities.append((kind, world))
    return cities


def planted_directions(world: SimulatedCity) -> dict[str, int]:
    """1 for a liking, -1 for a dislike and 0 for neither, by channel.

    A jam is volume and waiting together. It has no true direction if drivers like one and dislike the other.
    """
    truth = {channel: int(np.sign(like)) for channel, like in zip(TRAFFIC, world.likes, strict=True)}
    if truth["volume"] * truth["waiting"] >= 0:
        truth["jams"] = truth["volume"] or truth["waiting"]
    return truth
