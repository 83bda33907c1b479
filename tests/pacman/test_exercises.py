"""Each check passes the chapter's own solution on unseen cases, and refuses the likely mistakes."""

import ast
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from xgail_lib import pacman
from xgail_lib.exercises import WrongAnswer
from xgail_lib.exercises import pacman as checks
from xgail_lib.pacman import survey
from xgail_lib.pacman.learned.scoring import bleu

SOLUTIONS = {
    node.name: ast.unparse(node)
    for script in (Path(__file__).parents[2] / "notebooks").glob("*.py")
    for node in ast.parse(script.read_text(encoding="utf-8")).body
    if isinstance(node, ast.FunctionDef) and node.name in checks.__all__
}


def solution(name, old="", new=""):
    assert old in SOLUTIONS[name]
    names = {"np": np, "pacman": pacman, "survey": survey, "Counter": Counter}
    exec(SOLUTIONS[name].replace(old, new), names)
    return names[name]


@pytest.mark.parametrize(
    ("name", "old", "new", "hint"),
    [
        ("food_left", "('dot', 'pellet')", "('dot',)", "Pellets count"),
        ("food_left", "('dot', 'pellet')", "('dot', 'pellet', 'ghost')", "Ghosts do not"),
        ("lead_saliency", "lead[1:] - lead[0]", "lead[0] - lead[1:]", "without the object minus"),
        ("lead_saliency", "np.delete(q, action, axis=1).max(axis=1)", "q[:, q[0].argsort()[-2]]", "afresh"),
        ("share_of_lead", "1 - lead_without", "lead_without", "share lost"),
        ("share_of_lead", "q[:, action]", "q.max(axis=1)", "Keep the move"),
        ("bleu_1", "(said & wanted).total()", "sum(said[word] for word in wanted)", "as many times"),
        ("bleu_1", "penalty * ", "", "short sentence"),
        ("side_shares", "'upper'", "'above'", "both of its sides"),
        ("side_shares", "one.kind == 'ghost'", "'ghost' in one.kind", "only the dangerous"),
        ("study_power", "< 0.05", "< 0.1", "two-sided"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_solution_passes_and_a_slip_gets_its_hint(name, old, new, hint, seed):
    check = getattr(checks, name)
    check(solution(name), np.random.default_rng(seed))
    with pytest.raises(WrongAnswer, match=hint):
        check(solution(name, old, new), np.random.default_rng(seed))


def test_bleu_by_hand_agrees_with_sacrebleu():
    said, wanted = "eat the the dot left", "eat the dot on the far right"
    assert solution("bleu_1")(said, wanted) == pytest.approx(bleu([said], [wanted])[0])
