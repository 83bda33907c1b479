"""Rival procedures for saying what drivers want. Each gives a direction by channel, as `Finding` does."""

from collections.abc import Sequence

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import Interval, clustered_mean, mean_interval
from xgail_lib.taxi.explaining.findings import FINDINGS, PULL_STATES
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.explaining.maps import AS_PUBLISHED, ideal_traffic, important_traffic
from xgail_lib.taxi.explaining.measures import WAYS
from xgail_lib.taxi.explaining.tastes import JAMS, Taste, judge
from xgail_lib.taxi.learning.observations import REACH, WINDOW, Observer
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.grid import DIRECTIONS, STEPS

Directions = dict[str, int | None]

PICTURES = 32  # the paper reads two
IMPORTANT_SHARE = 0.1  # of a map's cells
NOTICEABLE_PULL = 0.1  # percentage points


def read_pictures(policy: Model, observe: Observer, count: int = PICTURES) -> np.ndarray:
    """(pictures, 4): the paper's section 6.2, as arithmetic. Positive means "drivers go toward it".

    SpatialAM draws the maps that make a direction likeliest, and SpatialRISE marks their important cells.
    What SpatialAM added in those cells counts for a channel if it lies ahead, and against it if behind.
    """
    states = observe.city.sample_states(count)
    actions = np.arange(len(states)) % DIRECTIONS
    ideal = ideal_traffic(policy, observe, states, actions).observation
    added = (ideal - observe.mean(states).cpu().numpy())[:, 1:]
    offsets = np.indices((WINDOW, WINDOW)) - REACH
    bearings = offsets / np.maximum(np.hypot(*offsets), 1)
    readings = []
    for state, action, seen, change in zip(states, actions, ideal, added, strict=True):
        importance = important_traffic(policy, observe, state, seen, **AS_PUBLISHED).importance[action, 1:]
        valid = observe.valid(state)
        least = np.quantile(importance[:, valid], 1 - IMPORTANT_SHARE, axis=1)
        important = valid & (importance >= least[:, None, None])
        ahead = np.tensordot(STEPS[action] / np.hypot(*STEPS[action]), bearings, 1)
        readings.append((change * ahead * important).sum((1, 2)))
    return np.array(readings)


def by_pictures(readings: np.ndarray) -> Directions:
    """A claim wherever the 95% interval of the pictures' mean leaves out zero."""
    return _with_jams([_side(mean_interval(column), 0) for column in readings.T])


def by_two_pictures(readings: np.ndarray) -> Directions:
    """A claim wherever the first two pictures agree."""
    first, second = np.sign(readings[:2])
    return _with_jams(
        [int(one) if one == other != 0 else None for one, other in zip(first, second, strict=True)]
    )


def by_pulls(policy: Model, observe: Observer) -> Directions:
    """A claim wherever an intervention moves the policy, and "no effect" wherever it surely does not."""
    states = observe.city.sample_states(PULL_STATES)
    each, cells = np.ones(len(states)), observe.city.space.cell(states)
    intervals = [clustered_mean(pull, each, cells) for pull in pulls(policy, observe, states).T]
    return _with_jams(
        [
            0 if max(-pull.low, pull.high) < NOTICEABLE_PULL else _side(pull, NOTICEABLE_PULL)
            for pull in intervals
        ]
    )


def by_one_way(tastes: Sequence[Taste], way: str) -> Directions:
    """Our rule, if a single way of measuring were trusted."""
    deciding = next(iter(WAYS))
    found: Directions = {}
    for taste in tastes:
        alone = [
            estimate._replace(measure=deciding) for estimate in taste.estimates if estimate.measure == way
        ]
        found[taste.channel] = judge(taste.channel, alone).direction if alone else None
    return found


def by_repeating_the_paper() -> Directions:
    """It knows nothing of the city."""
    return {channel: sign for channel, (_, sign) in FINDINGS.items()}


def _side(interval: Interval, least: float) -> int | None:
    return 1 if interval.low > least else -1 if interval.high < -least else None


def _with_jams(directions: Sequence[int | None]) -> Directions:
    found = dict(zip(TRAFFIC, directions, strict=True))
    return found | {JAMS: found["volume"] if found["volume"] == found["waiting"] else None}
