"""Where the shipped statistics, weights and results live."""

import os
from pathlib import Path


def data_dir() -> Path:
    """`$XGAIL_DATA` if it is set, else the wheel's copy of `data/`, else the checkout's."""
    if chosen := os.environ.get("XGAIL_DATA"):
        return Path(chosen)
    package = Path(__file__).parents[1]
    return package / "data" if (package / "data").is_dir() else package.parent / "data"
