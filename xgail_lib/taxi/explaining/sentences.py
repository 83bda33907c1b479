"""A decision in words: xGAIL's maps propose the reasons, and Pac-Man's planner keeps those that hold.

Gi* says where the traffic is unusual, and SpatialRISE which of those cells the chance of a direction depends
on. A region is named only if levelling it to the window's mean moves that chance as the clause says, and
if the taste that the clause implies holds in the other directions too.
A sentence is about what the learned policy responds to, which need not be what drivers have in mind.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from scipy import ndimage

from xgail_lib import explain
from xgail_lib.errors import InputError
from xgail_lib.explain.models import Model, changeable, evaluating, fill_values
from xgail_lib.explain.sentences import Clause, confirm, join_clauses, octant
from xgail_lib.taxi.explaining.interventions import pulls
from xgail_lib.taxi.learning.evaluation import given_a_move, predict
from xgail_lib.taxi.learning.observations import REACH, WINDOW, Observer
from xgail_lib.taxi.world.channels import CHANNELS, TRAFFIC_CHANNELS
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS

UNUSUAL = 0.8  # the Gi* score past which a cell is a hotspot or a coldspot
LEAST_EFFECT = 0.15  # levelling a region must take away this share of the odds of the direction
LEAST_PULL = 0.25  # and its channel must pull the way implied, with this share of the strongest pull
MASKS = 1000

_DOWN, _ACROSS = np.indices((WINDOW, WINDOW)) - REACH
_BEARING = octant(_ACROSS, -_DOWN)
_NEIGHBOURS = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Region:
    """Cells (15, 15) of one channel, 1 to 4, whose values are all `high`, or all low, for their window."""

    channel: int
    cells: np.ndarray
    high: bool
    where: str  # "round Powell Station", or "to the south"


@dataclass(frozen=True)
class Sentence:
    """`chance` is that of `direction` given a move; `usually` is its mean at this cell over the week."""

    text: str
    direction: int
    chance: float
    usually: float
    clauses: list[Clause[Region]]  # empty when no region passes its test
    importance: np.ndarray  # (5, 15, 15) SpatialRISE, positive where a cell raises the chance

    def evidence(self) -> list[str]:
        """What the intervention behind each clause found."""
        kept = ((clause, self.chance * (1 - clause.effect)) for clause in self.clauses)
        return [
            f"Without {clause.phrase}, the odds fall by {_percent(clause.effect)}, and the chance to "
            f"{_percent(weight / (weight + 1 - self.chance))}."
            for clause, weight in kept
        ]


def describe(
    policy: Model,
    observe: Observer,
    state: int,
    direction: int | None = None,
    *,
    least_effect: float = LEAST_EFFECT,
    least_pull: float = LEAST_PULL,
    seed: int = 0,
) -> Sentence:
    """Say why the policy would move in `direction` (0 north to 7 north-west), by default its likeliest."""
    if direction is not None and direction not in range(DIRECTIONS):
        raise InputError(f"The direction must be from 0 (north) to 7 (north-west), not {direction}.")
    seen, valid = observe(state), observe.valid(state)
    with evaluating(policy) as net, torch.no_grad():

        def heading(observations: torch.Tensor) -> torch.Tensor:
            return given_a_move(net(observations.to(net.device))).to(observations.device)

        chances = heading(seen[None])[0]
        likeliest = int(chances.argmax())
        way = likeliest if direction is None else int(direction)
        rise = explain.spatial_rise(
            heading,
            seen,
            channels=TRAFFIC_CHANNELS,
            valid=valid,
            sampler="spatial",
            threshold=UNUSUAL,
            max_size=4,
            baseline="mean",
            n_masks=MASKS,
            seed=seed,
        )
        level = fill_values(seen, "mean", changeable(seen.shape, TRAFFIC_CHANNELS, valid))
        excess = (seen - level).cpu().numpy()
        proposed = propose(excess, rise.signed[way], valid, way, _place_names(observe.city, state))
        clauses = confirm(
            in_character(proposed, pulls(policy, observe, np.array([state]))[0], least_pull),
            float(_odds(chances, way)),
            lambda regions: _odds(heading(levelled(seen, level, regions)), way).cpu(),
            least_effect=least_effect,
            overlap=lambda one, other: one.channel == other.channel,
        )
    chance, usually = float(chances[way]), float(_usual_chances(policy, observe, state)[way])
    verb = "heads" if way == likeliest else f"prefers {ACTIONS[likeliest]} but may head"
    opening = (
        f"At {observe.city.clock(state)} the learned policy, when it moves, {verb} {ACTIONS[way]} "
        f"({_percent(chance)}, usually {_percent(usually)})"
    )
    ending = (
        f", {join_clauses(_each_place_once(clauses))}."
        if clauses
        else ". No one region of traffic accounts for that."
    )
    return Sentence(opening + ending, way, chance, usually, clauses, rise.signed[way])


def propose(
    excess: np.ndarray, importance: np.ndarray, valid: np.ndarray, way: int, names: dict[tuple[int, int], str]
) -> list[Clause[Region]]:
    """For each channel, the hotspot and the coldspot that help most: ahead, and to the side or behind.

    `excess` is the observation less each channel's mean, and `importance` is signed SpatialRISE.
    """
    unusual = explain.gi_star(excess, valid=valid)
    elsewhere = (_DOWN != 0) | (_ACROSS != 0)
    clauses = []
    for channel, high, link in product(TRAFFIC_CHANNELS, (True, False), ("toward", "away from")):
        sign = 1 if high else -1
        spot = (sign * unusual[channel] > UNUSUAL) & (sign * excess[channel] > 0)
        side = way == _BEARING if link == "toward" else ~_within_45_degrees(way)
        weight = np.maximum(importance[channel], 0) * (spot & side & elsewhere)
        if weight.any():
            cells = _round_the_peak(weight)
            region = Region(channel, cells, high, _where(weight * cells, names))
            words = CHANNELS[channel - 1].high if high else CHANNELS[channel - 1].low
            clauses.append(Clause(region, link, f"{words} {region.where}"))
    return clauses


def in_character(clauses: list[Clause[Region]], pull: np.ndarray, share: float) -> list[Clause[Region]]:
    """Keep "toward long waits" only if waiting draws the policy in general, and not by one region's quirk."""
    least = share * np.abs(pull).max()
    return [clause for clause in clauses if implied_taste(clause) * pull[clause.subject.channel - 1] >= least]


def implied_taste(clause: Clause[Region]) -> int:
    """+1 if the clause implies a liking for high values of its channel, and -1 if a dislike."""
    return 1 if clause.subject.high == (clause.link == "toward") else -1


def levelled(seen: torch.Tensor, level: torch.Tensor, regions: list[Region]) -> torch.Tensor:
    """The intervention: for each region, the observation with that region alone set to its `level`."""
    changed = torch.zeros(len(regions), *seen.shape, dtype=torch.bool)
    for row, region in zip(changed, regions, strict=True):
        row[region.channel] = torch.as_tensor(region.cells)
    return torch.where(changed.to(seen.device), level, seen)


def _percent(share: float) -> str:
    """With enough digits that a small chance does not read as none, or a large one as certainty."""
    if not 0.001 <= share <= 0.999:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"


def _odds(chances: torch.Tensor, way: int) -> torch.Tensor:
    """Unlike the chance, the odds answer a push as much when the policy is nearly sure as when it is not."""
    return chances[..., way] / chances[..., [other for other in range(DIRECTIONS) if other != way]].sum(-1)


def _within_45_degrees(way: int) -> np.ndarray:
    return (_BEARING - way + 1) % DIRECTIONS <= 2


def _round_the_peak(weight: np.ndarray) -> np.ndarray:
    """The weighty cells that touch the weightiest and lie roughly the same way, so one name fits them all."""
    peak = weight.argmax()
    labels, _ = ndimage.label(
        (weight >= weight.max() / 4) & _within_45_degrees(_BEARING.flat[peak]), _NEIGHBOURS
    )
    return labels == labels.flat[peak]


def _where(weight: np.ndarray, names: dict[tuple[int, int], str]) -> str:
    """By the nearest named place that lies the same way, in or beside the region; or else by the compass."""
    down, across = (np.average(offsets, weights=weight) for offsets in (_DOWN, _ACROSS))
    bearing = octant(across, -down)
    close = ndimage.binary_dilation(weight > 0, _NEIGHBOURS) & _within_45_degrees(bearing)
    if spots := [spot for spot in names if any(spot) and close[spot[0] + REACH, spot[1] + REACH]]:
        return f"round {names[min(spots, key=lambda spot: np.hypot(spot[0] - down, spot[1] - across))]}"
    return f"to the {ACTIONS[bearing]}"


def _each_place_once(clauses: list[Clause[Region]]) -> list[Clause[Region]]:
    """Say "toward the many pickups and slow traffic round Nob Hill" without naming Nob Hill twice."""
    if len({(clause.link, clause.subject.where) for clause in clauses}) > 1:
        return clauses
    *others, last = clauses
    return [*(replace(one, phrase=one.phrase.removesuffix(f" {last.subject.where}")) for one in others), last]


def _place_names(city: City, state: int) -> dict[tuple[int, int], str]:
    """The places in a state's window, by rows south and columns east of the driver."""
    here = np.array(divmod(city.space.cell(state), city.grid.columns))
    names = {}
    for name, lat, lon in reversed(city.places):  # of two in one cell, the first listed wins
        down, across = np.divmod(city.grid.cell_of(lat, lon), city.grid.columns) - here
        if max(abs(down), abs(across)) <= REACH:
            names[int(down), int(across)] = name
    return names


def _usual_chances(policy: Model, observe: Observer, state: int) -> np.ndarray:
    """The policy's directions at this cell, each moment weighing as much as drivers moved in it."""
    space, train = observe.city.space, observe.city.train
    states, counts = train.where(
        (space.cell(train.states) == space.cell(state)) & train.counts[:, :DIRECTIONS].any(1)
    )
    weights = counts[:, :DIRECTIONS].sum(1)
    if not len(states):
        states, weights = space.week(space.cell(state)), None
    return np.average(given_a_move(predict(policy, observe, states)), 0, weights)
