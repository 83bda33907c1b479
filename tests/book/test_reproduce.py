import os
import subprocess
from pathlib import Path

import pytest

from book.tools import chapters, manifest, reproduce
from xgail_lib.errors import InputError

pytestmark = pytest.mark.slow

CHECKPOINTS, WEIGHTS = Path("_build/checkpoints"), Path("data/weights")


def test_the_manifest_ties_a_file_to_the_study_that_wrote_it(toy):
    entry = manifest.load()["files"]["weights"]
    assert (entry["chapter"], entry["seed"], entry["settings"], entry["seconds"]) == (
        1,
        3,
        {"rate": 0.1},
        600,
    )
    assert not manifest.on_a_gpu(entry)
    assert manifest.on_a_gpu({"hardware": f"NVIDIA H100, torch 2.13.0; {entry['hardware']}"})
    Path("data/stranger").touch()
    with pytest.raises(InputError, match="No executed chapter makes stranger"):
        manifest.refresh(toy.parent)


def test_reproduce_gives_its_time_resumes_and_clears_up(toy, capsys):
    os.environ.pop("XGAIL_CABSPOTTING", None)
    os.environ["INTERRUPT"] = "after the first study"
    with pytest.raises(InputError, match="failed"):
        reproduce.reproduce({1: toy}, "cpu")
    said = capsys.readouterr().out
    assert said.startswith("This takes about 10 min")
    assert "shipped statistics" in said and "doi.org" in said
    assert WEIGHTS.read_text() == "xx" and CHECKPOINTS.exists()

    del os.environ["INTERRUPT"]
    reproduce.reproduce({1: toy}, "cpu")
    assert capsys.readouterr().out.startswith("Resuming")
    assert WEIGHTS.read_text() == "xx"  # not trained again
    assert not CHECKPOINTS.exists()
    assert manifest.changed() == []


def test_make_reproduce_takes_the_path_that_is_rehearsed():
    def recipe(target):
        command = ["make", "--dry-run", "--silent", "--no-print-directory", "--old-file=.venv/ready", target]
        return subprocess.check_output(command, cwd=chapters.ROOT, text=True).split()

    assert recipe("reproduce") == [word for word in recipe("rehearse") if word != "--rehearse"]


def test_another_chapters_checkpoints_outlive_a_success(toy, monkeypatch):
    monkeypatch.setattr(reproduce.execute, "update", lambda script, **parameters: None)
    (CHECKPOINTS / "finished").mkdir(parents=True)
    (unfinished := CHECKPOINTS / "finished" / "2.begun").touch()
    reproduce.reproduce({1: toy}, "cpu")
    assert unfinished.exists()


def test_a_rehearsal_changes_nothing_and_notices_a_file_that_is_not_rewritten(toy):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    toy.write_text(toy.read_text().replace('data_dir() / "weights"', 'data_dir() / "elsewhere"'))
    before = contents()
    with pytest.raises(InputError, match=r"did not rewrite weights\.$"):
        reproduce.rehearse({1: toy}, "cpu")
    assert contents() == before
