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
    assert sorted(path.name for path in tmp_path.iterdir()) == ["city.npz", "strategy-default.safetensors"]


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
