"""The record of measured figures in `data/results/`.

A study is a function from a `Lab` to a `Result`. `measure` runs one, and `record` stores what it found,
with seed, settings, run time and hardware. Pages quote figures from these records; nobody types one.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.support.shipped import data_dir
from xgail_lib.support.storage import write_atomically


@dataclass(frozen=True)
class Lab:
    """Where a study runs, and what share of its full size it may spend."""

    device: str = "auto"
    budget: float = 1.0
    scratch: Path = Path("_build/checkpoints")

    def scaled(self, count: int, least: int = 1) -> int:
        """`count` steps, games or cases at the full budget; never fewer than `least`."""
        return max(least, round(count * self.budget))


@dataclass(frozen=True)
class Result:
    """Named `figures` such as `taxi.gap_closed`, and the `details` (curves, examples) behind pictures."""

    figures: dict[str, float]
    seed: int | list[int] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    hardware: str = ""


Study = Callable[[Lab], Result]


def recorded_as(name: str) -> Callable[[Study], Study]:
    """Name a study's file in `data/results/`, so that the study can move without losing its record."""

    def named(study: Study) -> Study:
        study.record_name = name  # type: ignore[attr-defined]
        return study

    return named


def measure(study: Study, lab: Lab) -> Result:
    """Run a study, and stamp its result with the time and hardware that it took, unless it did so."""
    from xgail_lib.support.devices import hardware  # it imports torch, which `xgail results` does not need

    start = time.perf_counter()
    result = study(lab)
    seconds = result.seconds or time.perf_counter() - start
    return replace(result, seconds=seconds, hardware=result.hardware or hardware(lab.device))


def record(study: Study, lab: Lab) -> Result:
    """Run a study and store its result, replacing the one before."""
    text = json.dumps(_plain(asdict(measure(study, lab))), indent=1, allow_nan=False)
    write_atomically(record_path(study), f"{text}\n".encode())
    return recorded(study)


def recorded(study: Study) -> Result:
    """The stored result of a study."""
    return _read(record_path(study))


def all_figures() -> dict[str, float]:
    """Every recorded figure, by name."""
    records = map(_read, sorted((data_dir() / "results").glob("*.json")))
    return dict(sorted(pair for result in records for pair in result.figures.items()))


def with_interval(name: str, samples: Sequence[float] | np.ndarray) -> dict[str, float]:
    """The mean of independent samples as `name`, with its 95% t interval as `name.low` and `name.high`."""
    from xgail_lib.support.intervals import mean_interval  # SciPy is slow to import

    mean, low, high = mean_interval(samples)
    return {name: mean, f"{name}.low": low, f"{name}.high": high}


def with_intervals(prefix: str, samples: Mapping[str, Any]) -> dict[str, float]:
    """`with_interval` for each named set of samples, as `prefix.name`."""
    return {
        k: v for name, values in samples.items() for k, v in with_interval(f"{prefix}.{name}", values).items()
    }


def record_path(study: Study) -> Path:
    if not hasattr(study, "record_name"):
        raise InputError(f"The study {study.__name__} has no record. Name one with @recorded_as.")
    return data_dir() / "results" / f"{study.record_name}.json"


def _read(path: Path) -> Result:
    try:
        return Result(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it, or run `make reproduce`.") from error


def _plain(value: Any) -> Any:
    """JSON's own types, with floats cut to the six digits that any measurement here can support."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value
