"""Progress bars that stay out of logs."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress_bar(steps: Iterable[Any] | None, label: str, show: bool = True, **options: Any) -> tqdm:
    """A tqdm bar in a terminal or a notebook. A log gets one plain line instead, as the work starts."""
    bar = tqdm(steps, label, disable=None if show else True, **options)
    if show and bar.disable:
        print(f"{label}: from {bar.n}/{bar.total}" if bar.total else label, file=sys.stderr, flush=True)
    return bar
