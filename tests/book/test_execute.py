import os
import subprocess

import jupytext
import nbformat
import pytest
from nbformat import v4

from book.tools import chapters, execute
from xgail_lib.course.outputs import FIGURES
from xgail_lib.errors import InputError

QUICK = {"profile": "quick", "device": "cpu", "budget": 1.0}
HEAD = '# %% tags=["parameters"]\nprofile, device, budget = "unset", "auto", 1.0\n\n# %%\n'


def chapter(folder, code):
    script = folder / "01_small.py"
    script.write_text(HEAD + code)
    return script, script.with_suffix(".ipynb")


@pytest.mark.slow
def test_two_runs_write_the_same_bytes_and_pass_the_parameters(tmp_path):
    code = (
        "import sys, time\nprint(profile, flush=True)\nprint(time.time(), file=sys.stderr)\nprint(device)\n"
    )
    script, paired = chapter(tmp_path, code)
    execute.update(script, **QUICK)
    first = paired.read_bytes()
    execute.update(script, **QUICK)
    assert paired.read_bytes() == first
    assert [[output.text for output in cell.outputs] for cell in chapters.read(paired).cells] == [
        [],
        ["quick\ncpu\n"],
    ]


def ran(loss=0.123456, said="0.12", picture="AAAA", alt="A line", source="x = 1"):
    outputs = [
        v4.new_output("display_data", {FIGURES: {"figures": {"loss": loss}}}),
        v4.new_output("stream", name="stdout", text=f"The loss is {said}.\n"),
        v4.new_output("display_data", {"image/png": picture}, metadata={"image/png": {"alt": alt}}),
    ]
    return v4.new_notebook(cells=[v4.new_code_cell(source, outputs=outputs, id="cell-0")])


@pytest.mark.parametrize(
    ("run", "keep", "kept"),
    [
        ({"loss": 0.123461, "said": "0.13", "picture": "BBBB"}, True, True),
        ({"loss": 0.123461}, False, False),
        ({"loss": 0.13}, True, False),
        ({"said": "0.15"}, True, False),
        ({"alt": "A curve"}, True, False),
        ({"source": "x = 2"}, True, False),
    ],
)
def test_only_another_processors_rounding_leaves_a_notebook_as_it_is(run, keep, kept, tmp_path, monkeypatch):
    script, paired = chapter(tmp_path, "")
    chapters.write(paired, ran())
    monkeypatch.setattr(execute, "execute", lambda script, **parameters: ran(**run))
    execute.update(script, keep, **QUICK)
    assert chapters.read(paired).cells == (ran() if kept else ran(**run)).cells


def git(folder, *arguments):
    settings = ("user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false")
    options = [part for setting in settings for part in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True)


def committed(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for step in (("init",), ("add", "."), ("commit", "--message", "Start")):
        git(folder, *step)
    return folder


def test_an_edit_to_the_library_is_noticed(tmp_path):
    committed(tmp_path, {"xgail_lib/style.py": b"colour = 'red'\n"})
    assert execute.library_is_as_committed(tmp_path)
    (tmp_path / "xgail_lib/style.py").write_text("colour = 'blue'\n")
    assert not execute.library_is_as_committed(tmp_path)


def test_a_clone_with_windows_line_ends_has_the_bytes_that_the_manifest_hashes(tmp_path):
    names = (".gitattributes", "data/manifest.json", "data/pacman/agent_distances.safetensors")
    files = {name: (chapters.ROOT / name).read_bytes() for name in names}
    git(tmp_path, "clone", "--config", "core.autocrlf=true", committed(tmp_path / "origin", files), "clone")
    assert [name for name in names if (tmp_path / "clone" / name).read_bytes() != files[name]] == []


def test_an_edit_to_the_notebook_stops_the_run_until_it_is_carried_over(tmp_path, monkeypatch):
    script, paired = chapter(tmp_path, "x = 1\n")
    chapters.write(paired, notebook := jupytext.read(script))
    script.write_text(HEAD + "x = 2\n")
    execute.check_no_edit_is_lost(script)  # only the source changed, so nothing would be lost

    notebook.cells[1].source = "x = 'mine'"
    nbformat.write(notebook, paired)
    before = paired.read_bytes()
    monkeypatch.setattr(chapters, "scripts", lambda numbers: {1: script})
    with pytest.raises(InputError, match=r"01_small\.ipynb was edited"):
        execute.main()
    assert paired.read_bytes() == before

    jupytext.write(notebook, script, fmt="py:percent")
    execute.check_no_edit_is_lost(script)


@pytest.mark.slow
def test_an_edit_saved_during_the_run_is_kept(tmp_path):
    save = "nbformat.write(v4.new_notebook(cells=[v4.new_code_cell('mine')]), {!r})"
    script, paired = chapter(tmp_path, "")
    chapter(tmp_path, "import nbformat\nfrom nbformat import v4\n" + save.format(str(paired)))
    with pytest.raises(InputError, match="was edited"):
        execute.update(script, **QUICK)
    assert chapters.read(paired).cells[0].source == "mine"


@pytest.mark.slow
def test_a_failing_chapter_leaves_its_notebook_whole(tmp_path):
    script, paired = chapter(tmp_path, "1 / 0\n")
    chapters.write(paired, jupytext.read(script))
    before = paired.read_bytes()
    with pytest.raises(InputError, match=r"(?s)01_small\.py failed.*ZeroDivisionError"):
        execute.update(script, **QUICK)
    assert paired.read_bytes() == before


def test_a_damaged_notebook_is_not_overwritten(tmp_path):
    script, paired = chapter(tmp_path, "x = 1\n")
    paired.write_text('{"cells": [<<<<<<< half of a merge')
    with pytest.raises(InputError, match="is not a notebook"):
        execute.check_no_edit_is_lost(script)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"numbers": [99]}, "no chapter 99"),
        ({"profile": "fast"}, "quick or full"),
        ({"profile": "full", "budget": 0.1}, "would spoil data/"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(options, message, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.delattr(execute, "update")
    with pytest.raises(InputError, match=message):
        execute.main(**options)
