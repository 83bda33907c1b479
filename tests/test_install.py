"""Installed outside the checkout, from a wheel and from a git URL, and with none of the extras."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
EXTRAS = ("IPython", "ale_py", "captum", "distributed", "myst_nb", "openpyxl", "pandas", "polars", "pyarrow")


def call(*command, folder):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "XGAIL_DATA")
    }
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(source):
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, ".", folder=source)
    return next(source.glob("*.whl"))


def as_git_url(source):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), (*author, "commit", "--message", "Copy")):
        call("git", *step, folder=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_explain_and_run_work_when_installed(package, small_traces, tmp_path):
    source = tmp_path / "source"
    for name in ("xgail_lib", "data"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)

    # The new environment borrows this one's dependencies, but not its link to the checkout.
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    borrowed = Path(paths["purelib"]) / "borrowed.pth"
    borrowed.write_text(f"{sysconfig.get_path('purelib')}\n")
    python, xgail = (Path(paths["scripts"]) / name for name in ("python", "xgail"))
    call(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", package(source), folder=tmp_path)
    with borrowed.open("a") as file:
        file.write(f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))\n")
    source.rename(tmp_path / "gone")

    assert str(home) in call(python, "-c", "import xgail_lib; print(xgail_lib.__file__)", folder=tmp_path)
    said = call(xgail, "explain", "--at", "37.784,-122.408", "--time", "18:50", folder=tmp_path)
    assert "At 18:50 the learned policy" in said
    call(xgail, "run", min(small_traces.iterdir()), "--out", "city", "--steps", 10, folder=tmp_path)
    assert "Table by cell" in (tmp_path / "city" / "report.html").read_text(encoding="utf-8")
