"""What every chapter does: obey its profile, quote results, and show figures, tables and source."""

import base64
import inspect
import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.figure import Figure

from xgail_lib.course import records
from xgail_lib.course.outputs import FIGURES, LEDGER_VARIABLE, PICTURE, RECOMPUTED, STORED, markdown_table
from xgail_lib.course.records import Lab, Result, Study
from xgail_lib.errors import InputError
from xgail_lib.support.devices import resolve_device
from xgail_lib.support.storage import write_atomically
from xgail_lib.viz.style import to_png, use_style


class Chapter:
    """Profile "quick" works from shipped weights; "full" retrains and rewrites `data/`.

    `budget` shrinks the full profile's studies, so that tests can walk that path in seconds.
    """

    def __init__(self, profile: str, device: str, budget: float = 1.0) -> None:
        if profile not in ("quick", "full"):
            raise InputError(f"profile must be 'quick' or 'full', not {profile!r}.")
        self.full = profile == "full"
        self.device = str(resolve_device(device))
        self.lab = Lab(self.device, budget)
        use_style()

    def recompute(self, study: Study) -> Result:
        """Run a short study in either profile; the full one also records it."""
        result = self._record(study) if self.full else records.measure(study, self.lab)
        return self._offer(study, result, RECOMPUTED)

    def stored(self, study: Study) -> Result:
        """Read a long study's record; the full profile runs and records it first."""
        return self._offer(study, self._record(study) if self.full else records.recorded(study), STORED)

    def quote(self, figures: Mapping[str, float], **origin: str) -> None:
        """Offer numbers to the page's `{glue:text}` roles, and to nbval.

        They go in one output, because JupyterLab folds away whatever follows a cell's fiftieth.
        """
        display({FIGURES: {"figures": _rounded(figures), **origin}}, raw=True)

    def _record(self, study: Study) -> Result:
        entry = _ledger_entry(study)
        return records.recorded(study) if entry and entry.exists() else records.record(study, self.lab)

    def _offer(self, study: Study, result: Result, how: str) -> Result:
        self.quote(result.figures, record=records.record_path(study).name, how=how)
        if (entry := _ledger_entry(study)) and (how == RECOMPUTED or not entry.exists()):
            write_atomically(entry, json.dumps({"how": how, "figures": _rounded(result.figures)}).encode())
        return result

    def show(self, figure: Figure, caption: str, *, alt: str) -> None:
        """Show a figure over a caption that states its point; `alt` says what it looks like."""
        picture = base64.b64encode(to_png(figure)).decode()
        summary = _plotted_means(figure)
        plt.close(figure)
        display({"image/png": picture, "text/plain": summary}, metadata={"image/png": {"alt": alt}}, raw=True)
        self.say(caption)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.say(markdown_table(header, rows))

    def source(self, *functions: Callable[..., Any]) -> None:
        """Show the library's own code, so that the page cannot drift from it."""
        code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
        self.say(f"```python\n{code}```")

    def say(self, markdown: str) -> None:
        display({"text/markdown": markdown}, raw=True)


def _ledger_entry(study: Study) -> Path | None:
    folder = os.environ.get(LEDGER_VARIABLE)
    return Path(folder) / records.record_path(study).name if folder else None


def _rounded(figures: Mapping[str, float]) -> dict[str, float]:
    return {
        name: int(value) if isinstance(value, int | np.integer) else float(f"{value:.6g}")
        for name, value in figures.items()
    }


def _plotted_means(figure: Figure) -> str:
    """nbval ignores pictures, so it is given the mean magnitude of each image, line and set of bars."""
    plotted: list[Any] = []
    for axes in figure.axes:
        plotted += [image.get_array() for image in axes.images]
        plotted += [line.get_xydata() for line in axes.lines]
        plotted += [bars.datavalues for bars in axes.containers if hasattr(bars, "datavalues")]
    plotted = [np.ma.masked_invalid(np.ma.asarray(values, dtype=float)).compressed() for values in plotted]
    return " ".join([PICTURE, *(f"{np.abs(values).mean():.3f}" for values in plotted if values.size)])
