"""Views that take too long to compute in a chapter, kept in `data/explorers` and tied to their weights."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xgail_lib.support import storage
from xgail_lib.support.shipped import data_dir
from xgail_lib.viz.explorers.widget import Views

_KIND = "set of an explorer's views"


@dataclass(frozen=True)
class Shelf:
    """Views that `compute` makes from the `inputs`, which are files in `data/`."""

    name: str
    inputs: tuple[str, ...]
    compute: Callable[[float], Views]  # given the share of them to compute

    @property
    def path(self) -> Path:
        return data_dir() / "explorers" / f"{self.name}.npz"

    def store(self, views: Views) -> None:
        text = np.frombuffer(json.dumps(views, separators=(",", ":")).encode(), np.uint8)
        storage.save(self.path, _KIND, {"views": text}, {"inputs": self._digests()})

    def current(self) -> Views | None:
        """The stored views, unless an input has changed since they were computed."""
        if not self.path.exists():
            return None
        arrays, header = storage.load(self.path, _KIND)
        return json.loads(arrays["views"].tobytes()) if header["inputs"] == self._digests() else None

    def views(self) -> Views:
        """The views that go with today's inputs."""
        if views := self.current():
            return views
        print(
            f"{self.path.name} does not match the weights, so its views are computed anew.", file=sys.stderr
        )
        return self.compute(1.0)

    def _digests(self) -> dict[str, str]:
        return {name: hashlib.sha256((data_dir() / name).read_bytes()).hexdigest() for name in self.inputs}
