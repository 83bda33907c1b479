"""What `pyproject.toml` declares and what `requirements.lock` pins fit together."""

import tomllib
from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from book.tools import chapters, lowest

PROJECT = tomllib.loads((chapters.ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PINS = (line.split("==") for line in (chapters.ROOT / "requirements.lock").read_text().split())
LOCK = {canonicalize_name(name): version for name, version in PINS}


def test_the_lock_pins_each_dependency_within_its_range():
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    for requirement in (Requirement(line) for group in groups for line in group):
        if requirement.name != PROJECT["name"]:
            assert LOCK[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_lock_installs_on_the_oldest_python_that_is_declared():
    oldest = PROJECT["requires-python"].removeprefix(">=")
    locked = [found for found in distributions() if LOCK.get(canonicalize_name(found.name)) == found.version]
    needs = {found.name: SpecifierSet(found.metadata["Requires-Python"] or "") for found in locked}
    assert needs and [name for name, pythons in needs.items() if oldest not in pythons] == []


def test_the_lowest_versions_are_the_ranges_lower_ends(tmp_path):
    (tmp_path / "pyproject.toml").write_text("""
        [project]
        dependencies = ["duckdb>=1.4.4,<2", "torch>=2.6", "tzdata"]
        [project.optional-dependencies]
        pacman = ["ale-py>=0.12"]
        notebooks = []
        cluster = []
        book = ["nbval>=0.11"]
    """)
    assert lowest.lowest_pins(tmp_path / "pyproject.toml") == ["duckdb==1.4.4", "ale-py==0.12"]
