"""The reference page's examples run as written."""

import re
from pathlib import Path

import pytest

from xgail_lib.pacman import parse

PAGE = (Path(__file__).parents[2] / "book" / "pacman_reference.md").read_text(encoding="utf-8")


def run(containing):
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if containing in block)
    exec(code, {})


@pytest.mark.slow
@pytest.mark.parametrize("example", ["describe(agent, ram)", "recorder.sight", "learned.speak"])
def test_an_example_prints_sentences(example, capsys):
    run(example)
    assert parse(capsys.readouterr().out.lstrip("['"))


@pytest.mark.slow
def test_the_audit_finds_the_flaw_and_the_film_is_written(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("pacman.audit")
    assert "She seems blind to the red ghost" in capsys.readouterr().out
    assert (tmp_path / "game.gif").read_bytes().startswith(b"GIF")
