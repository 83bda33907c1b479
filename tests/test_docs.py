"""What the README and the taxi reference say must be so."""

import re
from pathlib import Path

import pytest

from xgail_lib.course import records
from xgail_lib.course.records import all_figures

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def run_examples(text):
    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", text):
        exec(example, names)
    return names


def test_the_readmes_figures_are_the_recorded_ones():
    rows, figures = re.findall(r"\| ([\d.,]+) \| `([\w.]+)` \|", README), all_figures()
    assert len(rows) > 5
    for shown, name in rows:
        assert shown == f"{figures[name]:,.{len(shown.partition('.')[2])}f}", name


def test_the_contributors_study_is_recorded(tmp_path, monkeypatch):
    page = (ROOT / "book/contributing.md").read_text(encoding="utf-8")
    study = run_examples(re.sub(r"(?m)^   ", "", page))["opening"]
    monkeypatch.setattr(records, "data_dir", lambda: tmp_path)
    assert records.record(study, records.Lab("cpu", budget=0.002)).figures["pacman.opening_score"] > 0
    assert (tmp_path / "results" / "pacman_opening.json").exists()


def test_the_readmes_links_lead_to_files():
    links = re.findall(r"\]\(([^)]+)\)", README)
    assert links and [link for link in links if not (ROOT / link).is_file()] == []


def test_the_readmes_example_finds_the_cells_that_it_says():
    signed = run_examples(README)["found"].signed[0]
    assert signed[2:5, 2:5].min() > 10 * abs(signed[5:]).max()


@pytest.mark.slow
def test_the_taxi_references_example_runs():
    names = run_examples((ROOT / "book/taxi_reference.md").read_text(encoding="utf-8"))
    assert names["ideal"].output > 0.5 and names["found"].signed.shape == (10, 5, 15, 15)
