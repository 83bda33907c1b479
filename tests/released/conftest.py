import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path):
    """The files that the release wrote, in a copy that the test may change."""
    with tarfile.open(Path(__file__).parent / "stored.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path
