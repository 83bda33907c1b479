"""Explainers that know tensors only, and so serve any model.

A model is any callable from (N, C, H, W) floats to probabilities or scores, written for torch or for NumPy.
Arrays go in as NumPy or torch and come out as NumPy. An xarray DataArray keeps its labels.
"""

from xgail_lib.explain.chain import am_then_rise
from xgail_lib.explain.describing import Description, Region, describe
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
from xgail_lib.explain.rise import AS_PUBLISHED, Importance, spatial_rise

__all__ = [
    "AS_PUBLISHED",
    "Curves",
    "Description",
    "Importance",
    "Maximum",
    "Region",
    "agreement",
    "am_then_rise",
    "auroc",
    "deletion_insertion",
    "describe",
    "gi_star",
    "model_free_rankings",
    "morans_i",
    "randomised",
    "segment",
    "spatial_am",
    "spatial_rise",
]
