"""Explainers that know tensors only, and so serve any model.

A model is any callable from an (N, C, H, W) float tensor to (N, outputs) probabilities or scores.
Arrays go in as NumPy or torch and come out as NumPy.
"""

from xgail_lib.explain.chain import am_then_rise
from xgail_lib.explain.faithfulness import (
    Curves,
    agreement,
    auroc,
    deletion_insertion,
    model_free_rankings,
    randomised,
)
from xgail_lib.explain.hotspots import gi_star, morans_i, segment
from xgail_lib.explain.maximise import Maximum, spatial_am
from xgail_lib.explain.rise import Importance, spatial_rise

__all__ = [
    "Curves",
    "Importance",
    "Maximum",
    "agreement",
    "am_then_rise",
    "auroc",
    "deletion_insertion",
    "gi_star",
    "model_free_rankings",
    "morans_i",
    "randomised",
    "segment",
    "spatial_am",
    "spatial_rise",
]
