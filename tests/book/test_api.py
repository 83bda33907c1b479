"""The API page shows any plain-text docstring as it was written, and builds without a warning."""

import subprocess
import sys

import pytest
import yaml
from bs4 import BeautifulSoup

from book.tools import api, chapters

SHOWN = [
    "awkward(x, *rest, scale=2.5)",
    "pi(a|s) times |x| of *args and **options, trailing_, [1]_, codes, :role:text and a lone ` mark:",
    "an indented formula, y = a * b and the text after it::",
    ".. no directive ---",
    "- one item on two lines 1. not a list",
    "width: int = 3 # in cells",
    '"north", # up the page',
    "In cells: width squared.",
    "low: float # the smaller",
    "One of UP.",
    "('first_', '*second')",
]


@pytest.mark.slow
def test_docstrings_fields_and_constants_are_shown_as_written(tmp_path):
    settings = yaml.safe_load((chapters.ROOT / "_config.yml").read_bytes())["sphinx"]["config"]
    configuration = [f"{key} = {value!r}" for key, value in settings.items() if key.startswith("autodoc")]
    configuration += ["from book.tools.api import register as setup", "extensions = ['myst_parser']"]
    (tmp_path / "conf.py").write_text("\n".join(configuration))
    (tmp_path / "index.md").write_text(f"# API\n\n{api.entries('tests.book.sample_module')}\n")
    build = [sys.executable, "-m", "sphinx", "-W", "-n", "-q", tmp_path, tmp_path / "html"]
    done = subprocess.run(build, cwd=chapters.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    page = BeautifulSoup((tmp_path / "html" / "index.html").read_bytes(), "html.parser")
    text = " ".join(page.get_text().split())
    assert "Text before\n    an indented formula" in page.get_text()
    assert [part for part in SHOWN if part not in text] == []
    assert [part for part in ("undocumented", "Alias for", "Settings(", "immutable") if part in text] == []
