"""Finding the chapters, reading what they hold, and writing notebooks without losing anyone's edit."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import nbformat
import typer
import yaml
from nbformat import NotebookNode

from xgail_lib.course.outputs import FIGURES
from xgail_lib.errors import InputError
from xgail_lib.support.storage import write_atomically

ROOT = Path(__file__).parents[2]
NOTEBOOKS = ROOT / "notebooks"

Numbers = Annotated[list[int] | None, typer.Argument(help="Chapter numbers; all if none.")]


def scripts(numbers: Sequence[int] | None = None, folder: Path = NOTEBOOKS) -> dict[int, Path]:
    """The `.py` sources of some chapters, or of all, by number."""
    found = {int(script.name[:2]): script for script in sorted(folder.glob("[0-9][0-9]_*.py"))}
    if unknown := set(numbers or ()) - set(found):
        raise InputError(f"There is no chapter {min(unknown)}. Choose from {', '.join(map(str, found))}.")
    return {number: found[number] for number in sorted(numbers or found)}


def executed(folder: Path = NOTEBOOKS) -> dict[str, NotebookNode]:
    """The executed chapters, by names such as `08_object_saliency`."""
    return {path.stem: read(path) for path in sorted(folder.glob("[0-9][0-9]_*.ipynb"))}


def read(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, 4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is missing or is not a notebook.") from error


def write(path: Path, notebook: NotebookNode) -> None:
    """Store a notebook with a digest of its cells, by which `edited` can tell that someone changed it."""
    notebook.metadata["xgail"] = {"sources": digest(notebook)}
    write_atomically(path, f"{nbformat.writes(notebook)}\n".encode())


def edited(notebook: NotebookNode) -> bool:
    return digest(notebook) != notebook.metadata.get("xgail", {}).get("sources")


def digest(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps([cell.source for cell in notebook.cells]).encode()).hexdigest()


def tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def title(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.partition("\n")[0].removeprefix("# ")


def prose(notebook: NotebookNode) -> str:
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def quoted(notebook: NotebookNode) -> Iterator[dict[str, Any]]:
    """What each `Chapter.quote` offered: `figures`, and for a study its `record` and `how` it was had."""
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if FIGURES in output.get("data", ()):
                yield output.data[FIGURES]


def studies(notebook: NotebookNode) -> dict[str, str]:
    """The records in `data/results` that a chapter uses, each "recomputed" or "stored"."""
    return {offer["record"]: offer["how"] for offer in quoted(notebook) if "record" in offer}


def repository() -> str:
    """The address in `_config.yml`, which is empty until the book is published."""
    return yaml.safe_load((ROOT / "_config.yml").read_bytes())["repository"]["url"]


def run(main: Callable[..., None]) -> None:
    """Run a tool from the command line. Bad input ends in one message and a failing exit status."""
    try:
        typer.run(main)
    except InputError as error:
        sys.exit(str(error))
