"""Checks of the coding exercises."""

__all__: list[str] = []
