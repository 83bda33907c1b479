"""Figures, the report, the questionnaire and the explorers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xgail_lib.viz.explanations import plot_curves, plot_importance, plot_maximum

EXPLORER = "xgail-explorer"  # the class of an explorer's outermost element

__all__ = ["plot_curves", "plot_importance", "plot_maximum"]


def __getattr__(name: str) -> Any:
    """The plots import torch and matplotlib, so they load only when they are asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.explanations"), name)


def __dir__() -> list[str]:
    return __all__
