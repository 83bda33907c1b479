"""Run a folder of submitted notebooks, and try each coding exercise on cases new to the students.

python -m book.tools.grade FOLDER --seed N [--out grades.csv]
"""

import csv
import io
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from book.tools import chapters, editions
from book.tools.execute import use_this_python
from xgail_lib.errors import InputError
from xgail_lib.support.shipped import data_dir
from xgail_lib.support.storage import write_atomically

COLUMNS = ("submission", "chapter", "exercise", "passed", "note")
CELLS_OF_GRACE = 5  # a whole notebook may take as long as this many cells


def grade(path: Path, asked: dict[str, list[str]], timeout: int) -> Iterator[tuple[str, str, int, str]]:
    """The chapter, exercise, mark and hint for each exercise of the chapter that a submission is from."""
    try:
        notebook = chapters.read(path)
    except InputError:
        yield "", "", 0, "This is not a notebook."
        return
    words = set(re.findall(r"(?:def |check\()(\w+)", "\n".join(cell.source for cell in notebook.cells)))
    chapter = max(asked, key=lambda stem: len(words.intersection(asked[stem])))
    if not words.intersection(asked[chapter]):
        yield "", "", 0, "It holds no exercise of the book."
        return
    checks = {
        name: new_code_cell(f"from xgail_lib.exercises import check\ncheck({name}, {name!r})")
        for name in asked[chapter]
    }
    notebook.cells += checks.values()
    _run(notebook, timeout)
    for name, cell in checks.items():
        errors = _errors([cell])
        if errors and f"name '{name}' is not" in errors[0]:  # the cell that failed to define it says more
            code = (other for other in notebook.cells if other.cell_type == "code")
            errors = _errors([other for other in code if f"def {name}" in other.source]) or errors
        note = errors[0] if errors else "" if cell.outputs else "The kernel died or hung before this check."
        yield chapter, name, int(not note), note


def _errors(cells: list[NotebookNode]) -> list[str]:
    return [
        f"{output.ename}: {output.evalue}" for cell in cells for output in cell.outputs if "ename" in output
    ]


def _run(notebook: NotebookNode, timeout: int) -> None:
    """In the quick profile, in an empty folder and on a copy of `data/`, whatever the student last set."""
    for cell in notebook.cells:
        if chapters.tagged(cell, "parameters"):
            cell.source += '\nprofile, budget = "quick", 1.0'
    client = NotebookClient(
        notebook, kernel_name="python3", timeout=timeout, interrupt_on_timeout=True, allow_errors=True
    )

    def kill() -> None:
        kernel: Any = client.km
        kernel.provisioner.process.kill()

    last_resort = threading.Timer(CELLS_OF_GRACE * timeout, kill)  # a loop may catch the interrupt
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(data_dir(), Path(folder) / ".data")
        last_resort.start()
        try:
            client.execute(cwd=folder, env=os.environ | {"XGAIL_DATA": str(copy)})
        except DeadKernelError:
            return  # the checks have no output, which says so
        finally:
            last_resort.cancel()


def as_text(value: object) -> object:
    """A spreadsheet would run a file name or a message that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def grade_folder(folder: Path, seed: int, out: Path, timeout: int, book: Path = chapters.NOTEBOOKS) -> None:
    from xgail_lib.exercises import SEED_VARIABLE  # slow to import

    paths = [path for path in sorted(folder.rglob("[!.]*.ipynb")) if ".ipynb_checkpoints" not in path.parts]
    if not paths:
        raise InputError(f"There is no notebook in {folder}.")
    if out.exists():
        raise InputError(f"{out} exists already. Move it away, or choose another --out.")
    asked = {stem: editions.asked_for(notebook) for stem, notebook in chapters.executed(book).items()}
    os.environ[SEED_VARIABLE] = str(seed)
    use_this_python()
    (writer := csv.writer(text := io.StringIO())).writerow(COLUMNS)
    for path in paths:
        name, marks = path.relative_to(folder).as_posix(), list(grade(path, asked, timeout))
        writer.writerows(map(as_text, (name, *mark)) for mark in marks)
        write_atomically(out, text.getvalue().encode("utf-8-sig", "replace"))
        print(f"{name}: {sum(passed for _, _, passed, _ in marks)} of {len(marks)}", flush=True)


def main(
    folder: Annotated[Path, typer.Argument(help="Holds the notebooks, at any depth.")],
    seed: Annotated[int, typer.Option(min=0, help="Of the checks' cases. Students practise on 0.")],
    out: Annotated[Path, typer.Option(help="A new CSV file.")] = Path("grades.csv"),
    timeout: Annotated[int, typer.Option(min=1, help="Seconds that one cell may take.")] = 120,
) -> None:
    """Grade the coding exercises. This runs the students' code, with your rights."""
    grade_folder(folder, seed, out, timeout)


if __name__ == "__main__":
    chapters.run(main)
