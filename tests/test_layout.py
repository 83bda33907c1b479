"""Imports run one way, and training and explaining need only what a bare GPU machine has."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import xgail_lib

ABOVE_SUBJECTS = {"viz", "pipeline", "exercises", "cli"}
FORBIDDEN = {
    "explain": ABOVE_SUBJECTS | {"taxi", "pacman"},
    "taxi": ABOVE_SUBJECTS | {"pacman"},
    "pacman": ABOVE_SUBJECTS | {"taxi"},
    "viz": ABOVE_SUBJECTS - {"viz"},
}


@pytest.mark.parametrize("part", FORBIDDEN)
def test_imports_run_one_way(part):
    imported = set()
    for path in (Path(xgail_lib.__file__).parent / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {prefix + alias.name for alias in node.names}
    ours = {name.split(".")[1] for name in imported if name.startswith("xgail_lib.")}
    assert part in ours and not ours & FORBIDDEN[part]


@pytest.mark.slow
def test_training_and_explaining_need_no_reader_or_plotter():
    program = """
import sys
sys.modules.update(dict.fromkeys(["duckdb", "gymnasium", "matplotlib", "typer", "pandas", "ale_py"]))
from xgail_lib import taxi
city = taxi.load_city()
policy = taxi.train(city, taxi.Recipe(steps=1), progress=False).policy
print(taxi.important_traffic(policy, taxi.Observer(city), city.test.states[0], n_masks=10).importance.shape)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(10, 5, 15, 15)\n"
