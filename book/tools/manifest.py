"""`data/manifest.json` ties each shipped file to its hash, chapter, seed, settings, time and hardware.

python -m book.tools.manifest
"""

import hashlib
import json
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from book.tools import chapters
from book.tools.execute import latest_seconds
from xgail_lib.errors import InputError
from xgail_lib.support.shipped import data_dir
from xgail_lib.support.storage import write_atomically

MANIFEST = "manifest.json"
# The study that writes each file beside its own record in data/results.
WRITTEN_BY = {
    "explorers/city.npz": "viz_city_views",
    "explorers/game.npz": "viz_game_views",
    "pacman/agent_channels.safetensors": "pacman_channel_agent",
    "pacman/agent_distances.safetensors": "pacman_distance_agent",
    "pacman/agent_pixels.safetensors": "pacman_pixel_agent",
    "pacman/explainer_centred.safetensors": "pacman_centred_model",
    "pacman/explainer_paper.safetensors": "pacman_seven_models",
    "pacman/replays.npz": "pacman_replays",
    "pacman/sentences_centred.npz": "pacman_centred_model",
    "pacman/sentences_next*.npz": "pacman_next_step_models",
    "pacman/sentences_seven.npz": "pacman_seven_models",
    "taxi/strategy-*.safetensors": "taxi_training",
}
BENCHMARKS = "speed_"  # records that `make bench` writes, and no chapter
# Counted from the raw traces by these chapters, with no seed and outside any timed study.
FROM_THE_ARCHIVE = {"taxi/city.npz": 1, "taxi/fifths.npz": 5}
_COUNTED = {"settings": {"in": "xgail_lib/course/studies/taxi/san_francisco.py"}} | dict.fromkeys(
    ("record", "seed", "seconds", "hardware")
)


def files() -> dict[str, Path]:
    """What `data/` holds, without the manifest and without hidden files."""
    found = {path.relative_to(data_dir()).as_posix(): path for path in sorted(data_dir().rglob("[!.]*"))}
    return {name: path for name, path in found.items() if path.is_file() and name != MANIFEST}


def describe_files(folder: Path = chapters.NOTEBOOKS) -> dict[str, dict[str, Any]]:
    """An entry for each file. Its chapter is the first whose executed notebook uses the study behind it."""
    owners: dict[str, int] = {}
    for stem, notebook in chapters.executed(folder).items():
        owners = dict.fromkeys(chapters.studies(notebook), int(stem[:2])) | owners
    entries, orphans = {}, []
    for name, path in files().items():
        if name in FROM_THE_ARCHIVE:
            entries[name] = {"sha256": sha256(path), "chapter": FROM_THE_ARCHIVE[name], **_COUNTED}
            continue
        writers = (f"{study}.json" for pattern, study in WRITTEN_BY.items() if fnmatch(name, pattern))
        record = next(writers, path.name)
        if record not in owners and not record.startswith(BENCHMARKS):
            orphans.append(name)
            continue
        result = json.loads((data_dir() / "results" / record).read_bytes())
        entries[name] = {"sha256": sha256(path), "chapter": owners.get(record), "record": record}
        entries[name] |= {key: result[key] for key in ("seed", "settings", "seconds", "hardware")}
    if orphans:
        raise InputError(
            f"No executed chapter makes {', '.join(orphans)} in {data_dir()}. Run `make book`; then remove "
            "what is left over, or name its study in WRITTEN_BY, in book/tools/manifest.py."
        )
    return entries


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def load() -> dict[str, Any]:
    """`files`, and `quick_seconds`: how long each chapter took in the quick profile."""
    try:
        return json.loads((data_dir() / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{data_dir() / MANIFEST} is missing or damaged. Run `make manifest`.") from error


def changed() -> list[str]:
    """The files that are not as the manifest has them: altered, missing or new."""
    listed = {name: entry["sha256"] for name, entry in load()["files"].items()}
    found = {name: sha256(path) for name, path in files().items()}
    return sorted({name for name, _ in listed.items() ^ found.items()})


def records() -> list[dict[str, Any]]:
    """The manifest's entry for each study."""
    return [entry for name, entry in load()["files"].items() if name.startswith("results/")]


def full_cost(stem: str) -> tuple[float, bool]:
    """The seconds that a chapter should take in the full profile, and whether any were a GPU's."""
    own = [record for record in records() if record["chapter"] == int(stem[:2])]
    seconds = load()["quick_seconds"].get(stem, 0) + sum(record["seconds"] for record in own)
    return seconds, any(map(on_a_gpu, own))


def on_a_gpu(entry: dict[str, Any]) -> bool:
    return any("CPU" not in machine for machine in entry["hardware"].split("; "))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def refresh(folder: Path = chapters.NOTEBOOKS) -> None:
    try:
        before = load()["quick_seconds"]
    except InputError:
        before = {}
    manifest = {
        "files": describe_files(folder),
        "quick_seconds": dict(sorted((before | latest_seconds()).items())),
    }
    write_atomically(data_dir() / MANIFEST, f"{json.dumps(manifest, indent=1)}\n".encode())
    print(f"{data_dir() / MANIFEST} lists {len(manifest['files'])} files.")


def main() -> None:
    """Rewrite the manifest from data/, the executed chapters and the times of the latest `make book`."""
    refresh()


if __name__ == "__main__":
    chapters.run(main)
