import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from book.tools import chapters, manifest, verify
from book.tools.tolerance import same_text
from xgail_lib.course.outputs import FIGURES
from xgail_lib.errors import InputError
from xgail_lib.viz import EXPLORER


@pytest.mark.parametrize(
    ("new", "old", "same"),
    [
        ("loss 0.124", "loss 0.123", True),
        ("loss 0.126", "loss 0.123", False),
        ("48%", "47%", True),
        ("49%", "47%", False),
        ("1,001 games", "1,000 games", False),
        ("1.0001e-03", "1.0002e-03", True),
        ("-0.40", "0.40", False),
        ("north 0.5", "south 0.5", False),
        ("0.5", "0.5 0.5", False),
        ("Figure of 1.868", "Figure of 1.815", True),
        ("Figure of 2.100", "Figure of 1.815", False),
        ("1.868", "1.815", False),
    ],
)
def test_the_tolerance_forgives_only_last_digits(new, old, same):
    assert same_text(new, old) == same


def shows(now, stored, count=1):
    output = new_output("display_data", stored)
    return new_code_cell(f"display({now!r}, raw=True)", outputs=[output], execution_count=count)


def figures(**values):
    return {FIGURES: {"figures": values}}


def explorer(state, text):
    return {"text/html": f'<div class="{EXPLORER}">{state}</div>', "text/plain": text}


@pytest.mark.slow
def test_nbval_fails_on_what_changed_and_on_nothing_else(tmp_path):
    printed = [new_output("stream", text="0.50\n")]
    passing = [
        shows(figures(score=0.50001, games=3), figures(score=0.5, games=3)),
        shows(explorer("AB", "heads north"), explorer("AC", "heads north")),
        new_code_cell("print('0.51')", outputs=printed, execution_count=1),
    ]
    failing = [
        shows(figures(score=0.51), figures(score=0.5)),
        shows(figures(games=1001), figures(games=1000)),
        shows(figures(score=0.5), figures(score=0.5, gone=1)),
        shows(explorer("AB", "heads south"), explorer("AB", "heads north")),
        shows({"text/markdown": "| 0.6 |"}, {"text/markdown": "| 0.3 |"}),
        new_code_cell("print('0.55')", outputs=printed, execution_count=1),
        new_code_cell("pass", outputs=printed, execution_count=1),
        new_code_cell("never_executed = True"),
    ]
    nbformat.write(new_notebook(cells=passing + failing), tmp_path / "cases.ipynb")
    shutil.copy(chapters.NOTEBOOKS / "conftest.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "-v", "--nbval", "--nbval-current-env"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    verdicts = re.findall(r"Cell \d+ (PASSED|FAILED|ERROR)", report)
    assert verdicts == ["PASSED"] * len(passing) + ["FAILED"] * (len(failing) - 1) + ["ERROR"], report


@pytest.mark.slow
def test_verify_tells_recomputed_from_stored_and_changes_nothing(toy, capsys):
    def contents():
        return [path.read_bytes() for path in (*manifest.files().values(), toy.with_suffix(".ipynb"))]

    before = contents()
    verify.verify([toy])
    table = capsys.readouterr().out
    assert re.search(r"toy\.steps +1000 +- +read from a stored run", table)
    assert re.search(r"toy\.score +0\.25 +0\.25 +recomputed: agrees", table)
    assert contents() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["weights", "results/toy_scoring.json", "stranger"])
def test_verify_fails_on_a_changed_or_new_file(toy, name):
    with (Path("data") / name).open("a") as file:
        file.write(" ")
    with pytest.raises(InputError, match=f"differ from the manifest: {name}"):
        verify.verify([toy])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "message"), [("scoring", "differs from its record"), ("training", "not the stored one")]
)
def test_verify_fails_on_a_changed_record_even_if_the_manifest_follows(toy, study, message):
    path = Path(f"data/results/toy_{study}.json")
    record = json.loads(path.read_bytes())
    path.write_text(json.dumps(record | {"figures": {k: 2 * v for k, v in record["figures"].items()}}))
    manifest.refresh(toy.parent)
    with pytest.raises(InputError, match=message):
        verify.verify([toy])


@pytest.mark.slow
def test_verify_fails_when_the_source_was_never_executed(toy):
    toy.write_text(toy.read_text().replace("It scores", "It always scores"))
    with pytest.raises(InputError, match="is not the executed"):
        verify.verify([toy])
