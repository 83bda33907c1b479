"""Archives are read whole or refused, and can neither choose where they land nor fill the disk."""

import gzip
import io
import tarfile
import zipfile

import polars as pl
import pytest

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import ReadOptions, read_traces, unpack


def as_tar(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = tarfile.SYMTYPE, str(content)
                archive.addfile(member)
    return buffer.getvalue()


def as_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


PACKED = {
    "a.csv.gz": lambda content: gzip.compress(content),
    "a.zip": lambda content: as_zip({"days/a.csv": content, "__MACOSX/days/._a.csv": b"\0"}),
    "a.tar.gz": lambda content: as_tar({"./a.csv": content}, "w:gz"),
    "a.tar.xz": lambda content: as_tar({"a.csv": content}, "w:xz"),
    "nested.tgz": lambda content: as_tar({"a.zip": as_zip({"a.csv.gz": gzip.compress(content)})}, "w:gz"),
}


@pytest.mark.parametrize("name", PACKED)
def test_an_archive_is_read_whole_or_not_at_all(name, fleet, write, read):
    content = PACKED[name](fleet.text().encode())
    assert read(write(content, name)).rows == fleet.rows
    for length in (len(content) // 2, len(content) - 3):
        with pytest.raises(InputError, match=f"{name} is cut off"):
            read(write(content[:length], name))


def test_a_tar_cut_between_two_members_is_refused(fleet, write, read):
    first = fleet.text().encode().ljust(4096, b"\n")
    with pytest.raises(InputError, match="cut off"):
        read(write(as_tar({"a.csv": first, "b.csv": first})[: 512 + 4096], "a.tar"))


def test_cut_off_parquet_and_workbooks_are_refused(fleet, write, read):
    buffer = io.BytesIO()
    pl.DataFrame(fleet.rows, orient="row").write_parquet(buffer)
    for content, name in (
        (buffer.getvalue()[:-9], "a.parquet"),
        (as_zip({"xl/a.xml": b"<a/>"})[:-9], "a.xlsx"),
    ):
        with pytest.raises(InputError, match="cut off"):
            read(write(content, name))


@pytest.mark.parametrize("pack", [as_tar, as_zip])
def test_members_cannot_land_outside_the_scratch_folder(pack, fleet, write, tmp_path):
    content = fleet.text().encode()
    members = {"../" * depth + "up.csv": content for depth in range(1, 4)} | {f"{tmp_path}/root.csv": content}
    if pack is as_tar:
        members = {"link": tmp_path, "secret.csv": write(content), "link/through.csv": content} | members
    scratch = tmp_path / "a" / "scratch"
    traces = read_traces(write(pack(members), f"a.{pack.__name__[3:]}"), ReadOptions(), scratch)
    assert traces.rows_read == 60 * sum(isinstance(member, bytes) for member in members.values())
    assert all(path.parent in traces.partitions for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", PACKED)
def test_an_archive_that_swells_past_the_limit_is_refused(name, write, monkeypatch, tmp_path):
    monkeypatch.setattr(unpack, "ALWAYS_ALLOWED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read_traces(write(PACKED[name](bytes(3 * 2**20)), name), ReadOptions(), tmp_path)
    assert not any(tmp_path.iterdir())


def test_archives_nested_without_end_are_refused(write, read):
    content = b"rows"
    for _ in range(unpack.MAX_DEPTH + 2):
        content = as_zip({"a.zip": content})
    with pytest.raises(InputError, match="archives deep"):
        read(write(content, "a.zip"))
