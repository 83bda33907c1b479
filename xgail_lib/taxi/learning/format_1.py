"""Strategies and checkpoints of format 1, which knew neither habit nor shared convolutions."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product
from typing import Any

from xgail_lib.taxi.learning.nets import Layout
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.city import City

LAYOUT = Layout(maps=4)
IMPLIED: dict[str, Any] = {"habit": False, "moments": 0}  # what its recipes mean without saying
DEFAULTS: dict[str, Any] = {
    "widths": (32, 24, 24, 256, 128),
    "steps": 16_000,
    "batch": 256,
    "rate": 6e-3,
    "entropy": 0.001,
}


def stored_fields(recipe: Recipe) -> dict[str, Any]:
    """A recipe's fields, without those that format 1 lacked if they say what it implied."""
    fields = asdict(recipe)
    is_old = IMPLIED.items() <= fields.items()
    return {name: value for name, value in fields.items() if not (is_old and name in IMPLIED)}


def readings(recipe: Recipe, city: City) -> Iterator[Recipe]:
    """What the call that now gives `recipe` may have given then, when the defaults were others."""
    choices = {name: [getattr(recipe, name), then] for name, then in DEFAULTS.items()}
    for batch in choices["batch"]:  # the commands cut a small city's training to 20 passes
        choices["steps"].append(max(200, 20 * int(city.train.counts.sum()) // batch))
    for values in product(*choices.values()):
        yield replace(recipe, **dict(zip(choices, values, strict=True)), **IMPLIED)
