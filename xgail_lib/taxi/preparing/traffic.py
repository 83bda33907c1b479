"""The sums behind the traffic maps, for each half hour and cell."""

import numpy as np

from xgail_lib.taxi.preparing.episodes import Ticks, steps_since
from xgail_lib.taxi.preparing.fixes import STANDING_SPEED
from xgail_lib.taxi.world.city import MIDFARE_SECONDS, SUMS, TRAFFIC_SUMS
from xgail_lib.taxi.world.tally import Tally

VACANT, BOARDED, MIDFARE = range(3)


def sum_traffic(
    ticks: Ticks, cell: np.ndarray, counted: np.ndarray, key: np.ndarray, pickups: np.ndarray
) -> Tally:
    """A row of `SUMS` for each key: `key` has one for each tick, and `pickups` one for each pickup."""
    tick = np.flatnonzero(counted & ticks.continues)
    keys, row = _number(np.concatenate([key[tick], pickups]))
    steps_in_fare = steps_since(ticks.vacant | ~np.roll(ticks.continues, 1))
    stage = np.where(ticks.vacant, VACANT, BOARDED + (steps_in_fare * ticks.step > MIDFARE_SECONDS))
    where = row[: len(tick)] * 3 + stage[tick]

    def by_stage(weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(where, weights, 3 * len(keys)).reshape(-1, 3).T.astype(np.int64)

    driven = np.rint(ticks.driven[tick])
    is_moving = driven >= STANDING_SPEED * ticks.step
    steps, moving = by_stage(), by_stage(is_moving)
    staged = (by_stage((cell[:-1] != cell[1:])[tick]), by_stage(driven * is_moving), moving, steps - moving)
    sums = {"pickups": np.bincount(row[len(tick) :], minlength=len(keys)), "seeking": steps[VACANT]}
    for name, stages in zip(TRAFFIC_SUMS[1:], staged, strict=True):
        sums[name] = stages.sum(0)
        sums[f"occupied_{name}"] = stages[BOARDED] + stages[MIDFARE]
        sums[f"midfare_{name}"] = stages[MIDFARE]
    return Tally(keys, np.stack([sums[name] for name in SUMS], 1))


def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `np.unique(keys, return_inverse=True)` gives, without its sort."""
    used = np.zeros(keys.max(initial=0) + 1, bool)
    used[keys] = True
    distinct = np.flatnonzero(used)
    rank = np.empty(len(used), np.int32)
    rank[distinct] = np.arange(len(distinct))
    return distinct, rank[keys]
