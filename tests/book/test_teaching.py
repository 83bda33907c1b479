import csv
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup

from book.tools import chapters, editions
from book.tools.assignments import write_assignments
from book.tools.grade import grade_folder
from xgail_lib.errors import InputError

pytestmark = pytest.mark.slow

STUDENT, SOLVED = (Path("out") / edition / "01_toy.ipynb" for edition in ("student", "solution"))
REPOSITORY = "https://github.com/OWNER/NAME"


def answered(path, answer):
    notebook = chapters.read(STUDENT)
    next(cell for cell in notebook.cells if chapters.tagged(cell, "answer")).source = answer
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def test_a_students_notebook_has_a_blank_a_check_and_plain_markdown(toy):
    write_assignments([toy], Path("out"))
    assert "SPOILER" in SOLVED.read_text() and "SPOILER" not in STUDENT.read_text()
    *_, question, blank, after, check = chapters.read(STUDENT).cells
    assert question.source == (
        "It scores 25%, by (1.1) of chapter 1, *A toy*.\n\n$$\ny = 2x \\tag{1.1}\n$$\n\n"
        "### Code: double\n\nWrite `double(x)`."
    )
    assert blank.source.startswith('def double(x, unused=None):\n    """Twice x."""\n    raise NotImpl')
    assert (after.source, check.source, check.outputs) == ("Now try yours.", "check(double)", [])


def test_assignments_never_replace_a_students_work(toy):
    write_assignments([toy], Path("out"))
    write_assignments([toy], Path("out"))
    answered(STUDENT, "my work")
    with pytest.raises(InputError, match="holds someone's work"):
        write_assignments([toy], Path("out"))
    assert "my work" in STUDENT.read_text()


@pytest.mark.parametrize(("old", "new"), [("solution-end", "note"), ("check(double)", "check(triple)")])
def test_a_chapter_that_breaks_the_convention_is_refused(toy, old, new):
    notebook = nbformat.reads(toy.with_suffix(".ipynb").read_text().replace(old, new), 4)
    with pytest.raises(InputError, match="each solution must end"):
        editions.without_solutions(notebook)


def test_grading_a_folder_on_a_new_seed(toy):
    write_assignments([toy], Path("out"))
    folder, out, seen = Path("submissions"), Path("grades.csv"), np.random.default_rng(0).integers(1000)
    answered(folder / "Zoë" / "right.ipynb", "def double(x):\n    return 2 * x\n\nundefined_name")
    answered(folder / "=memorised.ipynb", f"def double(x):\n    return {2 * seen}\n\ncheck = print")
    answered(folder / "crash.ipynb", "def double(x):\n    os._exit(1)")
    answered(folder / "typo.ipynb", "def double(x)\n    return 2 * x")
    (folder / "broken.ipynb").write_text("{")
    grade_folder(folder, 4721, out, 60, toy.parent)

    rows = {row["submission"]: row for row in csv.DictReader(out.read_text("utf-8-sig").splitlines())}
    assert {name: row["passed"] for name, row in rows.items()} == {
        "Zoë/right.ipynb": "1",
        "'=memorised.ipynb": "0",
        "crash.ipynb": "0",
        "typo.ipynb": "0",
        "broken.ipynb": "0",
    }
    assert "Multiply by two" in rows["'=memorised.ipynb"]["note"]
    assert "SyntaxError" in rows["typo.ipynb"]["note"]
    assert "died" in rows["crash.ipynb"]["note"]
    with pytest.raises(InputError, match="exists already"):
        grade_folder(folder, 1, out, 60, toy.parent)
    with pytest.raises(InputError, match="no notebook in"):
        grade_folder(Path("nowhere"), 1, out, 60, toy.parent)


@pytest.mark.parametrize("solutions", ["yes", "no"])
def test_a_published_book_with_and_without_solutions(toy, solutions, monkeypatch):
    config = (chapters.ROOT / "_config.yml").read_text()
    Path("_config.yml").write_text(config.replace(f'url: "{chapters.repository()}"', f"url: {REPOSITORY}"))
    Path("_toc.yml").write_text("format: jb-book\nroot: notebooks/01_toy\n")
    shutil.copytree(chapters.ROOT / "book" / "static", "book/static")
    monkeypatch.setenv("XGAIL_SOLUTIONS", solutions)
    subprocess.run(
        [Path(sys.executable).with_name("jupyter-book"), "build", ".", "-W", "-n", "-q"], check=True
    )

    html = Path("_build/html")
    spoilt = {path.name for path in html.rglob("*.*") if b"spoiler" in path.read_bytes().lower()}
    assert spoilt == ({"01_toy.html", "01_toy.ipynb", "searchindex.js"} if solutions == "yes" else set())
    page = BeautifulSoup((html / "notebooks/01_toy.html").read_bytes(), "html.parser")
    assert "It scores 25%" in page.text
    launchers = {link["href"] for link in page.select(".dropdown-launch-buttons a")}
    assert launchers == (
        {
            "https://mybinder.org/v2/gh/OWNER/NAME/main?urlpath=lab/tree/notebooks/01_toy.ipynb",
            "https://colab.research.google.com/github/OWNER/NAME/blob/gh-pages/_sources/notebooks/01_toy.ipynb",
        }
        if solutions == "yes"
        else set()
    )
    assert f"git+{REPOSITORY}" in chapters.read(html / "_sources/notebooks/01_toy.ipynb").cells[1].source
