"""What a user may choose about how traces become a city."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.places import Place


@dataclass(frozen=True)
class Settings:
    """How to turn traces into decisions. What is left as None is chosen from the data.

    `drivers` names the experts: None for the whole fleet, some taxi ids, or "top-fifth" or "bottom-fifth"
    by share of working time occupied. The traffic maps then come from the other taxis.
    """

    bounds: tuple[float, float, float, float] | None = None  # west, south, east, north
    cell_size: float | None = None  # degrees
    step: int | None = None  # seconds between decisions
    day_classes: int = 2
    holidays: tuple[date, ...] = ()  # counted as Sundays
    drivers: str | Sequence[str] | None = None
    places: tuple[Place, ...] = ()
    roads: Path | None = None  # GeoJSON; without it, a cell is reachable if taxis visit it
    layers: Mapping[str, Path] = field(default_factory=dict, hash=False)  # the user's own maps, by name

    def __post_init__(self) -> None:
        if self.step is not None and not (isinstance(self.step, int) and 5 <= self.step <= 600):
            raise InputError(f"The step must be a whole number of seconds from 5 to 600, not {self.step}.")
        if self.day_classes not in (2, 7):
            raise InputError(f"There can be 2 day classes (weekday, weekend) or 7, not {self.day_classes}.")
