"""Preparing into a folder: nothing is lost, nothing stale is reused, and a cluster changes nothing."""

import errno
import os
import shutil
from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.support import workers
from xgail_lib.taxi.preparing import executors, prepare, totals, workspace
from xgail_lib.taxi.preparing.counts import Statistics
from xgail_lib.taxi.reading import partitions

HEADER = "taxi,time,lat,lon,occupied\n"
ROWS = [
    f"{name},{1_704_067_200 + 60 * i},{50.05 + name / 100:.3f},{10.01 + i % 7 / 200:.3f},{i // 4 % 2}\n"
    for name in range(6)
    for i in range(16)
]


@pytest.fixture
def traces(tmp_path):
    (tmp_path / "traces.csv").write_text(HEADER + "".join(ROWS))
    return tmp_path / "traces.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "it's [a] city" / "taxi=1"


@pytest.fixture
def calls(monkeypatch):
    """Counts readings and counted partitions; counting fails once `calls["allowed"]` are done."""
    calls = Counter(allowed=1000)
    read, count = workspace.read_traces, prepare.count_partition

    def counted_read(*arguments, **options):
        calls["read"] += 1
        return read(*arguments, **options)

    def counted_count(*arguments, **options):
        if calls["count"] >= calls["allowed"]:
            raise OSError(errno.ENOSPC, "No space left on device")
        calls["count"] += 1
        return count(*arguments, **options)

    monkeypatch.setattr(workspace, "read_traces", counted_read)
    monkeypatch.setattr(prepare, "count_partition", counted_count)
    return calls


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_only_the_same_files_and_settings_are_reused(traces, out, calls):
    first = taxi.prepare_into(traces, out)
    again = taxi.prepare_into(traces, out)
    assert (calls["read"], again.notes, again.city.summary) == (1, first.notes, first.city.summary)
    assert sorted(path.name for path in out.iterdir()) == ["city.npz", "inputs.npz"]

    before = traces.stat()
    traces.write_text(traces.read_text().replace(",1\n", ",0\n", 4))
    os.utime(traces, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert traces.stat().st_size == before.st_size
    assert taxi.prepare_into(traces, out).city.summary["pickups"] == first.city.summary["pickups"] - 1
    assert taxi.prepare_into(traces, out, taxi.Settings(step=30)).city.step == 30
    in_utc = taxi.prepare_into(traces, out, taxi.Settings(step=30), taxi.ReadOptions(timezone="UTC"))
    assert in_utc.city.summary["timezone"] == "UTC"
    assert taxi.load_city(out).fingerprint() == in_utc.city.fingerprint()


def test_a_frame_is_never_taken_for_the_one_before(traces, out):
    frame = pd.read_csv(traces)
    assert taxi.prepare_into(frame, out).city.fingerprint() == taxi.prepare_city(traces).fingerprint()
    assert taxi.prepare_into(frame[frame.taxi > 0], out).city.summary["taxis"] == 5


def test_a_full_disk_leaves_the_earlier_city_and_the_rerun_resumes(traces, out, calls, monkeypatch):
    taxi.prepare_into(traces, out, taxi.Settings(step=30))
    earlier, expected = contents(out), taxi.prepare_city(traces).fingerprint()
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 5)
    monkeypatch.setattr(partitions, "MEMORY_ROWS", 5)
    monkeypatch.setattr(totals, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(workers, "MAX_THREADS", 1)
    calls.clear()
    calls["allowed"] = 2
    with pytest.raises(OSError, match="No space"):
        taxi.prepare_into(traces, out)
    assert contents(out) == earlier
    parts = len(list(out.rglob("*-of-*.0")))

    with pytest.raises(InputError):
        taxi.prepare_into(traces.with_name("typo.csv"), out)
    calls["allowed"] = 1000
    assert taxi.prepare_into(traces, out).city.fingerprint() == expected
    assert (calls["read"], calls["count"]) == (1, parts)
    assert not (out / workspace.WORK_FOLDER).exists()


@pytest.mark.parametrize("name", ["city.npz", "inputs.npz", ".xgail-work/notes.txt"])
def test_files_that_are_not_ours_are_not_overwritten(traces, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="Refusing to overwrite"):
        taxi.prepare_into(traces, out)
    assert [path.read_text() for path in out.rglob("*") if path.is_file()] == ["mine"]


def test_two_jobs_do_not_share_a_folder(traces, out):
    with workspace.open_workspace(out), pytest.raises(InputError, match="Another xgail"):
        taxi.prepare_into(traces, out)


def test_the_output_may_lie_among_the_traces(traces, calls):
    for _ in range(2):
        assert taxi.prepare_into(traces.parent, traces.parent).city.summary["rows_read"] == len(ROWS)
    assert calls["read"] == 1


def test_too_large_a_grid_is_refused_before_reading_and_leaves_nothing(traces, out, calls):
    with pytest.raises(InputError, match="past the limit"):
        taxi.prepare_into(traces, out, taxi.Settings((10, 50, 12, 52), 0.001))
    assert not calls["read"]
    assert not out.exists()


def test_default_bounds_ignore_far_fixes(traces):
    clean = taxi.prepare_city(traces)
    far = ["0,1704080000,50.9,10.8,0\n", "1,1704080000,-33.9,151.2,0\n", "2,1704080000,0,0,0\n"]
    traces.write_text(HEADER + "".join(ROWS * 3 + far))
    city = taxi.prepare_city(traces)
    assert city.grid.cell_size == clean.grid.cell_size
    assert city.grid.bounds == pytest.approx(clean.grid.bounds, abs=0.015)
    assert city.summary["dropped"]["outside the bounds"] == 2


def test_one_day_is_split_three_ways_with_no_moment_shared(small_traces):
    city = taxi.prepare_city(min(small_traces.iterdir()))
    moments = [set(split.states // city.grid.cells) for split in (city.train, city.validation, city.test)]
    assert sum(map(len, moments)) == len(set.union(*moments))
    assert [len(part) / 288 for part in moments] == pytest.approx([0.6, 0.2, 0.2], abs=0.04)


@pytest.mark.slow
@settings(max_examples=8)
@given(
    st.permutations(ROWS + ROWS[:5] + ["1,1704067260,50.2,10.02,1\n", "1,noon,50,10,0\n"]), st.integers(1, 4)
)
def test_row_order_files_and_partitions_do_not_change_the_city(tmp_path_factory, rows, files):
    folder = tmp_path_factory.mktemp("shuffled")
    (folder / "whole.csv").write_text(HEADER + "".join(sorted(rows)))
    expected = taxi.prepare_city(folder / "whole.csv")
    for index in range(files):
        (folder / f"part{index}.csv").write_text(HEADER + "".join(rows[index::files]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partitions, "PARTITION_ROWS", 100 // files)
        city = taxi.prepare_city(sorted(folder.glob("part*")))
    assert city.fingerprint() == expected.fingerprint()
    assert (
        city.summary["rows_read"]
        == len(rows)
        == city.summary["rows_kept"] + sum(city.summary["dropped"].values())
    )


@pytest.mark.slow
def test_a_cluster_gives_the_same_city_even_if_a_worker_dies(small_traces, tmp_path, monkeypatch):
    from distributed import LocalCluster

    chosen = taxi.Settings(drivers="top-fifth")
    expected = taxi.prepare_city(small_traces, chosen).fingerprint()
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 15_000)
    last_wish, count = tmp_path / "die once", prepare.count_partition

    def count_or_die(partition, **options):
        try:
            last_wish.unlink()
        except FileNotFoundError:
            return count(partition, **options)
        os._exit(1)

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        assert (
            taxi.prepare_into(small_traces, tmp_path / "a", chosen, scheduler=address).city.fingerprint()
            == expected
        )
        shutil.rmtree(tmp_path / "a")
        last_wish.touch()
        monkeypatch.setattr(prepare, "count_partition", count_or_die)
        taxi.prepare_into(small_traces, tmp_path / "a", chosen, scheduler=address)
    assert not last_wish.exists()
    assert taxi.load_city(tmp_path / "a").fingerprint() == expected

    monkeypatch.setattr(executors, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        taxi.prepare_into(small_traces, tmp_path / "b", scheduler=address)


def test_counts_merged_in_many_blocks_equal_the_plain_sum(small_traces, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 20_000)
    monkeypatch.setattr(totals, "LEAST_BLOCK_KEYS", 50)
    monkeypatch.setattr(totals, "WAITING_BYTES", 100_000)
    compared = []

    def add_both_ways(count, parts, *rest):
        total, plain = totals.add_up(count, parts, *rest), Statistics.total(list(map(count, parts)))
        np.testing.assert_equal(asdict(total), asdict(plain))
        compared.append(len(parts))
        return total

    monkeypatch.setattr(prepare, "add_up", add_both_ways)
    taxi.prepare_city(small_traces)
    assert compared[0] > 2


def test_a_changed_layer_is_laid_again(traces, out, tmp_path):
    layer = tmp_path / "events.csv"
    for value in (1, 7):
        layer.write_text(f"lat,lon,value\n50.07,10.021,{value}\n")
        city = taxi.prepare_into(traces, out, taxi.Settings(layers={"events": layer})).city
        assert city.layers[0].values.max() == value
