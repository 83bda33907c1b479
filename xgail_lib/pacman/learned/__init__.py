"""Explainers that learn the rules' sentences from pictures: the paper's seven, and one of our own."""

from xgail_lib.pacman.learned.centred_model import CentredExplainer
from xgail_lib.pacman.learned.pairs import Pairs, pairs_at, sample_pairs
from xgail_lib.pacman.learned.paper_model import TABLE_1, PaperExplainer
from xgail_lib.pacman.learned.training import Schedule, load_explainer, speak, train_explainer

__all__ = [
    "TABLE_1",
    "CentredExplainer",
    "Pairs",
    "PaperExplainer",
    "Schedule",
    "load_explainer",
    "pairs_at",
    "sample_pairs",
    "speak",
    "train_explainer",
]
