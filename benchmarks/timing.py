"""Timing sides against each other, in processor seconds: other work on the machine barely moves those."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from xgail_lib.course.records import with_interval


class Disagreement(Exception):
    """Two sides gave different answers, so their times say nothing."""


def agree(holds: Any, what: str) -> None:
    if not holds:
        raise Disagreement(f"The two sides disagree on {what}, so nothing was recorded.")


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """Processor seconds of one call, and its answer."""
    started = time.process_time()
    answer = job()
    return time.process_time() - started, answer


def race(sides: Mapping[str, Callable[[], Any]], rounds: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Each side's seconds in each round, and its answer. Sides take turns, after a round to warm up."""
    answers = {name: side() for name, side in sides.items()}
    seconds = np.array([[timed(side)[0] for side in sides.values()] for _ in range(rounds)])
    return dict(zip(sides, seconds.T, strict=True)), answers


def ratio(name: str, slower: np.ndarray, faster: np.ndarray) -> dict[str, float]:
    """The geometric mean of the ratios in each round, with its 95% interval."""
    return {key: float(np.exp(value)) for key, value in with_interval(name, np.log(slower / faster)).items()}


def medians(prefix: str, seconds: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {f"{prefix}.{side}.seconds": float(np.median(values)) for side, values in seconds.items()}
