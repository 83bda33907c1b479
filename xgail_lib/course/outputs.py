"""What chapters and the book's tools agree on. It needs no torch, so that the tools start at once."""

from collections.abc import Iterable, Sequence
from typing import Any

FIGURES = "application/vnd.xgail.figures+json"  # an output that front ends do not show
WIDGET = "application/vnd.jupyter.widget-view+json"
PICTURE = "Figure of"  # begins the text that sums up a picture
RECOMPUTED, STORED = "recomputed", "stored"
# Names a folder in which each finished study is noted: `make verify` reads it, and `make reproduce` resumes.
LEDGER_VARIABLE = "XGAIL_LEDGER"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )
