"""Execute chapters with papermill: from `notebooks/NN_topic.py` to the `.ipynb` beside it.

python -m book.tools.execute [NN ...] [--profile full] [--device cuda]
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import jupytext
import nbformat
import papermill
import typer
from nbformat import NotebookNode

from xgail_lib.errors import InputError
from xgail_lib.storage import write_atomically

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def execute(script: Path, **parameters: str | float) -> NotebookNode:
    """Run a chapter, and return it with outputs but no trace of when, where or with what it ran."""
    notebook = jupytext.read(script)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": {"name": "python"}})
    # The kernel is whichever `python` comes first on the path.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = papermill.execute_notebook(
        nbformat.from_dict(notebook),
        None,
        parameters,
        progress_bar=False,
        stderr_file=sys.stderr,
        extra_arguments=["--log-level=ERROR"],
    )
    cells = (cell for cell in ran.cells if "injected-parameters" not in cell.metadata.get("tags", ()))
    executed = 0
    for number, (cell, done) in enumerate(zip(notebook.cells, cells, strict=True)):
        cell.id = f"cell-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
        if cell.cell_type == "code":
            cell.execution_count = executed = executed + 1
            cell.outputs = [output for output in done.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.update({"execution_count": executed} if "execution_count" in output else {})
    notebook.metadata["xgail"] = {"sources": digest(notebook)}
    return notebook


def digest(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps([cell.source for cell in notebook.cells]).encode()).hexdigest()


def check_no_edit_is_lost(script: Path) -> None:
    """Raise if the `.ipynb` holds an edit that the `.py` lacks."""
    paired = script.with_suffix(".ipynb")
    if paired.exists():
        notebook = nbformat.read(paired, 4)
        if digest(notebook) not in (
            notebook.metadata.get("xgail", {}).get("sources"),
            digest(jupytext.read(script)),
        ):
            raise InputError(
                f"{paired.name} was edited, and {script.name} lacks the edit. Keep it with "
                f"`jupytext --to py:percent notebooks/{paired.name}`, or delete the .ipynb to drop it."
            )


def main(
    chapters: Annotated[list[int] | None, typer.Argument(help="Chapter numbers; all if none.")] = None,
    profile: str = "quick",
    device: str = "auto",
    budget: float = 1.0,
) -> None:
    scripts = {int(script.name[:2]): script for script in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.py"))}
    if unknown := set(chapters or ()) - set(scripts):
        raise InputError(f"There is no chapter {min(unknown)}.")
    chosen = [scripts[number] for number in chapters or scripts]
    for script in chosen:
        check_no_edit_is_lost(script)
    for script in chosen:
        started = time.perf_counter()
        notebook = execute(script, profile=profile, device=device, budget=budget)
        check_no_edit_is_lost(script)
        write_atomically(script.with_suffix(".ipynb"), f"{nbformat.writes(notebook)}\n".encode())
        print(f"{script.stem}: {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (InputError, papermill.PapermillExecutionError) as error:
        sys.exit(str(error))
