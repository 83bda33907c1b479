"""One script serves as a live widget, and as a static page that answers from views computed beforehand."""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from matplotlib import colormaps
from matplotlib.colors import to_hex

from xgail_lib.errors import InputError
from xgail_lib.explain.models import as_array
from xgail_lib.viz import EXPLORER
from xgail_lib.viz.style import AMOUNT, SIGNED

View = dict[str, Any]  # all that the script needs to draw one choice, as plain JSON
Views = dict[str, View]  # by `key`

LEVELS = 21
_WEB = Path(__file__).parent / "web"


class Explorer(anywidget.AnyWidget):
    """An ipywidget that recomputes its `view` whenever its `choice` changes, by hand or through `choose`.

    `answer` takes a choice as keywords, and yields a view, or a quick one and then the whole one.
    `views` are the answers that a static page offers, and `scenery` is what no choice changes.
    """

    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    scenery = traitlets.Dict().tag(sync=True)
    choice = traitlets.Dict().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        name: str,
        scenery: View,
        choice: dict[str, float],
        views: Views,
        answer: Callable[..., Iterator[View]],
    ) -> None:
        self.name, self.views, self._answer = name, views, answer
        colours = {"amount": _colours(AMOUNT), "signed": _colours(SIGNED)}
        super().__init__(
            _esm="\n".join(_text(f"{part}.js") for part in ("shell", "drawing", name)),
            _css=_text("explorer.css"),
            scenery=scenery | {"colours": colours},
            choice=choice,
        )
        self._recompute()
        self.observe(self._recompute, "choice")

    def choose(self, **changes: float) -> None:
        """Change part of the choice. `ipywidgets.interact` can call this from controls of your own."""
        if unknown := changes.keys() - self.choice.keys():
            raise InputError(f"This explorer has no {min(unknown)!r}. Choose from {', '.join(self.choice)}.")
        self.choice = self.choice | changes

    def html(self) -> str:
        """The explorer as a piece of a web page, which needs no kernel and no network."""
        state = {"scenery": self.scenery, "choice": self.choice, "first": self.view, "views": self.views}
        packed = base64.b64encode(zlib.compress(json.dumps(state, separators=(",", ":")).encode())).decode()
        return (
            f'<div class="{EXPLORER}" data-explorer="{self.name}" data-state="{packed}">'
            "<p>An explorer goes here. It needs JavaScript; in Jupyter, run this cell.</p></div>"
            f'<style>{self._css}</style><script type="module">{self._esm}\nstandIn("{self.name}");</script>'
        )

    def _recompute(self, _change: Any = None) -> None:
        for view in self._answer(**self.choice):
            self.view = view | {"choice": self.choice}

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        summary = f"The {self.name} explorer, with {len(self.views)} views. {self.view['text']}"
        return data | {"text/html": self.html(), "text/plain": summary}, metadata


def key(*choice: float) -> str:
    """As the script's `join` writes a choice's values."""
    return ",".join(f"{value:g}" for value in choice)


def levels(values: Any, low: float, high: float, valid: Any = True) -> str:
    """One character for each value: "0" at `low`, rising to `high`, and "." where it is not `valid`."""
    share = np.clip((as_array(values) - low) / (high - low), 0, 1)
    codes = np.where(valid, ord("0") + np.rint(share * (LEVELS - 1)), ord("."))
    return codes.astype(np.uint8).tobytes().decode()


def amounts(maps: Iterable[Any], valid: Any) -> list[str]:
    return [levels(values, 0, 1, valid) for values in maps]


def signed(maps: Any, valid: Any, limit: float | None = None) -> Mapping[str, Any]:
    """Maps on one scale that is symmetric about zero."""
    limit = limit or float(f"{np.abs(as_array(maps)).max():.2g}") or 1.0
    return {"limit": limit, "maps": [levels(values, -limit, limit, valid) for values in maps]}


def _colours(name: str) -> list[str]:
    return [to_hex(colour) for colour in colormaps[name](np.linspace(0, 1, LEVELS))]


def _text(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")
