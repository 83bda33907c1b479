"""The shipped games of the strong agent."""

from pathlib import Path

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import Episode, load_episodes
from xgail_lib.support.shipped import data_dir

SPLITS = ("train", "validation", "test")


def shipped_episodes(split: str = "test") -> list[Episode]:
    """The strong agent's recorded "train", "validation" or "test" games."""
    if split not in SPLITS:
        raise InputError(f"There are no {split!r} games. Choose from {', '.join(SPLITS)}.")
    return load_episodes(replay_path())[split]


def replay_path() -> Path:
    return data_dir() / "pacman" / "replays.npz"
