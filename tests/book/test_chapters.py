"""What must hold of the real chapters and of `data/`, as they are stored. `make verify` re-executes them."""

import re
from collections import defaultdict
from unittest import mock

import jupytext
import pytest

from book.tools import chapters, editions, manifest
from xgail_lib.errors import InputError
from xgail_lib.exercises import SEED_VARIABLE, WrongAnswer, check

BOOK = chapters.executed()
each_chapter = pytest.mark.parametrize("stem", [script.stem for script in chapters.scripts().values()])


def test_the_manifest_is_current():
    stored = manifest.load()
    assert stored["files"] == manifest.describe_files(), "Run `make manifest`."
    assert set(stored["quick_seconds"]) == set(BOOK), "Run `make book manifest`."


@each_chapter
def test_the_notebook_is_its_source_executed(stem):
    source = jupytext.read(chapters.NOTEBOOKS / f"{stem}.py")
    assert chapters.digest(BOOK[stem]) == chapters.digest(source), "Run `make book`."
    assert all(cell.execution_count for cell in BOOK[stem].cells if cell.cell_type == "code")


@each_chapter
def test_there_are_exercises_of_each_kind_and_each_has_a_solution(stem):
    text = chapters.prose(BOOK[stem])
    kinds = re.findall(r"\{exercise\} (\w+)", text)
    assert {"Derive", "Code", "Interpret"} <= set(kinds)
    assert len(kinds) == text.count("{solution-start}")
    assert kinds.count("Code") == len(editions.asked_for(BOOK[stem]))


@each_chapter
def test_every_solution_passed_its_check(stem):
    checks = [cell for cell in BOOK[stem].cells if chapters.tagged(cell, "check")]
    printed = "".join(output.get("text", "") for cell in checks for output in cell.outputs)
    assert re.findall(r"(\w+) passes its check", printed) == editions.asked_for(BOOK[stem]) != []


@pytest.mark.slow
@each_chapter
def test_every_blank_fails_its_check_and_so_does_a_constant(stem):
    names = defaultdict(mock.Mock)  # a signature's defaults may name the chapter's variables
    for cell in editions.without_solutions(BOOK[stem]).cells:
        if chapters.tagged(cell, "answer"):
            exec(cell.source, {}, names)
    for name in editions.asked_for(BOOK[stem]):
        assert names[name].__doc__ not in (None, "None")
        with pytest.raises(WrongAnswer, match="not written yet"):
            check(names[name])
        with pytest.raises(WrongAnswer):
            check(lambda *arguments, **keywords: 0.0, name)


@each_chapter
def test_a_download_has_no_myst_left_in_it(stem):
    download = editions.for_jupyter(BOOK[stem], editions.cross_references(BOOK))
    assert re.findall(r"\{[\w:-]+\}`|```\{|:::|\$\$ \(", chapters.prose(download)) == []


def test_check_explains_its_misuse(monkeypatch):
    with pytest.raises(InputError, match="No exercise asks for a function called 'len'"):
        check(len)
    with pytest.raises(InputError, match="the function itself"):
        check(3.0)
    monkeypatch.setenv(SEED_VARIABLE, "spring")
    with pytest.raises(InputError, match="whole number"):
        check(len)
