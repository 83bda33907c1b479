import os
import zipfile

import numpy as np
import pytest

from xgail_lib.errors import InputError
from xgail_lib.support import storage

ARRAYS = {"a/counts": np.arange(600).reshape(2, -1), "flags": np.array([True, False])}


@pytest.fixture(params=["npz", "safetensors"])
def path(request, tmp_path):
    path = tmp_path / f"thing.{request.param}"
    storage.save(path, "thing", ARRAYS, {"name": "é"})
    return path


def assert_whole(path):
    np.testing.assert_equal(storage.load(path, "thing"), (ARRAYS, {"name": "é"}))


def test_damage_anywhere_is_noticed_or_harmless(path):
    whole, noticed = path.read_bytes(), 0
    for at in range(0, len(whole), 23):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert_whole(path)
            except InputError:
                noticed += 1
    assert noticed > 1.8 * len(whole) / 23


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        storage.save(path, "thing", {})
    assert_whole(path)
    assert list(path.parent.iterdir()) == [path]


def test_another_kind_of_file_is_neither_read_nor_overwritten(path):
    with pytest.raises(InputError, match="holds a thing"):
        storage.load(path, "city")
    with pytest.raises(InputError, match="Refusing to overwrite"):
        storage.save(path, "city", {})
    assert_whole(path)


def test_objects_are_never_pickled(path):
    with pytest.raises(ValueError, match="pickle"):
        storage.save(path, "thing", {"objects": np.array([None])})
    assert_whole(path)


def test_a_file_that_the_first_release_wrote_under_numpy_2_1_opens(tmp_path):
    path = tmp_path / "thing.npz"
    storage.save(path, "thing", ARRAYS, {"name": "é"})
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)
    assert_whole(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    monkeypatch.setattr(storage, "FORMAT", 0)
    with pytest.raises(InputError, match="Upgrade"):
        storage.load(path, "thing")
