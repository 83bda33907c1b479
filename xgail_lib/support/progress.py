"""Progress bars that stay out of logs."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress_bar(steps: Iterable[Any] | None, label: str, show: bool = True, **options: Any) -> tqdm:
    """A tqdm bar, drawn only in a terminal or a notebook."""
    return tqdm(steps, label, disable=None if show else True, **options)
