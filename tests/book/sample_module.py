"""Docstrings with everything that reStructuredText would take for markup."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

__all__ = ["NAMES", "Pair", "Settings", "Way", "awkward"]

NAMES = ("first_", "*second")


def awkward(x: "Unknown", *rest: int, scale: float = 2.5) -> Enum:  # noqa: F821
    """pi(a|s) times |x| of *args and **options, trailing_, [1]_, `code`s, :role:`text` and a lone ` mark:

    Text before
        an indented formula, y = a * b
    and the text after it::

    .. no directive
    ---

    - one item
      on two lines
    1. not a list
    """


@dataclass
class Settings:
    width: int = 3  # in cells
    names: tuple[str, ...] = (
        "north",  # up the page
    )

    @property
    def area(self) -> "Unknown":  # noqa: F821
        """In cells: `width` squared."""

    def undocumented(self):
        pass


class Pair(NamedTuple):
    """Two numbers."""

    low: float  # the smaller


class Way(Enum):
    UP = 1
