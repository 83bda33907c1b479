"""The sums behind the traffic maps, for each half hour and cell."""

import numpy as np

from xgail_lib.taxi.preparing.episodes import Ticks, steps_since
from xgail_lib.taxi.preparing.fixes import STANDING_SPEED
from xgail_lib.taxi.world.city import MIDFARE_SECONDS, SUMS
from xgail_lib.taxi.world.tally import Tally

VACANT, BOARDED, MIDFARE = range(3)


def sum_traffic(
    ticks: Ticks, cell: np.ndarray, counted: np.ndarray, key: np.ndarray, pickups: np.ndarray
) -> Tally:
    """A row of `SUMS` for each key: `key` has one for each tick, and `pickups` one for each pickup."""
    tick = np.flatnonzero(counted & ticks.continues)
    keys, row = _number(np.concatenate([key[tick], pickups]))
    fare_is_old = steps_since(ticks.vacant | ~np.roll(ticks.continues, 1)) > MIDFARE_SECONDS // ticks.step
    driven = np.rint(ticks.driven)
    stage = (~ticks.vacant).astype(np.int8) + fare_is_old
    kind = (stage * 2 + (driven >= STANDING_SPEED * ticks.step)) * 2 + (cell != np.roll(cell, -1))
    where = kind[tick].astype(np.int64) * len(keys) + row[: len(tick)]

    # Both are (stage, is moving, leaves its cell, key).
    steps, metres = (
        np.bincount(where, weights, 12 * len(keys)).reshape(3, 2, 2, len(keys))
        for weights in (None, driven[tick])
    )
    by_stage = {
        "visits": steps[:, :, 1].sum(1),
        "metres": metres[:, 1].sum(1).astype(np.int64),
        "moving": steps[:, 1].sum(1),
        "standing": steps[:, 0].sum(1),
    }
    sums = {
        "pickups": np.bincount(row[len(tick) :], minlength=len(keys)),
        "seeking": steps[VACANT].sum((0, 1)),
    }
    for name, stages in by_stage.items():
        sums[f"midfare_{name}"] = stages[MIDFARE]
        sums[f"occupied_{name}"] = stages[BOARDED] + stages[MIDFARE]
        sums[name] = stages[VACANT] + sums[f"occupied_{name}"]
    return Tally(keys, np.stack([sums[name] for name in SUMS], 1))


def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `np.unique(keys, return_inverse=True)` gives, without its sort."""
    used = np.zeros(keys.max(initial=0) + 1, bool)
    used[keys] = True
    distinct = np.flatnonzero(used)
    rank = np.empty(len(used), np.int32)
    rank[distinct] = np.arange(len(distinct))
    return distinct, rank[keys]
