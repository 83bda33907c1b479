"""Figures, and the helpers that put them on a page."""
