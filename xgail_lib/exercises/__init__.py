"""Self-checks for the book's coding exercises.

The check of an exercise is the function of the same name in one of the modules here. It takes
the reader's function and a random generator, and raises `WrongAnswer` with a hint.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.exercises.expecting import WrongAnswer

__all__ = ["WrongAnswer", "check"]

SEED_VARIABLE = "XGAIL_CHECK_SEED"
_PARTS = ("taxi", "own_work", "advice", "pacman")


def check(answer: Callable[..., Any], name: str | None = None) -> None:
    """Try an answer on random cases, and say that it passed or raise `WrongAnswer`.

    The cases follow the seed in `$XGAIL_CHECK_SEED`, so an instructor can grade on unseen ones.
    `name` is the function that the exercise asks for, if the answer is called something else.
    """
    if not callable(answer):
        raise InputError("Give `check` the function itself, as in check(f), and not what it returns.")
    name, seed = name or getattr(answer, "__name__", ""), os.environ.get(SEED_VARIABLE) or "0"
    if not seed.isdecimal():
        raise InputError(f"{SEED_VARIABLE} must be a whole number, 0 or more, not {seed!r}.")
    for part in _PARTS:
        if name in (checks := import_module(f"{__name__}.{part}")).__all__:
            try:
                getattr(checks, name)(answer, np.random.default_rng(int(seed)))
            except NotImplementedError:
                raise WrongAnswer(f"{name} is not written yet.") from None
            print(f"{name} passes its check.")
            return
    raise InputError(f"No exercise asks for a function called {name!r}. Keep the name that it gives.")
