"""Write a student's and a solved notebook for each chapter.

python -m book.tools.assignments [NN ...] [--out FOLDER]
"""

from pathlib import Path
from typing import Annotated

import typer

from book.tools import chapters, editions
from xgail_lib.errors import InputError


def write_assignments(scripts: list[Path], out: Path) -> None:
    book, made = chapters.executed(scripts[0].parent), {}
    names, repository = editions.cross_references(book), chapters.repository()
    for script in scripts:
        solved = chapters.read(script.with_suffix(".ipynb"))
        for edition, notebook in (("student", editions.without_solutions(solved)), ("solution", solved)):
            made[out / edition / f"{script.stem}.ipynb"] = editions.for_jupyter(notebook, names, repository)
    for path in made:
        if path.exists() and chapters.edited(chapters.read(path)):
            raise InputError(f"{path} holds someone's work. Move it away, or choose another --out.")
    for path, notebook in made.items():
        chapters.write(path, notebook)
    print(f"Wrote {len(scripts)} notebooks to {out / 'student'}, and their solutions to {out / 'solution'}.")


def main(
    numbers: chapters.Numbers = None,
    out: Annotated[Path, typer.Option(help="Folder for both editions.")] = Path("_build/assignments"),
) -> None:
    """Write a student's and a solved notebook for each chapter."""
    write_assignments(list(chapters.scripts(numbers).values()), out)


if __name__ == "__main__":
    chapters.run(main)
