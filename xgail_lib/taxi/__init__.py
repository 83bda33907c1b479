"""From taxi traces to a learned passenger-seeking strategy, and its explanation."""

from importlib import import_module
from typing import Any

# Imported on first use: preparing needs no torch, and training needs no DuckDB or Gymnasium.
_HOMES = {
    "ACTIONS": "world.grid",
    "AS_PUBLISHED": "explaining.maps",
    "City": "world.city",
    "Observer": "learning.observations",
    "PRESETS": "learning.recipes",
    "Place": "world.places",
    "RECOMMENDED": "explaining.maps",
    "ReadOptions": "reading",
    "Recipe": "learning.recipes",
    "SeekingEnv": "environment",
    "Settings": "preparing.prepare",
    "SimulatedCity": "world.simulate",
    "Strategy": "learning.strategy",
    "TRAFFIC": "world.channels",
    "TRAFFIC_CHANNELS": "world.channels",
    "advise": "advising.advice",
    "busiest_advice": "advising.advice",
    "cell_table": "exporting.cells",
    "compare_drivers": "advising.drivers",
    "describe": "explaining.sentences",
    "ideal_moment": "explaining.maps",
    "ideal_traffic": "explaining.maps",
    "important_traffic": "explaining.maps",
    "load_city": "world.city",
    "load_strategy": "learning.strategy",
    "measure_saving": "advising.adviser",
    "prepare_city": "preparing.prepare",
    "prepare_into": "preparing.workspace",
    "pulls": "explaining.interventions",
    "retest_findings": "explaining.findings",
    "measure_tastes": "explaining.tastes",
    "read_places": "world.places",
    "train": "learning.training",
    "window_coordinates": "exporting.cells",
    "write_cells": "exporting.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
