"""Re-execute the chapters under nbval, and set each recorded figure beside the recomputed one.

python -m book.tools.verify [NN ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import jupytext

from book.tools import chapters, manifest
from book.tools.tolerance import same_figure
from xgail_lib.course.outputs import LEDGER_VARIABLE, RECOMPUTED
from xgail_lib.errors import InputError
from xgail_lib.support.shipped import data_dir

NOT_RERUN, AGREES, DIFFERS = "read from a stored run", "recomputed: agrees", "recomputed: DIFFERS"


class Row(NamedTuple):
    figure: str
    recorded: float | None
    recomputed: float | None
    verdict: str


def compare(ledger: Path) -> list[Row]:
    """A row for each figure of each study that the chapters used."""
    rows = []
    for entry in sorted(ledger.glob("*.json")):
        noted, record = json.loads(entry.read_bytes()), data_dir() / "results" / entry.name
        recorded = json.loads(record.read_bytes())["figures"] if record.exists() else {}
        for name in recorded | noted["figures"]:
            old, new = recorded.get(name), noted["figures"].get(name)
            if noted["how"] == RECOMPUTED:
                same = old is not None and new is not None and same_figure(new, old)
                rows.append(Row(name, old, new, AGREES if same else DIFFERS))
            else:
                rows.append(Row(name, old, None, NOT_RERUN))
    return sorted(rows, key=lambda row: (NOT_RERUN, AGREES, DIFFERS).index(row.verdict))


def table(rows: list[Row]) -> str:
    """The ends of intervals are compared too, but shown only where they differ."""
    shown = [row for row in rows if row.verdict == DIFFERS or not row.figure.endswith((".low", ".high"))]
    width = max((len(row.figure) for row in shown), default=6)
    lines = [f"{'figure':{width}}  {'recorded':>12}{'recomputed':>12}  how"]
    for figure, *numbers, verdict in shown:
        columns = "".join(f"{'-' if number is None else format(number, '.9g'):>12}" for number in numbers)
        lines.append(f"{figure:{width}}  {columns}  {verdict}")
    verdicts = [row.verdict for row in shown]
    return "\n".join(lines) + (
        f"\n\nFigures: {verdicts.count(AGREES)} recomputed and in agreement, {verdicts.count(DIFFERS)} "
        f"different, {verdicts.count(NOT_RERUN)} read from stored runs (`make reproduce` repeats those)."
    )


def verify(scripts: list[Path]) -> None:
    """Print the table, and raise if anything is not as it was recorded."""
    if changed := manifest.changed():
        raise InputError(
            f"These differ from the manifest: {', '.join(changed)}. Restore them, or if you meant to "
            "change them, run `make book manifest`."
        )
    notebooks = [script.with_suffix(".ipynb") for script in scripts]
    for script, notebook in zip(scripts, notebooks, strict=True):
        if chapters.digest(jupytext.read(script)) != chapters.digest(chapters.read(notebook)):
            raise InputError(f"{notebook.name} is not the executed {script.name}. Run `make book`.")
    with tempfile.TemporaryDirectory() as ledger:
        nbval = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", *notebooks],
            env=os.environ | {LEDGER_VARIABLE: ledger},
        )
        rows = compare(Path(ledger))
    print(table(rows), flush=True)
    if nbval.returncode:
        raise InputError(
            "Verification failed: a cell's output is not the stored one. See nbval's report above."
        )
    if any(row.verdict == DIFFERS for row in rows):
        raise InputError("Verification failed: a recomputed figure differs from its record.")


def main(numbers: chapters.Numbers = None) -> None:
    """Check data/ against the manifest, re-execute chapters under nbval, and compare their figures."""
    verify(list(chapters.scripts(numbers).values()))


if __name__ == "__main__":
    chapters.run(main)
