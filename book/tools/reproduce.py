"""Rebuild `data/` by running the chapters in their full profile, or rehearse that on a copy.

python -m book.tools.reproduce [NN ...] [--device cuda] [--rehearse]
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from book.tools import chapters, execute, manifest
from xgail_lib.course.outputs import LEDGER_VARIABLE
from xgail_lib.course.records import Lab
from xgail_lib.errors import InputError
from xgail_lib.support.shipped import data_dir

REHEARSAL_BUDGET = 0.002


def forecast(scripts: dict[int, Path]) -> str:
    """How long these chapters' studies took when they were recorded, and on what."""
    from xgail_lib.course.studies.taxi import san_francisco  # slow to import

    costs = {script.stem: manifest.full_cost(script.stem) for script in scripts.values()}
    total = manifest.duration(sum(seconds for seconds, _ in costs.values()))
    lines = [f"This takes about {total}, going by the recorded runs:"] + [
        f"  {stem:30}{manifest.duration(seconds):>8}{' with a GPU; longer without one' if gpu else ''}"
        for stem, (seconds, gpu) in costs.items()
    ]
    if san_francisco.archive() is None:
        lines.append(
            "The taxi chapters start from the shipped statistics. To start from the raw traces, get "
            f"cabspottingdata.tar.gz from {san_francisco.ARCHIVE_SOURCE} and set "
            f"{san_francisco.ARCHIVE_VARIABLE} to its path."
        )
    return "\n".join([*lines, "Stop it at any time; the same command resumes."])


def reproduce(scripts: dict[int, Path], device: str) -> None:
    """Finished chapters and studies are noted beside the checkpoints, and a second run passes over them."""
    notes = Lab().scratch.resolve() / "finished"
    left = {number: script for number, script in scripts.items() if not (notes / f"{number}.done").exists()}
    for script in left.values():
        execute.check_no_edit_is_lost(script)
    if notes.exists():
        print(f"Resuming. To start afresh instead, delete {Lab().scratch}.")
    print(forecast(left), flush=True)
    notes.mkdir(parents=True, exist_ok=True)
    os.environ[LEDGER_VARIABLE] = str(notes)
    for number, script in left.items():
        (begun := notes / f"{number}.begun").touch()
        execute.update(script, profile="full", device=device, budget=1.0)
        begun.replace(begun.with_suffix(".done"))
    if unfinished := sorted(path.stem for path in notes.glob("*.begun")):
        print(f"The checkpoints stay, because chapter {unfinished[0]} is unfinished.")
    else:
        shutil.rmtree(Lab().scratch)
    manifest.refresh(next(iter(scripts.values())).parent)
    print("Now run `make book`, which brings every page into line with the new data.")


def rehearse(scripts: dict[int, Path], device: str) -> None:
    """The same path on a tiny budget and a copy of `data/`. It must rewrite all that these chapters own."""
    owned = [name for name, entry in manifest.load()["files"].items() if entry["chapter"] in scripts]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        copy = shutil.copytree(data_dir(), Path(folder) / "data")
        os.environ.update({"XGAIL_DATA": str(copy), LEDGER_VARIABLE: str(Path(folder) / "finished")})
        for path in manifest.files().values():
            os.utime(path, (0, 0))
        for script in scripts.values():
            execute.update(script, profile="full", device=device, budget=REHEARSAL_BUDGET)
        untouched = {name for name in owned if not (copy / name).stat().st_mtime}
    if missed := untouched - set(manifest.FROM_THE_ARCHIVE):
        raise InputError(f"The full profile did not rewrite {', '.join(sorted(missed))}.")
    print(f"The rehearsal rewrote {len(owned) - len(untouched)} of {len(owned)} files, in a copy of data/.")


def main(
    numbers: chapters.Numbers = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    rehearsal: Annotated[
        bool, typer.Option("--rehearse", help="On a tiny budget, changing nothing.")
    ] = False,
) -> None:
    """Retrain, and rewrite data/ and its manifest."""
    (rehearse if rehearsal else reproduce)(chapters.scripts(numbers), device)


if __name__ == "__main__":
    chapters.run(main)
