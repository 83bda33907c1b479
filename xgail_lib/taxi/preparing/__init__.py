"""From GPS fixes to decisions, and from decisions to a city's counts."""
