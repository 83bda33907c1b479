"""Figures, the report, the questionnaire and the explorers."""

EXPLORER = "xgail-explorer"  # the class of an explorer's outermost element
