"""Imitate decision makers, then explain them. Start from `explain`, `taxi` or `pacman`."""
