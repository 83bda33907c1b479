"""From taxi traces to a learned passenger-seeking strategy, and its explanation."""

from importlib import import_module
from typing import Any

# Imported on first use: preparing needs no torch, and training needs no DuckDB or Gymnasium.
_HOMES = {
    "ACTIONS": "grid",
    "AS_PUBLISHED": "explaining",
    "City": "city",
    "Observer": "observations",
    "PRESETS": "strategy",
    "Place": "places",
    "RECOMMENDED": "explaining",
    "ReadOptions": "reading",
    "Recipe": "strategy",
    "SeekingEnv": "environment",
    "Settings": "prepare",
    "SimulatedCity": "simulate",
    "Strategy": "strategy",
    "TRAFFIC": "observations",
    "TRAFFIC_CHANNELS": "observations",
    "describe": "sentences",
    "ideal_traffic": "explaining",
    "important_traffic": "explaining",
    "load_city": "city",
    "load_strategy": "strategy",
    "prepare_city": "prepare",
    "prepare_into": "workspace",
    "pulls": "interventions",
    "read_places": "places",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
