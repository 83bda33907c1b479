"""The command as users call it."""

import json
import shutil
import subprocess
import sys

import pytest

from xgail_lib import taxi


def xgail(*arguments):
    command = [sys.executable, "-c", "from xgail_lib.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def refusal(*arguments):
    done = xgail(*arguments)
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.slow
def test_prepare_train_and_explain(small_traces, tmp_path):
    summary = json.loads(xgail("prepare", small_traces, "--out", tmp_path, "--json").stdout)
    assert summary["rows_read"] == summary["rows_kept"] + sum(summary["dropped"].values()) == 12 * 5 * 1440
    assert sum(summary["action_counts"]) == summary["decisions"]
    assert "learned policy" in xgail("train", tmp_path, "--steps", 20).stdout
    assert "north-east" in xgail("explain", tmp_path, "--at", "1.04,1.04", "--time", "18:50").stdout
    assert str(tmp_path / "report.html") in xgail("report", tmp_path).stdout
    assert "Time zone" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not list(tmp_path.glob(".*"))
    assert "earlier strategy" in xgail("train", tmp_path, "--steps", 10).stdout
    again = ("prepare", small_traces, "--out", tmp_path)
    assert "earlier city" not in xgail(*again).stdout
    assert "earlier city" in xgail(*again, "--step", 120).stdout


@pytest.mark.slow
def test_the_readers_options_reach_it(tmp_path):
    rows = [f"Zoë;01/02/2024 09:0{i};50,0{i}1;10,01;{'frei' if i < 4 else 'voll'}\n" for i in range(8)]
    (tmp_path / "t.csv").write_text("Wagen;Zeit;Nord;Ost;Zustand\n" + "".join(rows), encoding="cp1252")
    options = (
        "--columns id=1,time=Zeit,lat=3,lon=ost,occupied=5 --vacant frei --occupied voll --encoding cp1252"
    )
    command = ("prepare", tmp_path / "t.csv", "--out", tmp_path / "city", *options.split())
    assert "--day-first" in refusal(*command)
    assert "Time zone: Europe/Berlin, looked up" in xgail(*command, "--day-first", "--drivers", "Zoë").stdout
    assert taxi.load_city(tmp_path / "city").summary["days"]["train"] == ["2024-02-01"]
    assert "Read times as UTC" in xgail(*command, "--day-first", "--times-in", "UTC").stdout


def test_results_can_be_narrowed_by_a_prefix():
    everything, some = (json.loads(xgail("results", *start, "--json").stdout) for start in ([], ["pacman."]))
    assert "pacman.score" in some and "taxi.gap_closed" in everything.keys() - some.keys()
    assert "No figure" in refusal("results", "tetris")


def test_help_imports_nothing_heavy():
    code = "import sys, xgail_lib.cli; sys.exit(bool({'numpy', 'duckdb', 'torch'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_bad_input_gets_one_line_and_leaves_earlier_output_whole(small_traces, small_city, tmp_path):
    small_city.save(tmp_path / "city")
    (tmp_path / "empty.csv").touch()
    archive = shutil.make_archive(tmp_path / "cut", "gztar", small_traces)
    with (tmp_path / "cut.tar.gz").open("r+b") as file:
        file.truncate(50_000)
    for path in (tmp_path / "missing.csv", tmp_path / "empty.csv", archive):
        assert str(path).rsplit("/", 1)[1] in refusal("prepare", path, "--out", tmp_path / "city")
    assert "outside the grid" in refusal("explain", tmp_path / "city", "--at", "5,5", "--time", "10:00")
    (tmp_path / "city" / "checkpoint.safetensors").write_bytes(b"half a file")
    assert "damaged" in refusal("train", tmp_path / "city")
    assert taxi.load_city(tmp_path / "city").fingerprint() == small_city.fingerprint()
