"""Do drivers turn toward pickups that are unusual for that place and hour?

A map of the usual week cannot tell a taste from a habit. A surprise can: it is new that day, so no habit
holds it. Two placebos show what else could pass for a response. The next half hour has not happened yet,
but shares any event that lasts. Another day shares only the place, the hour and, if it can, the weekday.
"""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from xgail_lib.course.records import Lab, Result, recorded, recorded_as, with_intervals
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.taxi.world.city import day_class
from xgail_lib.taxi.world.grid import DIRECTIONS, SLOT_SECONDS, SLOTS, STAY, Grid, action_of
from xgail_lib.taxi.world.states import HEADINGS, NO_HEADING

WINDOWS = ("past", "future", "other_day")
WINDOW_SLOTS = 6
REACH = 2  # cells
HABIT_SLOTS, HABIT_PRIOR = 36, 30  # three hours; imagined moves that follow the coarser table
FIRST_DAY, FULL_DAYS = date(2008, 5, 17), range(1, 23)
# The weights that simulated drivers give to the surprise of the last half hour, and to the true demand.
WORLDS = {"indifferent": (0.0, 0.0), "responding": (0.05, 0.0), "informed": (0.0, 0.3)}


class Pickups(NamedTuple):
    """A slot is five minutes, counted from the first day's midnight."""

    taxi: np.ndarray
    slot: np.ndarray
    cell: np.ndarray


class Moves(NamedTuple):
    taxi: np.ndarray
    slot: np.ndarray
    cell: np.ndarray
    heading: np.ndarray
    direction: np.ndarray


@recorded_as("taxi_surprises")
def surprises(lab: Lab) -> Result:
    """The test on San Francisco. Without the archive, the last record stands."""
    if (archive := san_francisco.archive()) is None:
        return recorded(surprises)
    from xgail_lib.taxi.preparing.episodes import arrivals

    midnight = int(datetime.combine(FIRST_DAY, time(), ZoneInfo(san_francisco.TIMEZONE)).timestamp())
    moves, pickups, taxis = [], [], 0
    for driving, decisions in san_francisco.drives(archive):
        ticks, moved = driving.ticks, decisions.action < DIRECTIONS
        columns = (ticks.taxi + taxis, (ticks.time - midnight) // SLOT_SECONDS, driving.cell)
        choices = (arrivals(decisions)[0][moved], decisions.action[moved])
        moves.append([*(column[decisions.tick[moved]] for column in columns), *choices])
        pickups.append([column[ticks.picks_up] for column in columns])
        taxis += int(ticks.taxi.max()) + 1
    dates = [FIRST_DAY + timedelta(day) for day in FULL_DAYS]
    classes = [day_class(6 if day in san_francisco.HOLIDAYS else day.weekday(), 2) for day in dates]
    all_moves = Moves(*np.concatenate(moves, 1))
    found = responses(
        all_moves,
        Pickups(*np.concatenate(pickups, 1)),
        san_francisco.GRID,
        dict(zip(FULL_DAYS, classes, strict=True)),
    )
    counts = {"days": len(dates), "moves": int(np.isin(all_moves.slot // SLOTS, FULL_DAYS).sum())}
    figures = with_intervals("taxi.surprise", found) | {f"taxi.surprise.{k}": v for k, v in counts.items()}
    return Result(figures, None, {"reach": REACH, "window_slots": WINDOW_SLOTS}, found)


@recorded_as("taxi_simulated_surprises")
def simulated_surprises(lab: Lab) -> Result:
    """The same test on simulated drivers who ignore demand, respond to recent pickups, or know demand."""
    days, taxis = lab.scaled(22, least=4), lab.scaled(120, least=10)
    figures: dict[str, float] = {}
    for world, (responds, knows) in WORLDS.items():
        town = eventful_town(responds, knows, days, taxis, minutes=lab.scaled(720, least=120))
        found = responses(*town, dict.fromkeys(range(days), 0))
        figures |= with_intervals(f"taxi.surprise.simulated.{world}", found)
    figures["taxi.surprise.simulated.planted"] = WORLDS["responding"][0]
    return Result(figures, 0, {"days": days, "taxis": taxis, "worlds": WORLDS})


def responses(moves: Moves, pickups: Pickups, grid: Grid, days: dict[int, int]) -> dict[str, list[float]]:
    """For each of the `days`, given with its class: the log odds that a direction gains from a surprise.

    A surprise is (pickups - usual) / sqrt(usual + 1), by other cabs within `REACH` cells that way. Each of
    `WINDOWS` is fitted beside the other two. `alone` is the past by itself, and `lead` is past less future.
    """
    sectors, slots = _sectors(grid), (max(pickups.slot.max() // SLOTS, *days) + 1) * SLOTS
    counts = np.bincount(pickups.slot * grid.cells + pickups.cell, minlength=slots * grid.cells)
    past, future = _windows(counts.reshape(slots, -1).astype(np.float32))
    habit, own = _habit(moves, days), _OwnPickups(pickups, grid)
    found: dict[str, list[float]] = {name: [] for name in (*WINDOWS, "alone", "lead")}
    for day, kind in days.items():
        alike = [other for other in days if days[other] == kind and other != day]
        placebo = min(alike, key=lambda other: ((other - day) % 7 != 0, abs(other - day)))
        rest = [other for other in alike if other != placebo]
        today = np.flatnonzero(moves.slot // SLOTS == day)
        taxi, slot, cell, _, direction = (column[today] for column in moves)
        features = []
        for totals, when, offset in (
            (past, day, -WINDOW_SLOTS),
            (future, day, 1),
            (past, placebo, -WINDOW_SLOTS),
        ):
            seen, usual = totals[when], totals[rest].mean(0)
            usual *= (seen.sum(1, keepdims=True) + 1) / (
                usual.sum(1, keepdims=True) + 1
            )  # a busy day is no news
            seen, usual = (
                (part @ sectors).reshape(SLOTS, -1, DIRECTIONS)[slot % SLOTS, cell] for part in (seen, usual)
            )
            seen -= own.by_direction(taxi, slot + (when - day) * SLOTS + offset, cell)
            features.append((seen - usual) / np.sqrt(usual + 1))
        weights = conditional_logit(np.stack(features, -1), habit[today], direction)
        alone = conditional_logit(features[0][..., None], habit[today], direction)[0]
        for name, value in zip(found, (*weights, alone, weights[0] - weights[1]), strict=True):
            found[name].append(float(value))
    return found


def conditional_logit(features: np.ndarray, offset: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The likeliest weights, by Newton's method, if P(d) is softmax(offset + features @ weights) over d."""
    weights, observed = (
        np.zeros(features.shape[-1]),
        features[np.arange(len(chosen)), chosen].sum(0, dtype=float),
    )
    for _ in range(4):
        chance = softmax(offset + features @ weights, 1)
        expected = np.einsum("nd,ndk->nk", chance, features)
        centred = (features - expected[:, None]).reshape(-1, len(weights))
        weights += np.linalg.solve((centred.T * chance.ravel()) @ centred, observed - expected.sum(0))
    return weights


def eventful_town(
    responds: float, knows: float, days: int, taxis: int, minutes: int, seed: int = 0
) -> tuple[Moves, Pickups, Grid]:
    """A simulated town whose demand flares up for about an hour at a time, differently each day.

    Rivals partly share the passengers, and pickups happen only where vacant taxis went, as in a real city.
    """
    rng, grid = np.random.default_rng(seed), Grid(0, 0, 0.005, 12, 12)
    sectors, neighbours = _sectors(grid).toarray(), grid.neighbours()[:, :DIRECTIONS]
    cells_that_way = np.maximum(sectors.sum(0), 1)
    noise = rng.normal(size=(minutes // 5 + 1, days, *grid.shape))
    demand = gaussian_filter(noise, (6, 0, 1, 1), mode="wrap").reshape(len(noise), days, -1)
    demand /= demand.std()
    habit = np.where(neighbours >= 0, rng.normal(0, 0.5, neighbours.shape), -np.inf)
    angle = np.arange(DIRECTIONS) * np.pi / 4
    momentum = np.vstack([np.cos(angle[:, None] - angle), np.zeros(DIRECTIONS)])

    day, taxi = np.divmod(np.arange(days * taxis), taxis)
    cell, fare_left = rng.integers(grid.cells, size=len(day)), rng.integers(12, size=len(day))
    heading, fares = np.full(len(day), NO_HEADING), np.zeros((len(demand), days, grid.cells))
    moves, pickups = [], []
    for minute in range(minutes):
        slot, vacant, place = minute // 5, fare_left == 0, day * grid.cells + cell
        if minute % 5 == 0:
            recent = fares[max(0, slot - WINDOW_SLOTS) : slot].sum(0) @ sectors
            surprise = (recent - recent.mean(0)) / np.sqrt(recent.mean(0) + 1)
            appeal = (responds * surprise + knows * demand[slot] @ sectors / cells_that_way).reshape(
                -1, DIRECTIONS
            )
        rivals = np.bincount(place[vacant], minlength=days * grid.cells)[place].clip(1)
        hailed = vacant & (
            rng.random(len(day)) < 0.1 * np.exp(0.4 * demand[slot].ravel()[place]) / np.sqrt(rivals)
        )
        seeks = vacant & ~hailed
        logits = habit[cell[seeks]] + momentum[heading[seeks]] + appeal[place[seeks]]
        direction = (logits + rng.gumbel(size=logits.shape)).argmax(1)
        columns = np.stack([taxi, day * SLOTS + slot, cell, heading])
        moves.append(np.vstack([columns[:, seeks], direction]))
        pickups.append(columns[:3, hailed])

        np.add.at(fares[slot].ravel(), place[hailed], 1)
        cell[seeks], heading[seeks] = neighbours[cell[seeks], direction], direction
        cell[hailed], heading[hailed] = rng.integers(grid.cells, size=hailed.sum()), NO_HEADING
        fare_left = np.where(hailed, rng.integers(6, 16, len(day)), np.maximum(fare_left - 1, 0))
    return Moves(*np.concatenate(moves, 1)), Pickups(*np.concatenate(pickups, 1)), grid


def _direction_to(grid: Grid, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """The direction of each cell within `REACH`; STAY for the same cell and for those further off."""
    down, across = np.subtract(grid.row_and_column(there), grid.row_and_column(here))
    return np.where(np.maximum(abs(down), abs(across)) <= REACH, action_of(down, across), STAY)


def _sectors(grid: Grid) -> sparse.csr_array:
    """(cells, cells * 8): sums a map over the cells that lie in each direction from each cell."""
    there, here = np.divmod(np.arange(grid.cells**2), grid.cells)
    direction = _direction_to(grid, here, there)
    near = direction < DIRECTIONS
    entries = np.ones(near.sum(), np.float32), (there[near], (here * DIRECTIONS + direction)[near])
    return sparse.csr_array(entries, (grid.cells, grid.cells * DIRECTIONS))


def _windows(counts: np.ndarray) -> Sequence[np.ndarray]:
    """(days, 288, cells) twice: the pickups in the half hour before each slot, and in that after it."""
    so_far = np.pad(counts, ((WINDOW_SLOTS + 1, WINDOW_SLOTS), (0, 0))).cumsum(0)
    sums = so_far[WINDOW_SLOTS:] - so_far[:-WINDOW_SLOTS]
    return [part.reshape(-1, SLOTS, counts.shape[1]) for part in (sums[: len(counts)], sums[-len(counts) :])]


def _habit(moves: Moves, days: dict[int, int]) -> np.ndarray:
    """(moves, 8): log chances from the other days' moves at the same cell and heading, then also period."""
    day, slot = np.divmod(moves.slot, SLOTS)
    kind = np.array([days.get(number, 0) for number in range(day.max() + 1)])[day]
    place = moves.cell * HEADINGS + moves.heading
    chances = np.full((len(day), DIRECTIONS), 1 / DIRECTIONS, np.float32)
    for key, prior in ((place, DIRECTIONS), ((place * 2 + kind) * SLOTS + slot // HABIT_SLOTS, HABIT_PRIOR)):
        others = _counts_like(key, moves.direction) - _counts_like(
            key * (day.max() + 1) + day, moves.direction
        )
        chances = (others + prior * chances) / (others.sum(1, keepdims=True) + prior)
    return np.log(chances)


def _counts_like(key: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """(moves, 8): the directions taken by all moves with the same key as each."""
    keys, row = np.unique(key, return_inverse=True)
    counts = np.bincount(row * DIRECTIONS + direction, minlength=len(keys) * DIRECTIONS)
    return counts.reshape(-1, DIRECTIONS).astype(np.float32)[row]


class _OwnPickups:
    """A cab's own pickups must not count: they would tell where it has been, and where it went."""

    def __init__(self, pickups: Pickups, grid: Grid) -> None:
        key = (pickups.taxi << 32) + pickups.slot
        self.keys, self.cells, self.grid = np.sort(key), pickups.cell[np.argsort(key)], grid

    def by_direction(self, taxi: np.ndarray, first_slot: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """(moves, 8): those in the half hour from `first_slot`, within reach of `cell`."""
        start, end = (np.searchsorted(self.keys, (taxi << 32) + first_slot + on) for on in (0, WINDOW_SLOTS))
        counts = np.zeros((len(taxi), DIRECTIONS + 1), np.float32)
        for number in range((end - start).max(initial=0)):
            has = np.flatnonzero(start + number < end)
            counts[has, _direction_to(self.grid, cell[has], self.cells[start[has] + number])] += 1
        return counts[:, :DIRECTIONS]
