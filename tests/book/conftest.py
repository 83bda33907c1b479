import os
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from book.tools import chapters, execute, manifest


@contextmanager
def inside(root):
    """Work in a toy book. The tools set environment variables, so those are put back too."""
    with (
        chdir(root),
        mock.patch.dict(os.environ, XGAIL_DATA=str(root / "data")),
        mock.patch.dict(manifest.WRITTEN_BY, weights="toy_training"),
    ):
        yield root / "notebooks" / "01_toy.py"


@pytest.fixture(scope="session")
def pristine_toy(tmp_path_factory):
    root = tmp_path_factory.mktemp("toy")
    for folder in ("notebooks", "data"):
        (root / folder).mkdir()
    shutil.copy(chapters.NOTEBOOKS / "conftest.py", root / "notebooks")
    with inside(root) as script:
        shutil.copy(Path(__file__).with_name("01_toy.txt"), script)
        execute.update(script, profile="full", device="cpu", budget=1.0)
        manifest.refresh(script.parent)
    return root


@pytest.fixture
def toy(pristine_toy, tmp_path):
    """The script of a one-chapter book that has been reproduced once, in the working directory."""
    with inside(shutil.copytree(pristine_toy, tmp_path / "toy")) as script:
        yield script
