"""Analysing the questionnaire's answers as the paper does (Wang and others, section 5.1.2)."""

import codecs
import csv
import re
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
    raw = path.read_bytes()
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    text = raw.decode(encoding, errors="replace").replace("\ufeff", "")
    lines = text.strip().splitlines() or [""]
    skipped = int(len(lines) > 1 and lines[0].startswith("sep="))  # Excel's hint
    lines = lines[skipped:]
    reader = csv.DictReader(lines, delimiter=max(",;\t", key=lines[0].count), restval="")
    if not set(_COLUMNS) <= set(reader.fieldnames or ()):
        raise InputError(f"{path} is not a file of answers: it needs the columns {', '.join(_COLUMNS)}.")
    for row in reader:
        _, arm, task, _, rating = cells = [row[column].strip() for column in _COLUMNS]
        if arm in ARMS and task in TASKS and _RATING.fullmatch(rating):
            yield [*cells[:-1], rating[0]]
        elif any(cells) and tuple(cells) != _COLUMNS:  # files pasted together repeat the header
            raise InputError(
                f"{path}, line {reader.line_num + skipped}: expected an arm, a task and a rating from 1 to 7."
            )
