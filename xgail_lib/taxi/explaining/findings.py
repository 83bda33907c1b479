"""The paper's findings about drivers, retested on a city's policy."""

from dataclasses import dataclass

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import Interval, clustered_mean
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.channels import TRAFFIC

PULL_STATES = 300
LEAST_PULL = 0.1  # percentage points; a smaller pull is of no consequence, however sure
# The paper's findings: the channel, and the sign of its pull.
FINDINGS = (
    ("Drivers head toward many pickups", "pickups", 1),
    ("Drivers avoid heavy traffic", "volume", -1),
    ("Drivers avoid long waits", "waiting", -1),
    ("Drivers avoid fast traffic", "speed", -1),
)


@dataclass(frozen=True)
class Finding:
    statement: str
    channel: str
    sign: int
    pulls: tuple[Interval, Interval]  # of the policy, and of one that is not told the place or time

    @property
    def verdict(self) -> str:
        lows, highs = zip(*(sorted(self.sign * end for end in pull[1:]) for pull in self.pulls), strict=True)
        if min(lows) > LEAST_PULL:
            return "holds"
        if max(highs) < -LEAST_PULL:
            return "the opposite holds"
        return "no effect" if max(map(abs, lows + highs)) <= LEAST_PULL else "unclear"


def retest_findings(policy: Model, second: Model, observe: Observer) -> list[Finding]:
    """Each finding by intervention at test states, on two policies that must agree."""
    states = observe.city.sample_states(PULL_STATES)
    cells = observe.city.space.cell(states)
    measured = [pulls(model, observe, states) for model in (policy, second)]

    def both(channel: str) -> tuple[Interval, Interval]:
        columns = (found[:, TRAFFIC.index(channel)] for found in measured)
        first, other = (clustered_mean(pull, np.ones(len(states)), cells) for pull in columns)
        return first, other

    return [Finding(statement, channel, sign, both(channel)) for statement, channel, sign in FINDINGS]
