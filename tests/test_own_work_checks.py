"""The checks of chapters 12 and 13 pass the book's solutions, and catch the likely slips."""

from pathlib import Path

import jupytext
import numpy as np
import pytest
import torch

from xgail_lib import explain
from xgail_lib.exercises import WrongAnswer, own_work

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def solution(name, right="", wrong=""):
    cells = [cell for script in NOTEBOOKS.glob("1[23]_*.py") for cell in jupytext.read(script).cells]
    [source] = [cell.source for cell in cells if cell.source.startswith(f"def {name}(")]
    assert right in source
    names = {"np": np, "torch": torch, "explain": explain}
    exec(source.replace(right, wrong), names)
    return names[name]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", own_work.__all__)
def test_the_solution_passes_whatever_the_seed(name, seed):
    assert getattr(own_work, name)(solution(name), np.random.default_rng(seed)) is None


@pytest.mark.parametrize(
    ("name", "right", "wrong", "hint"),
    [
        ("region_effect", "seen.clone()", "seen", "a copy"),
        ("region_effect", "seen[channel].mean()", "seen.mean()", "that one channel"),
        ("region_effect", "[:, :8]", "", "take no part"),
        ("region_effect", " - moves[:, direction]", "", "odds, not chances"),
        ("culprit", "importance.argmax()", "abs(importance).argmax()", "signed"),
        ("culprit", "importance.argmax()", "int(patch.argmax())", "brightest"),
    ],
)
def test_a_slip_gets_its_hint(name, right, wrong, hint):
    with pytest.raises(WrongAnswer, match=hint):
        getattr(own_work, name)(solution(name, right, wrong), np.random.default_rng(0))
