"""A paper's claim beside what we measured: one row of the page "The papers and this book"."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """`holds` is computed from recorded figures, and is None if they cannot settle the claim."""

    statement: str
    source: str
    theirs: str
    ours: str
    holds: bool | None
    chapter: int
    testable: bool = True

    @property
    def verdict(self) -> str:
        unsettled = "inconclusive" if self.testable else "cannot be tested"
        return {True: "holds", False: "does not hold", None: unsettled}[self.holds]


def quote(figures: Mapping[str, float], name: str, style: str = ".3f") -> str:
    """A figure as text, followed by its 95% interval where one was recorded."""
    text = format(figures[name], style)
    if f"{name}.low" not in figures:
        return text
    return f"{text} ({figures[f'{name}.low']:{style}} to {figures[f'{name}.high']:{style}})"
