"""Imports run one way, and training and explaining need only what a bare GPU machine has."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import xgail_lib

LIBRARY = Path(xgail_lib.__file__).parent
# A part may import itself and those in later layers, but not its neighbours in the same one.
LAYERS = [
    {"course", "cli"},
    {"exercises"},
    {"pipeline"},
    {"viz"},
    {"taxi", "pacman"},
    {"explain"},
    {"support"},
    {"errors"},
]
STAGES = [{"advising"}, {"explaining"}, {"learning", "preparing"}, {"reading"}, {"world"}]
EXCEPTIONS = {
    ("cli.py", "course.records"),  # `xgail results`
    ("taxi/world/simulate.py", "taxi.preparing.prepare"),  # `SimulatedCity.prepare`
}


def imports():
    """Each file of the library with each name that it imports from the library, as paths within it."""
    for path in sorted(LIBRARY.rglob("*.py")):
        file = path.relative_to(LIBRARY).as_posix()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, _, name in (f"{prefix}{alias.name}".partition(".") for alias in node.names):
                    if package == "xgail_lib" and (file, name.rpartition(".")[0]) not in EXCEPTIONS:
                        yield file.removesuffix(".py").split("/"), name.split(".")


def runs_backward(importer, imported, layers):
    depth = {part: number for number, layer in enumerate(layers) for part in layer}
    return importer != imported and depth[importer] >= depth[imported]


def test_imports_run_one_way():
    found = list(imports())
    assert len(found) > 100
    assert [(file, name) for file, name in found if runs_backward(file[0], name[0], LAYERS)] == []


def test_the_taxi_stages_import_one_way():
    stages = set().union(*STAGES)
    inside = [(file, name) for file, name in imports() if file[0] == name[0] == "taxi" and file[1] in stages]
    assert len(inside) > 50
    assert [(file, name) for file, name in inside if runs_backward(file[1], name[1], STAGES)] == []


def test_only_one_module_unpacks_a_state():
    by_hand = re.compile(r"states?\w* (%|//) [\w.]*cells|divmod\(states?,")
    files = [path.name for path in LIBRARY.rglob("*.py") if by_hand.search(path.read_text(encoding="utf-8"))]
    assert files == ["states.py"]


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
