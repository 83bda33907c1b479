"""The paper's whole explanation (Figs. 8 and 10): SpatialAM, and then SpatialRISE on what it made."""

from collections.abc import Sequence
from typing import Any

from xgail_lib.explain.maximise import Maximum, spatial_am
from xgail_lib.explain.models import Model
from xgail_lib.explain.rise import Importance, spatial_rise


def am_then_rise(
    model: Model,
    mean: Any,
    target: Any = None,
    *,
    channels: Sequence[int | str] | None = None,
    valid: Any = None,
    weight: float = 98.0,
    bounds: tuple[Any, Any] | None = None,
    **rise_options: Any,
) -> tuple[Maximum, Importance]:
    """The observation that makes `target` likeliest, and the parts of it that each output relies on."""
    ideal = spatial_am(model, mean, target, channels=channels, valid=valid, weight=weight, bounds=bounds)
    return ideal, spatial_rise(model, ideal.observation, channels=channels, valid=valid, **rise_options)
