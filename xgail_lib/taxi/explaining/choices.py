"""A model of the drivers' own choices of direction, with each place's habit held fixed.

    P(direction d) is proportional to exp(habit[cell, heading, d] + taste . x[cell, period, d]),

where x holds the maps' means on that side of the taxi. Habit takes up whatever is the same all week, so a
taste shows only in how choices shift as the maps change through the day. We take one Newton step from no
taste at all, which needs no iteration and is near the maximum of the likelihood for modest tastes.

The days are parted in two halves, and each half's choices meet the other half's maps, so that no move is
explained by its own trace. How far the two halves' maps agree then tells signal from noise, and undoes the
shrinking of a taste that a noisy map would cause. (One half's map is an instrument for the other's.)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from xgail_lib.errors import InputError
from xgail_lib.taxi.explaining.measures import PERIOD_HALF_HOURS, log_maps
from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, TRAIN, City
from xgail_lib.taxi.world.folds import CAB_FOLDS, DAY_FOLDS, FoldedMoves
from xgail_lib.taxi.world.grid import DIRECTIONS, action_of
from xgail_lib.taxi.world.states import HEADINGS

RINGS = {"inner": (1, 2), "outer": (3, 7)}  # cells from the taxi; 7 is the edge of the policy's window
EDGE = RINGS["outer"][1]
DISTRICT = 4  # cells along a side


class Sums(NamedTuple):
    """What some moves tell of the tastes. A feature is one map in one ring."""

    score: np.ndarray  # (features,): chosen less expected, the likelihood's gradient at no taste
    information: np.ndarray  # (features, features): its curvature, one half's maps against the other's
    variance: np.ndarray  # (features,): the diagonal of the same within one half's maps, noise and all
    spread: np.ndarray  # (features,): the diagonal of `information` if habit took nothing up
    by_days: np.ndarray  # (folds, features): `score` by fold of days
    by_cabs: np.ndarray
    moves: np.ndarray


class Fitted(NamedTuple):
    """Tastes in log odds for each usual difference between directions, and how far they are in doubt."""

    tastes: np.ndarray  # (features,)
    # For "days", "cabs" and "places": the tastes' covariance, and its degrees of freedom.
    doubts: dict[str, tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Choices:
    """`Sums` for each district, from which a model with any few of the maps is fitted at once."""

    districts: Sums  # each entry has a first axis of districts
    day_shares: np.ndarray  # of all moves, by fold
    cab_shares: np.ndarray

    def features(self, maps: list[int]) -> np.ndarray:
        """The features of some maps, by map and then by ring."""
        return (np.array(maps)[:, None] * len(RINGS) + np.arange(len(RINGS))).ravel()

    def reliability(self, maps: list[int]) -> np.ndarray:
        """(maps, rings): the share of a map's changes through the day that both halves of the days show."""
        common = self.districts.information.sum(0).diagonal()
        shares = common / np.maximum(self.districts.variance.sum(0), 1e-9)
        return shares[self.features(maps)].reshape(len(maps), -1)

    def changes(self, index: int) -> bool:
        """Does a map ever shift from one side of a taxi to another? If not, habit takes all of it up."""
        variance = self.districts.variance.sum(0)[self.features([index])] / self.districts.moves.sum()
        return bool(variance.max() > 1e-8)

    def fit(self, maps: list[int]) -> Fitted:
        """The tastes for some maps, each with the others held fixed."""
        used, parts = self.features(maps), self.districts
        # In units of each feature's standard deviation between the directions that taxis take.
        unit = np.sqrt(np.maximum(parts.spread.sum(0)[used] / parts.moves.sum(), 1e-12))
        scores = parts.score[:, used] / unit
        informations = parts.information[:, used[:, None], used] / np.outer(unit, unit)
        score, information = scores.sum(0), informations.sum(0)
        inverse = np.linalg.pinv(information)
        tastes = inverse @ score

        doubts: dict[str, tuple[np.ndarray, float]] = {}
        for name, by_fold, shares in (
            ("days", parts.by_days, self.day_shares),
            ("cabs", parts.by_cabs, self.cab_shares),
        ):
            folds = int(np.count_nonzero(shares))
            if folds > 1:
                shifts = (by_fold.sum(0)[:, used] / unit - np.outer(shares, score)) @ inverse.T
                doubts[name] = (shifts.T @ shifts * folds / (folds - 1), folds - 1)
        # Whatever else draws drivers lies over a map here and there by chance, on every day alike. Only
        # leaving out whole districts shows how much. A few busy ones count as no more than a few.
        without = (np.linalg.pinv(information - informations) @ (score - scores)[..., None])[..., 0]
        effective = parts.moves.sum() ** 2 / (parts.moves**2).sum()
        doubts["places"] = ((without - tastes).T @ (without - tastes), max(effective - 1, 1))
        return Fitted(tastes, doubts)


def count_choices(city: City) -> Choices:
    """Set every move of a city beside the maps round it."""
    moves = city.moves_by_fold()
    if moves is None:
        raise InputError("An earlier release prepared this city, without headings. Prepare it again.")
    if not len(moves.cell):
        raise InputError("No vacant taxi ever leaves its cell, so there is no choice of direction to model.")
    maps = np.stack([log_maps(city, held_out) for held_out in (False, True)]).astype(np.float32)
    row, column = np.divmod(moves.cell, city.grid.columns)
    district = row // DISTRICT * city.grid.columns + column // DISTRICT
    order = np.argsort(district, kind="stable")
    sides = Sides(maps, city.reachable)
    parts = [
        sum_district(FoldedMoves(*(values[within] for values in moves)), sides)
        for within in np.split(order, np.flatnonzero(np.diff(district[order])) + 1)
    ]
    return Choices(
        Sums(*map(np.array, zip(*parts, strict=True))),
        np.bincount(moves.day_fold, moves.count, DAY_FOLDS) / moves.count.sum(),
        np.bincount(moves.cab_fold, moves.count, CAB_FOLDS) / moves.count.sum(),
    )


class Sides:
    """The mean of each map over the reachable cells on each side of a taxi, in each of `RINGS`."""

    def __init__(self, maps: np.ndarray, reachable: np.ndarray) -> None:
        """`maps` are (halves, periods, rows, columns, maps)."""
        self.halves, self.periods, _, self.columns, _ = maps.shape
        down, across = np.indices((2 * EDGE + 1, 2 * EDGE + 1)) - EDGE
        distance = np.maximum(np.abs(down), np.abs(across))
        rings = np.stack([(first <= distance) & (distance <= last) for first, last in RINGS.values()])
        self._sectors = rings & (action_of(down, across) == np.arange(DIRECTIONS)[:, None, None, None])
        self._reachable = sliding_window_view(np.pad(reachable, EDGE), down.shape)
        # Centred, so that a side with no street counts as average.
        centred = maps - maps[:, :, reachable].mean(2)[:, :, None, None]
        self._maps = np.pad(centred.transpose(2, 3, 0, 1, 4), [(EDGE, EDGE)] * 2 + [(0, 0)] * 3)

    def __call__(self, cell: int) -> np.ndarray:
        """(halves, periods, 8, features)."""
        row, column = divmod(cell, self.columns)
        inside = (self._sectors & self._reachable[row, column]).astype(np.float32)
        weights = inside / np.maximum(inside.sum((2, 3), keepdims=True), 1)
        window = self._maps[row : row + 2 * EDGE + 1, column : column + 2 * EDGE + 1]
        means = np.tensordot(weights, window, 2)  # direction, ring, half, period, map
        return means.transpose(2, 3, 0, 4, 1).reshape(self.halves, self.periods, DIRECTIONS, -1)


def sum_district(moves: FoldedMoves, sides: Sides) -> Sums:
    """The sums of some moves, which must hold all of those from their cells."""
    cells, cell = np.unique(moves.cell, return_inverse=True)
    half = (SPLIT_OF_FOLD[moves.day_fold] != TRAIN).astype(int)
    # A group of moves shares one habit. Its axes are cell, half and heading.
    shape = (len(cells), sides.halves, HEADINGS, sides.periods, DIRECTIONS)
    index = (cell, half, moves.heading, moves.half_hour // PERIOD_HALF_HOURS, moves.direction)
    key = np.ravel_multi_index(index, shape)
    counts = np.bincount(key, moves.count, np.prod(shape)).reshape(shape).astype(np.float32)

    total = np.maximum(counts.sum((-2, -1), keepdims=True), 1)
    habit = counts.sum(-2, keepdims=True) / total  # each direction's share of the group's moves
    when = counts.sum(-1, keepdims=True) / total  # and each period's
    expected = (total * when * habit).reshape(-1, 1)

    def contrasts(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x less its mean over the directions, and that again less its mean over the periods."""
        between = x - habit[..., None, :] @ x
        changing = between - np.einsum("...pd,...pdf->...df", when, between)[..., None, :, :]
        return between.reshape(len(expected), -1), changing.reshape(len(expected), -1)

    own = np.stack([sides(int(cell)) for cell in cells])[:, :, None]
    (own_between, own_changing), (between, changing) = contrasts(own), contrasts(own[:, ::-1])
    weighted = expected * changing

    def score_by(fold: np.ndarray, folds: int) -> np.ndarray:
        return csr_array((moves.count, (fold, key)), (folds, len(expected))) @ changing

    return Sums(
        score=counts.ravel() @ changing,
        information=(weighted.T @ own_changing).astype(float),
        variance=np.einsum("mf,mf->f", weighted, changing),
        spread=np.einsum("mf,mf->f", expected * between, own_between),
        by_days=score_by(moves.day_fold, DAY_FOLDS),
        by_cabs=score_by(moves.cab_fold, CAB_FOLDS),
        moves=np.array(moves.count.sum(), float),
    )
