"""Views that take too long to compute in a chapter, kept in `data/explorers` and tied to their weights."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xgail_lib import storage
from xgail_lib.results import Lab, Result, Study, hardware
from xgail_lib.shipped import data_dir
from xgail_lib.viz.chapter import Chapter
from xgail_lib.viz.explorers.widget import Views

_KIND = "set of an explorer's views"


@dataclass(frozen=True)
class Shelf:
    """Views that `compute` makes from the `inputs`, which are files in `data/`."""

    name: str
    inputs: tuple[str, ...]
    compute: Callable[[Lab], Views]

    @property
    def path(self) -> Path:
        return data_dir() / "explorers" / f"{self.name}.npz"

    def rebuild(self, lab: Lab) -> Result:
        views = self.compute(lab)
        text = np.frombuffer(json.dumps(views, separators=(",", ":")).encode(), np.uint8)
        storage.save(self.path, _KIND, {"views": text}, {"inputs": self._digests()})
        settings = {"inputs": self.inputs}
        return Result({f"explorer.{self.name}.views": len(views)}, 0, settings, hardware=hardware("cpu"))

    def current(self) -> Views | None:
        """The stored views, unless an input has changed since they were computed."""
        if not self.path.exists():
            return None
        arrays, header = storage.load(self.path, _KIND)
        return json.loads(arrays["views"].tobytes()) if header["inputs"] == self._digests() else None

    def views(self, study: Study) -> Views:
        """The views that go with today's inputs. A chapter in the full profile runs `study` to store them."""
        if Chapter.running:
            Chapter.running.stored(study)
        if views := self.current():
            return views
        print(
            f"{self.path.name} does not match the weights, so its views are computed anew.", file=sys.stderr
        )
        return self.compute(Lab())

    def _digests(self) -> dict[str, str]:
        return {name: hashlib.sha256((data_dir() / name).read_bytes()).hexdigest() for name in self.inputs}
