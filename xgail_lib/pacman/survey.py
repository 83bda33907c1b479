"""Analysing the questionnaire's answers as the paper does (Wang and others, section 5.1.2)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from xgail_lib.errors import InputError
from xgail_lib.support.tables import read_table

ARMS, TASKS, TRIALS = ("rules", "learned"), ("verbal", "visual"), 10
_COLUMNS = ("session", "arm", "task", "trial", "rating")
_LITTER = (".", "~$")  # how macOS and Excel begin the names of their own files
_RATING = re.compile(r"[1-7]([.,]0+)?")  # a spreadsheet may add decimals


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
    found = (path for path in Path(folder).glob("*") if not path.name.startswith(_LITTER))
    paths = sorted(path for path in found if path.suffix.lower() == ".csv")
    if not paths:
        raise InputError(
            f"There are no .csv files in {folder}. Give the folder that holds the saved answers."
        )
    comparisons = {}
    for arm, people in read_answers(paths).items():
        try:
            comparisons[arm] = compare(*np.transpose(people))
        except InputError as error:
            raise InputError(
                f"{error} The {arm} arm has {len(people)}. Collect more answers, or take its files out."
            ) from None
    if not comparisons:
        raise InputError(f"The .csv files in {folder} hold no ratings.")
    return comparisons


def compare(verbal: Any, visual: Any) -> Comparison:
    """Paired t-test on each person's mean ratings: t = mean(d) / (sd(d) / √n), with d = verbal - visual."""
    if len(verbal) < 2 or np.ptp(np.subtract(verbal, visual)) < 1e-9:
        raise InputError("A paired t-test needs, in each arm, two or more people whose differences vary.")
    test = stats.ttest_rel(verbal, visual)
    figures = (
        np.mean(verbal),
        stats.sem(verbal),
        np.mean(visual),
        stats.sem(visual),
        test.statistic,
        test.pvalue,
    )
    return Comparison(len(verbal), *map(float, figures))


def p_value(t: float, degrees_of_freedom: int) -> float:
    """Two-sided."""
    return float(2 * stats.t.sf(abs(t), degrees_of_freedom))


def read_answers(paths: Iterable[Path]) -> dict[str, list[list[float]]]:
    """For each arm, each person's mean verbal and visual rating. A file handed in twice counts once."""
    sessions: dict[tuple[str, str], dict[tuple[str, str], int]] = defaultdict(dict)
    source = {}
    for path in paths:
        for session, arm, task, trial, rating in _rows(path):
            source[arm, session] = path
            if sessions[arm, session].setdefault((task, trial), int(rating)) != int(rating):
                raise InputError(f"{path} disagrees with another row on trial {trial} of session {session}.")
    people = defaultdict(list)
    for (arm, session), answers in sorted(sessions.items()):
        ratings = [[rating for (kind, _), rating in answers.items() if kind == task] for task in TASKS]
        if any(len(given) != TRIALS for given in ratings):
            raise InputError(
                f"{source[arm, session]} lacks {TRIALS} ratings for each task in session {session}. "
                "Take that session out."
            )
        people[arm].append(np.mean(ratings, axis=1).tolist())
    return dict(people)


def _rows(path: Path) -> Iterator[list[str]]:
    # Only the participant's code can be other than ASCII, and the analysis does not use it.
    for line, row in read_table(path, _COLUMNS, errors="replace").items():
        _, arm, task, _, rating = cells = [row[column] for column in _COLUMNS]
        if arm in ARMS and task in TASKS and _RATING.fullmatch(rating):
            yield [*cells[:-1], rating[0]]
        elif any(cells) and tuple(cells) != _COLUMNS:  # files pasted together repeat the header
            raise InputError(f"{path}, line {line}: expected an arm, a task and a rating from 1 to 7.")
