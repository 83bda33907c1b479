"""A decision in words: what habit gives, what the maps add at this hour, and what drivers really did.

A region is named only if the drivers' own choices show a taste for its map, and if setting that region to
its usual level lowers the policy's odds of the move.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import log
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit

from xgail_lib import explain
from xgail_lib.errors import InputError
from xgail_lib.explain import Region
from xgail_lib.explain.models import Model, evaluating
from xgail_lib.explain.sentences import Clause, listed
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.explaining.reasons import proven_tastes, whereabouts, words_for, zones
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD, City
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS
from xgail_lib.taxi.world.places import Place

LEAST_EFFECT = 0.05  # a region must account for this share of the odds of the direction
CALLS = 400
FEWEST_MOVES = 10  # fewer say little, and may be one driver's


class Observed(NamedTuple):
    """Of the `moves` made in like circumstances on held-out days, how many went `that_way`."""

    moves: int
    that_way: int


@dataclass(frozen=True)
class Sentence:
    """`chance` is that of `direction` given a move. `usually` is its habit: the same, with usual maps."""

    text: str
    direction: int
    chance: float
    usually: float
    clauses: list[Clause[Region]]  # empty when no region passes its tests
    places: list[Place | None]  # the place that each clause names
    importance: np.ndarray  # (channels, 15, 15): what each cell adds to the chance by being unusual
    observed: Observed | None  # None if there were too few moves

    def evidence(self) -> list[str]:
        """What the intervention behind each clause found."""
        return [
            f"Without {clause.phrase}, the odds fall by {_percent(clause.effect)}, and the chance to "
            f"{_percent(expit(clause.subject.without))}."
            for clause in self.clauses
        ]

    def as_json(self, city: City) -> dict[str, Any]:
        reasons = [
            {
                "channel": city.channels[clause.subject.channel - 1].name,
                "phrase": clause.phrase,
                "chance_without": float(expit(clause.subject.without)),
            }
            for clause in self.clauses
        ]
        return {
            "text": self.text,
            "direction": ACTIONS[self.direction],
            "chance": self.chance,
            "habit": self.usually,
            "reasons": reasons,
            "observed": self.observed and self.observed._asdict(),
        }


def describe(
    policy: Model,
    observe: Observer,
    state: int,
    direction: int | None = None,
    *,
    tastes: Mapping[str, int] | None = None,
    least_effect: float = LEAST_EFFECT,
    least_pull: float = 0.0,
    seed: int = 0,
) -> Sentence:
    """Say why a taxi would move in `direction` (0 north to 7 north-west), by default its likeliest.

    Reasons keep to the tastes that the drivers' choices show. To describe a policy for its own sake, give
    `tastes` yourself, such as {"pickups": 1, "speed": -1}. A reason must account for `least_effect` of the
    odds, and its map must pull the policy the same way in general, by `least_pull` of the strongest pull.
    """
    city = observe.city
    if direction is not None and direction not in range(DIRECTIONS):
        raise InputError(f"The direction must be from 0 (north) to 7 (north-west), not {direction}.")
    if not least_effect < 1 or not set(tastes or ()) <= {channel.name for channel in city.channels}:
        raise InputError("least_effect must be under 1, and tastes must name maps of this city.")
    seen, usual = observe(state), observe.usual(state)
    proven = proven_tastes(city, tastes)
    pull = pulls(policy, observe, np.array([state]))[0]

    with evaluating(policy) as net, torch.no_grad():

        def chances(observations: torch.Tensor) -> torch.Tensor:
            return given_a_move(net(observations.to(net.device))).to(observations.device)

        now, habit = chances(torch.stack([seen, usual])).tolist()
        way = int(np.argmax(now) if direction is None else direction)

        def where_to_look(channel: int, high: bool) -> list[np.ndarray]:
            taste, reach = proven.get(channel, (0, 0))
            if not taste or taste * pull[channel - 1] < least_pull * np.abs(pull).max():
                return []
            return zones(way, draws=high == (taste > 0), reach=reach)

        found = explain.describe(
            lambda observations: log_odds(chances(observations), way),
            seen,
            channels=observe.map_channels,
            valid=observe.valid(state),
            baseline=usual,
            words=words_for(city),
            place=lambda region: whereabouts(region, city, state)[0],
            zones=where_to_look,
            despite=False,
            scale=1,
            least_effect=max(-log(1 - least_effect), 1e-6),
            n_masks=CALLS,
            seed=seed,
        )
    clauses = [replace(clause, effect=-float(np.expm1(-clause.effect))) for clause in found.clauses]
    observed = observed_moves(city, state, way)
    text = " ".join(
        [
            _habit(city, state, way, habit),
            _this_hour(city.clock(state), now[way], habit[way], clauses, has_tastes=bool(proven)),
            _what_drivers_did(observed, way),
        ]
    )
    places = [whereabouts(clause.subject, city, state)[1] for clause in clauses]
    importance = found.importance * now[way] * (1 - now[way])  # from log odds to chance, to first order
    return Sentence(text, way, now[way], habit[way], clauses, places, importance, observed)


def log_odds(chances: torch.Tensor, way: int) -> torch.Tensor:
    """Unlike the chance, the odds answer a push as much when the policy is nearly sure as when it is not."""
    others = [other for other in range(DIRECTIONS) if other != way]
    return chances[..., way].log() - chances[..., others].sum(-1).log()


def observed_moves(city: City, state: int, way: int) -> Observed | None:
    """From the same cell, having arrived the same way, in this half hour or the two on either side."""
    space = city.space
    slots = space.slot(state) // SLOTS_PER_PERIOD * SLOTS_PER_PERIOD + np.arange(
        -2 * SLOTS_PER_PERIOD, 3 * SLOTS_PER_PERIOD
    )
    alike = space.with_arrival(space.at(space.day(state), slots, space.cell(state)), space.arrival(state))
    splits = (city.with_heading or {}) if space.arrival(state) else vars(city)
    moves = np.zeros(DIRECTIONS, int)
    for name in {"validation", "test"} & splits.keys():
        states, counts = splits[name]
        moves += counts[np.isin(states, alike, kind="sort"), :DIRECTIONS].sum(0)
    return Observed(int(moves.sum()), int(moves[way])) if moves.sum() >= FEWEST_MOVES else None


def _habit(city: City, state: int, way: int, habit: list[float]) -> str:
    heading, commonest = city.space.heading(state), int(np.argmax(habit))

    def go(direction: int) -> str:
        verb = "keep going" if direction == heading else "turn" if heading in range(DIRECTIONS) else "head"
        return f"{verb} {ACTIONS[direction]} ({_percent(habit[direction])})"

    if heading in range(DIRECTIONS):
        who = f"Coming from the {ACTIONS[(heading + DIRECTIONS // 2) % DIRECTIONS]}, taxis"
    else:
        who = "Taxis" if heading < 0 else "At the start of a search, taxis"
    often = "mostly" if habit[commonest] > 0.5 else "most often"
    also = "" if way == commonest else f", but may {go(way)}"
    return f"{who} that move on from here {often} {go(commonest)}{also}."


def _this_hour(
    clock: str, chance: float, habit: float, clauses: list[Clause[Region]], has_tastes: bool
) -> str:
    opening = f"At {clock} the learned policy makes that {_percent(chance)}"
    if not clauses:
        why = "no one region is a clear reason" if has_tastes else "no map is shown to sway these drivers"
        return f"{opening}, and {why}."
    gains = [chance - expit(clause.subject.without) for clause in clauses]
    added = [f"{_points(gain)} from {clause.phrase}" for gain, clause in zip(gains, clauses, strict=True)]
    if chance - habit < max(gains) / 2:
        return f"{opening}, with {listed(added)}, though other regions pull against it."
    return f"{opening}, with {listed(added)}."


def _what_drivers_did(observed: Observed | None, way: int) -> str:
    if observed is None:
        return "The held-out days have too few such moves to compare."
    moves, went = observed
    return f"On held-out days, {went:,} of {moves:,} such moves went {ACTIONS[way]} ({went / moves:.0%})."


def _points(chance: float) -> str:
    points = f"{100 * chance:.0f}" if chance >= 0.0095 else f"{max(100 * chance, 0.1):.1f}"
    return f"{points} point{'s' * (points != '1')}"


def _percent(share: float) -> str:
    """With enough digits that a small chance does not read as none, or a large one as certainty."""
    if not 0.001 <= share <= 0.999:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"
