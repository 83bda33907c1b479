"""Analysing the questionnaire's answers as the paper does (Wang and others, section 5.1.2)."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtr

from xgail_lib.errors import InputError

ARMS, TASKS, TRIALS = ("rules", "learned"), ("verbal", "visual"), 10
_COLUMNS = ("session", "arm", "task", "trial", "rating")


@dataclass(frozen=True)
class Comparison:
    """Mean ratings with their standard errors over people, and the paired t-test of verbal minus visual."""

    people: int
    verbal: float
    verbal_error: float
    visual: float
    visual_error: float
    t: float
    p: float


def analyse_answers(folder: str | Path) -> dict[str, Comparison]:
    """Compare the two tasks within each arm, from a folder of the CSV files that participants saved."""
    paths = sorted(path for path in Path(folder).glob("*") if path.suffix.lower() == ".csv")
    if not paths:
        raise InputError(
            f"There are no .csv files in {folder}. Give the folder that holds the saved answers."
        )
    return {arm: compare(*np.transpose(people)) for arm, people in read_answers(paths).items()}


def compare(verbal: Any, visual: Any) -> Comparison:
    """Paired t-test on each person's mean ratings: t = mean(d) / (sd(d) / √n), with d = verbal - visual."""
    ratings = np.array([verbal, visual, np.subtract(verbal, visual)], dtype=float)
    people = ratings.shape[1]
    if people < 2 or np.ptp(ratings[2]) < 1e-9:
        raise InputError("A paired t-test needs, in each arm, two or more people whose differences vary.")
    means, errors = ratings.mean(axis=1).tolist(), (ratings.std(axis=1, ddof=1) / np.sqrt(people)).tolist()
    t = means[2] / errors[2]
    return Comparison(people, means[0], errors[0], means[1], errors[1], t, p_value(t, people - 1))


def p_value(t: float, degrees_of_freedom: int) -> float:
    """Two-sided."""
    return float(2 * stdtr(degrees_of_freedom, -abs(t)))


def read_answers(paths: Iterable[Path]) -> dict[str, list[list[float]]]:
    """For each arm, each person's mean verbal and visual rating. A file handed in twice counts once."""
    sessions: dict[tuple[str, str], dict[tuple[str, str], int]] = defaultdict(dict)
    for path in paths:
        for session, arm, task, trial, rating in _rows(path):
            if sessions[arm, session].setdefault((task, trial), int(rating)) != int(rating):
                raise InputError(f"{path} disagrees with another row on trial {trial} of session {session}.")
    people = defaultdict(list)
    for (arm, session), answers in sorted(sessions.items()):
        ratings = [[rating for (kind, _), rating in answers.items() if kind == task] for task in TASKS]
        if any(len(given) != TRIALS for given in ratings):
            raise InputError(f"Session {session} lacks {TRIALS} ratings for each task. Take its file out.")
        people[arm].append(np.mean(ratings, axis=1).tolist())
    return dict(people)


def _rows(path: Path) -> Iterator[list[str]]:
    # Only the participant's code can be other than ASCII, and the analysis does not use it.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines() or [""]
    reader = csv.DictReader(lines, delimiter=max(",;\t", key=lines[0].count), restval="")
    if not set(_COLUMNS) <= set(reader.fieldnames or ()):
        raise InputError(f"{path} is not a file of answers: it needs the columns {', '.join(_COLUMNS)}.")
    for row in reader:
        _, arm, task, _, rating = cells = [row[column].strip() for column in _COLUMNS]
        if arm in ARMS and task in TASKS and rating in list("1234567"):
            yield cells
        elif any(cells):
            raise InputError(
                f"{path}, line {reader.line_num}: expected an arm, a task and a rating from 1 to 7."
            )
