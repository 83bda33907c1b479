"""Local time, and the split of days into training, validation and test."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, TEST, TRAIN, VALIDATION, day_class
from xgail_lib.taxi.world.folds import DAY_FOLDS
from xgail_lib.taxi.world.grid import SLOT_SECONDS, SLOTS

QUARTER = 900  # seconds; every time zone is a whole number of these from UTC
SLOTS_PER_QUARTER = QUARTER // SLOT_SECONDS
FEWEST_TO_DEAL = 5  # days, or else half hours, that give every split a share


@dataclass(frozen=True)
class Calendar:
    """For each quarter of an hour that holds a fix: its local time, and its fold of days."""

    quarters: np.ndarray
    moment: np.ndarray  # day class * 288 + slot
    fold: np.ndarray
    days: list[list[str]]  # the local dates that each split draws on
    dealt_by: str  # "day", "half hour" or "quarter hour"

    @property
    def split(self) -> np.ndarray:
        return SPLIT_OF_FOLD[self.fold]

    def look_up(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moment and fold of each Unix time."""
        slot = time // SLOT_SECONDS - self.quarters[0] * SLOTS_PER_QUARTER
        moment, fold = self._by_slot
        return moment[slot].astype(np.int64), fold[slot].astype(np.int64)

    @cached_property
    def _by_slot(self) -> tuple[np.ndarray, np.ndarray]:
        """Tables over the whole span of time, which are far quicker than a search."""
        moment = np.zeros((self.quarters[-1] - self.quarters[0] + 1, SLOTS_PER_QUARTER), np.int16)
        fold = np.zeros(moment.shape, np.int8)
        moment[self.quarters - self.quarters[0]] = self.moment[:, None] + np.arange(SLOTS_PER_QUARTER)
        fold[self.quarters - self.quarters[0]] = self.fold[:, None]
        return moment.ravel(), fold.ravel()


def make_calendar(
    quarters: np.ndarray, rows: np.ndarray, timezone: str, day_classes: int, holidays: Collection[date]
) -> Calendar:
    """Deal whole days to training, test and validation, 3 : 1 : 1, one day class after another.

    Days with under half the usual number of rows go to training. With fewer than five other days,
    half hours are dealt instead, or quarters if there are under five of those.
    """
    zone = ZoneInfo(timezone)
    local = [datetime.fromtimestamp(int(quarter) * QUARTER, zone) for quarter in quarters]
    classes = np.array([day_class(6 if t.date() in holidays else t.weekday(), day_classes) for t in local])
    slots = np.array([(t.hour * 3600 + t.minute * 60) // SLOT_SECONDS for t in local])
    dates = np.array([t.date().isoformat() for t in local])

    _, day = np.unique(
        [f"{kind} {name}" for kind, name in zip(classes, dates, strict=True)], return_inverse=True
    )
    rows_by_day = np.bincount(day, rows)
    usual = np.quantile(rows_by_day, 0.5, weights=rows_by_day, method="inverted_cdf")
    full = rows_by_day >= usual / 2
    halves = np.unique(quarters // 2, return_inverse=True)[1]
    if full.sum() >= FEWEST_TO_DEAL:
        dealt_by, turn = "day", np.where(full, np.cumsum(full) - 1, 0)[day]
    elif halves[-1] + 1 >= FEWEST_TO_DEAL:
        dealt_by, turn = "half hour", halves
    else:
        dealt_by, turn = "quarter hour", np.arange(len(quarters))
    fold = turn % DAY_FOLDS
    split = SPLIT_OF_FOLD[fold]
    days = [sorted(set(dates[split == which].tolist())) for which in (TRAIN, VALIDATION, TEST)]
    return Calendar(np.asarray(quarters), classes * SLOTS + slots, fold, days, dealt_by)
