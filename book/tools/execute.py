"""Execute chapters with papermill: from `notebooks/NN_topic.py` to the `.ipynb` beside it.

python -m book.tools.execute [NN ...] [--profile full] [--device cuda] [--jobs N] [--keep]
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import jupytext
import nbformat
import papermill
import typer
from nbformat import NotebookNode

from book.tools import chapters
from book.tools.tolerance import same_outputs
from xgail_lib.course.outputs import WIDGET
from xgail_lib.errors import InputError
from xgail_lib.support.storage import write_atomically

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
SECONDS = Path("_build/seconds.json")  # of each chapter's latest quick run, for the manifest


def use_this_python() -> None:
    """The kernel is whichever `python` comes first on the path."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def execute(script: Path, **parameters: str | float) -> NotebookNode:
    """Run a chapter, and return it with outputs but no trace of when, where or with what it ran."""
    notebook = jupytext.read(script)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": {"name": "python"}})
    use_this_python()
    try:
        ran = papermill.execute_notebook(
            nbformat.from_dict(notebook),
            None,
            parameters,
            progress_bar=False,
            stderr_file=sys.stderr,
            extra_arguments=["--log-level=CRITICAL"],  # or it reports its own shutdown as an error
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(f"{script.name} failed, and its .ipynb is as it was.{error}") from None
    cells = (cell for cell in ran.cells if not chapters.tagged(cell, "injected-parameters"))
    executed = 0
    for number, (cell, done) in enumerate(zip(notebook.cells, cells, strict=True)):
        cell.id = f"cell-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
        if cell.cell_type == "code":
            cell.execution_count = executed = executed + 1
            cell.outputs = _repeatable(done.outputs, executed)
    return notebook


def _repeatable(outputs: list[NotebookNode], count: int) -> list[NotebookNode]:
    """Without progress bars and widget ids, and with prints joined however they were flushed."""
    kept: list[NotebookNode] = []
    for output in outputs:
        output.update({"execution_count": count} if "execution_count" in output else {})
        output.get("data", {}).pop(WIDGET, None)
        if output.get("name") == "stdout" and kept and kept[-1].get("name") == "stdout":
            kept[-1].text += output.text
        elif output.get("name") != "stderr":
            kept.append(output)
    return kept


def check_no_edit_is_lost(script: Path) -> None:
    """Raise if the `.ipynb` holds an edit that the `.py` lacks."""
    paired = script.with_suffix(".ipynb")
    if paired.exists():
        notebook = chapters.read(paired)
        if chapters.edited(notebook) and chapters.digest(notebook) != chapters.digest(jupytext.read(script)):
            raise InputError(
                f"{paired.name} was edited, and {script.name} lacks the edit. Keep it with "
                f"`jupytext --to py:percent notebooks/{paired.name}`, or delete the .ipynb to drop it."
            )


def agrees(notebook: NotebookNode, paired: Path) -> bool:
    """Whether the stored notebook has these very cells, and outputs that `make verify` would pass."""
    stored = chapters.read(paired).cells if paired.exists() else []
    return len(stored) == len(notebook.cells) and all(
        (new.source, new.metadata) == (old.source, old.metadata)
        and same_outputs(new.get("outputs", []), old.get("outputs", []))
        for new, old in zip(notebook.cells, stored, strict=True)
    )


def library_is_as_committed(root: Path = chapters.ROOT) -> bool:
    """Whether git sees no change to the library or the data. One could alter a picture and no number."""
    if not shutil.which("git"):
        return False
    status = subprocess.run(
        ["git", "status", "--porcelain", "xgail_lib", "data"], cwd=root, capture_output=True
    )
    return status.returncode == 0 and not status.stdout


def update(script: Path, keep: bool = False, **parameters: Any) -> float:
    """Execute a chapter into its `.ipynb`, unless the budget is cut. Returns the seconds that it took.

    With `keep`, a stored notebook that agrees with this run is left as it is.
    """
    started, paired, note = time.perf_counter(), script.with_suffix(".ipynb"), ""
    notebook = execute(script, **parameters)
    if parameters["budget"] == 1:
        check_no_edit_is_lost(script)  # the reader may have saved one in the meantime
        if keep and agrees(notebook, paired):
            note = "; agrees with the stored notebook, which is kept"
        else:
            chapters.write(paired, notebook)
    seconds = time.perf_counter() - started
    print(f"{script.stem}: {seconds:.0f} s{note}", flush=True)
    return seconds


def main(
    numbers: chapters.Numbers = None,
    profile: Annotated[str, typer.Option(help="quick, or full to retrain and rewrite data/.")] = "quick",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    budget: Annotated[float, typer.Option(min=0, help="Share of the full profile's work.")] = 1.0,
    jobs: Annotated[int, typer.Option(min=1, help="Quick chapters to run at once, on a thread each.")] = 1,
    keep: Annotated[bool, typer.Option(help="In an unchanged checkout, keep notebooks that agree.")] = False,
) -> None:
    """Execute chapters with papermill."""
    chosen = list(chapters.scripts(numbers).values())
    if profile not in ("quick", "full"):
        raise InputError(f"--profile must be quick or full, not {profile!r}.")
    if profile == "full" and budget != 1 and not os.environ.get("XGAIL_DATA"):
        raise InputError("That budget would spoil data/. Point XGAIL_DATA at a copy, or use `make rehearse`.")
    for script in chosen if budget == 1 else ():
        check_no_edit_is_lost(script)
    keep = keep and profile == "quick" and library_is_as_committed()
    one = partial(update, keep=keep, profile=profile, device=device, budget=budget)
    if jobs > 1 and profile == "quick":  # in the full profile each chapter needs those before it
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        with ProcessPoolExecutor(jobs) as pool:
            seconds = list(pool.map(one, chosen))
    else:
        seconds = list(map(one, chosen))
    if profile == "quick" and budget == 1:
        taken = {script.stem: round(took) for script, took in zip(chosen, seconds, strict=True)}
        write_atomically(SECONDS, json.dumps(latest_seconds() | taken).encode())


def latest_seconds() -> dict[str, int]:
    return json.loads(SECONDS.read_bytes()) if SECONDS.exists() else {}


if __name__ == "__main__":
    chapters.run(main)
