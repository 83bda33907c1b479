"""The paper's findings about drivers, retested on their own choices and on the policy that imitates them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.support.intervals import Interval, clustered_mean
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.explaining.measures import PAPERS_WAY
from xgail_lib.taxi.explaining.tastes import JAMS, LEAST_TASTE, Estimate, Taste, measure_tastes
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.channels import TRAFFIC

PULL_STATES = 100
LEAST_PULL = 0.5  # percentage points: what the least taste that earns a claim does to a one-in-eight chance
# The paper's findings by channel: the statement, and whether drivers go toward the channel (1) or away (-1).
FINDINGS = {
    "pickups": ("Drivers head toward many pickups", 1),
    "volume": ("Drivers avoid heavy traffic", -1),
    "waiting": ("Drivers avoid long waits", -1),
    JAMS: ("Drivers avoid jams (heavy traffic with long waits)", -1),
    "speed": ("Drivers avoid fast traffic", -1),
}
VERDICTS = {1: "holds", -1: "the opposite holds", 0: "no effect", None: "unclear"}


@dataclass(frozen=True)
class Finding:
    """A statement about drivers, with the evidence of their choices (`taste`) and of the policy (`pull`).

    The choices decide. The policy can only withhold a verdict, by contradicting them on the same maps.
    """

    statement: str
    sign: int  # the direction that the statement claims
    taste: Taste
    pull: Interval  # in percentage points

    @property
    def channel(self) -> str:
        return self.taste.channel

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        return self.taste.estimates

    @property
    def direction(self) -> int | None:
        """1 if drivers go toward the channel, -1 if away, 0 if neither, and None if that is unclear."""
        return None if self._policy_differs and not self._maps_explain_it else self.taste.direction

    @property
    def verdict(self) -> str:
        return VERDICTS[None if self.direction is None else self.direction * self.sign]

    @property
    def reason(self) -> str:
        if not self._policy_differs:
            return self.taste.reason
        policy = f"The policy is {'drawn toward' if self.pull.mean > 0 else 'pushed away from'} it"
        if self._maps_explain_it:
            return f"{self.taste.reason} {policy}, but only because its maps record the drivers' own choices."
        return (
            f"{policy}, and a model of the drivers' choices is not, even on the same maps. A policy trained "
            "for longer or from another seed, or more days of traces, could settle which is right."
        )

    def as_json(self) -> dict[str, Any]:
        told = ("statement", "channel", "verdict", "reason")
        # With one cell there is no interval, and JSON has no infinity.
        pull = {name: value if np.isfinite(value) else None for name, value in self.pull._asdict().items()}
        estimates = self.taste.as_json()["estimates"]
        return {name: getattr(self, name) for name in told} | {"estimates": estimates, "pull": pull}

    @property
    def _policy_differs(self) -> bool:
        pulled = int(self.pull.low > LEAST_PULL) - int(self.pull.high < -LEAST_PULL)
        return self.taste.direction is not None and pulled not in (0, self.taste.direction)

    @property
    def _maps_explain_it(self) -> bool:
        """Given the policy's own maps, does the choice model lean as the policy does?"""
        alike = (e for e in self.estimates if e.measure == PAPERS_WAY and e.reach == "near")
        return any(estimate.mean * np.sign(self.pull.mean) >= LEAST_TASTE for estimate in alike)


def retest_findings(policy: Model, observe: Observer, tastes: Sequence[Taste] | None = None) -> list[Finding]:
    """A verdict on each of the paper's findings, and then on each layer, for the book and the report alike.

    `tastes` are those of `measure_tastes(observe.city)`, if you have them already.
    """
    city = observe.city
    by_channel = {taste.channel: taste for taste in tastes or measure_tastes(city)}
    layers = [name for name in by_channel if name not in FINDINGS]
    statements = FINDINGS | {name: (f"Drivers head for places high in {name}", 1) for name in layers}

    states = city.sample_states(PULL_STATES)
    pulled = dict(zip([*TRAFFIC, *layers], pulls(policy, observe, states).T, strict=True))
    pulled[JAMS] = (pulled["volume"] + pulled["waiting"]) / 2
    each, cells = np.ones(len(states)), city.space.cell(states)
    return [
        Finding(statement, sign, by_channel[name], clustered_mean(pulled[name], each, cells))
        for name, (statement, sign) in statements.items()
    ]
