"""One slider for each of xGAIL's two methods: SpatialAM's weight, and SpatialRISE's threshold."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch

from xgail_lib import explain, taxi
from xgail_lib.errors import InputError
from xgail_lib.explain.masks import ClusterMasks
from xgail_lib.taxi.explaining.examples import EXAMPLE_TIME, examples
from xgail_lib.taxi.world.grid import ACTIONS
from xgail_lib.viz.explorers.city_explorer import Cab
from xgail_lib.viz.explorers.widget import Explorer, View, amounts, key, levels, signed

LOG_WEIGHTS = np.arange(-1, 4.1, 0.25)
THRESHOLDS = np.arange(0, 4.01, 0.1)
CAPS, DRAWS = (0, 4), 3  # the largest cluster allowed, with 0 for any; masks on a static page
COVER = ALPHA = 0.3  # eq. 9, with the paper's values


def realness() -> Explorer:
    """Slide the realness weight of eq. 7, and watch SpatialAM's answer return to the usual traffic."""
    cab = Cab("paper-observation")
    cases = examples(cab.city)

    def solve(example: int, log_weights: np.ndarray) -> Iterator[View]:
        _, state, action = cases[example]
        mean, valid = cab.observe.mean(state), cab.observe.valid(state)
        usual = cab.policy(mean[None])[0, action]
        best = taxi.ideal_traffic(cab.policy, cab.observe, state, action, weight=10.0**log_weights)
        for log_weight, seen, output, real in zip(
            log_weights, best.observation, best.output, best.realness, strict=True
        ):
            distance = max(-real.item(), 0) ** 0.5
            yield {
                "text": f"With a weight of {float(f'{10**log_weight:.3g}'):g}, the chance of heading "
                f"{ACTIONS[action]} goes from {usual:.0%} to {output:.0%}, and a typical cell is "
                f"{distance:.1%} of its scale away from the usual traffic.",
                "point": [round(log_weight.item(), 2), round(output.item(), 3), round(distance, 4)],
                "traffic": amounts(seen[1:], valid),
                "change": signed((seen - mean.numpy())[1:], valid, limit=0.25),
            }

    sweeps = [list(solve(example, LOG_WEIGHTS)) for example in range(len(cases))]

    def answer(example: int, log_weight: float) -> Iterator[View]:
        if example not in range(len(cases)):
            raise InputError(f"The example must be from 0 to {len(cases) - 1}.")
        yield sweeps[example][(nearest := np.abs(LOG_WEIGHTS - log_weight).argmin())]
        if LOG_WEIGHTS[nearest] != log_weight:
            yield from solve(example, np.array([log_weight]))

    views = {key(index, view["point"][0]): view for index, sweep in enumerate(sweeps) for view in sweep}
    scenery = cab.scenery() | {
        "examples": [
            {
                "name": f"{place}, heading {ACTIONS[action]} at {EXAMPLE_TIME}",
                "cell": cab.city.space.cell(state),
                "direction": action,
                "curve": [view["point"] for view in sweep],
            }
            for (place, state, action), sweep in zip(cases, sweeps, strict=True)
        ]
    }
    return Explorer("realness", scenery, {"example": 0, "log_weight": 2.0}, views, answer)


def hotspots() -> Explorer:
    """Slide the Gi* threshold of Algorithm 1, and watch clusters and masks form."""
    cab = Cab("paper-observation")
    place, state, _ = examples(cab.city)[0]
    seen, valid = cab.observe(state)[1:], cab.observe.valid(state)
    scores = explain.gi_star(seen, valid=valid)

    def answer(channel: int, threshold: float, cap: int, draw: int) -> Iterator[View]:
        if channel not in range(len(seen)):
            raise InputError(f"The channel must be from 0 to {len(seen) - 1}.")
        labels = explain.segment(seen[channel], threshold, valid=valid, max_size=cap or None)
        passed = np.sign(scores[channel]) * (np.abs(scores[channel]) > threshold)
        masks, _ = ClusterMasks(torch.as_tensor(labels), COVER, ALPHA, seed=draw).draw(1)
        sizes = np.bincount(labels[valid])
        yield {
            "text": f"{(passed > 0).sum()} cells are hot and {(passed < 0).sum()} cold. "
            f"A mask covers or keeps {(sizes > 0).sum()} pieces, each as a whole. "
            f"The largest has {sizes.max()} of the {valid.sum()} cells.",
            "passed": levels(passed, -1.6, 1.6, valid),
            "clusters": np.where(passed != 0, _first_cells(labels), -1).ravel().tolist(),
            "mask": levels((10 * masks.view(labels.shape)).round(), 0, 10, valid),
        }

    choices = product(range(len(seen)), THRESHOLDS.round(1), CAPS, range(DRAWS))
    views = {key(*choice): next(answer(*choice)) for choice in choices}
    scenery = cab.scenery() | {
        "place": f"{place} at {EXAMPLE_TIME}",
        "cell": cab.city.space.cell(state),
        "traffic": amounts(seen, valid),
        "scores": signed(scores, valid),
        "most": THRESHOLDS[-1].item(),
        "cap": CAPS[-1],
        "draws": DRAWS,
    }
    return Explorer("hotspots", scenery, {"channel": 0, "threshold": 0.8, "cap": 0, "draw": 0}, views, answer)


def _first_cells(labels: np.ndarray) -> np.ndarray:
    """Each cluster named by its first cell, which seldom changes and so compresses well."""
    return np.unique(labels, return_index=True)[1][labels]
