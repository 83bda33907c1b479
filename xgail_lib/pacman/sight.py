"""What an agent saw, traced back to the raw frames, so that objects can be painted out of it.

Atari wrappers differ in how they make a screen grey, and in whether and when they take the maximum of two.
We do not ask which were used. We find the recipe and the frames that rebuild the observation, or refuse.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, RawFrame
from xgail_lib.pacman.frames import LUMINANCE, SCREEN_SHAPE, area_weights
from xgail_lib.pacman.pixels import BACKGROUND, NOBODY, owners
from xgail_lib.pacman.scene import FOOD, SPRITES, GameObject

TOLERANCE = 1.6  # grey levels: a wrapper may round twice, once of them downward
REC_709 = (0.2125, 0.7154, 0.0721)  # the luminance of Gymnasium's GrayscaleObservation, which CleanRL uses
MOST_PLANES = 8


class Greying(NamedTuple):
    """One way to make a grey picture from two successive screens."""

    maximum: str  # "of greys" (AtariPreprocessing), "of colours" (MaxAndSkipEnv) or "none"
    luminance: tuple[float, ...]

    def __call__(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        weights = np.array(self.luminance, np.float32)
        if self.maximum == "of greys":
            return np.maximum(earlier @ weights, later @ weights)
        return (np.maximum(earlier, later) if self.maximum == "of colours" else later) @ weights


GREYINGS = [Greying(*pair) for pair in product(("of greys", "of colours", "none"), (LUMINANCE, REC_709))]


@dataclass(frozen=True, eq=False)
class Sight:
    """An agent's `observation` with the raw `frames` that led up to it, the oldest first."""

    observation: np.ndarray
    frames: Sequence[RawFrame]

    @property
    def ram(self) -> np.ndarray:
        return self.frames[-1].ram

    @property
    def is_ram(self) -> bool:
        return self.observation.shape == self.ram.shape

    def without(self, groups: Sequence[Iterable[GameObject]]) -> np.ndarray:
        """(len(groups), *observation.shape) floats: the observation with each group painted out.

        Only the change is computed by our recipe, so for an empty group it is exactly what the agent saw.
        """
        gone = np.zeros((len(groups), SPRITES + len(FOOD) + 1), np.uint8)  # the last column is NOBODY's
        for row, group in zip(gone, groups, strict=True):
            row[[item.slot for item in group]] = 1
        edited = np.repeat(self.observation[None].astype(np.float32), len(groups), axis=0)
        for plane, eraser in zip(self._planes(edited), self._erasers, strict=True):
            if eraser:
                plane += eraser.change(gone).reshape(plane.shape).round() / self._scale
        return edited.clip(min=0, out=edited)

    @cached_property
    def _scale(self) -> int:
        return 255 if self.observation.dtype.kind == "f" and self.observation.max() <= 1 else 1

    def _planes(self, batch: np.ndarray) -> np.ndarray:
        """A view of (B, *observation.shape) as (planes, B, height, width), wherever the stack's axis is."""
        shape = [side for side in self.observation.shape if side > 1]
        shape = [1, *shape] if len(shape) == 2 else shape
        if len(shape) != 3 or min(shape) > MOST_PLANES or tuple(shape) == SCREEN_SHAPE:
            raise InputError(
                f"Expected one game's stack of grey frames, such as (4, 84, 84) or (84, 84, 4), not "
                f"{self.observation.shape}. For a network that reads colour, use pixel_probe."
            )
        return np.moveaxis(batch.reshape(len(batch), *shape), 1 + int(np.argmin(shape)), 0)

    @cached_property
    def _erasers(self) -> list["_Eraser | None"]:
        """One for each plane, or None for a blank one that pads the stack."""
        planes = self._planes(self.observation[None].astype(np.float32))[:, 0] * self._scale
        for greying in GREYINGS:
            if sources := self._sources(planes, greying):
                return [pair and _Eraser(pair, greying, planes.shape[1:]) for pair in sources]
        raise InputError(
            "This observation cannot be rebuilt from the recorded frames, so objects cannot be painted out "
            "of it. Pass the latest one, from this very game, with the Recorder innermost. If your wrappers "
            "crop, normalise or interpolate otherwise than by area, use pixel_probe with your own."
        )

    def _sources(self, planes: np.ndarray, greying: Greying) -> list[Any]:
        """The two frames behind each plane, or an empty list if this greying does not give them."""
        rows, columns = area_weights(*planes.shape[1:])
        last = len(self.frames) - 1

        def pairs_from(newest: int) -> Iterable[tuple[int, int]]:
            """Likeliest first. After a reset a plane repeats, and may rest on a single frame."""
            for later in sorted(range(newest + 1), key=lambda index: abs(newest - FRAMES_PER_STEP - index)):
                yield from ((max(later - 1, 0), later), (later, later))

        sources: list[Any] = []
        candidates: Iterable[tuple[int, int]] = [(max(last - 1, 0), last), (last, last)]
        for plane in planes[::-1]:
            if sources and not plane.any():
                sources.append(None)
                continue
            for earlier, later in candidates:
                grey = greying(self.frames[earlier].screen, self.frames[later].screen)
                if np.abs(rows.T @ (grey @ columns) - plane).max() <= TOLERANCE:
                    sources.append((self.frames[earlier], self.frames[later]))
                    candidates = pairs_from(later)
                    break
            else:
                return []
        return sources[::-1]


class _Eraser:
    """How one plane changes as objects are painted out of the two frames behind it."""

    def __init__(self, frames: tuple[RawFrame, RawFrame], greying: Greying, shape: tuple[int, ...]) -> None:
        slots = np.stack([owners(frame).ravel() for frame in frames])
        pixels = np.flatnonzero((slots != NOBODY).any(axis=0))
        self.slots, self.shrink = slots[:, pixels], _shrinking(*shape)[pixels]
        earlier, later = (frame.screen.reshape(-1, 3)[pixels] for frame in frames)
        blank = np.full_like(later, BACKGROUND)
        greys = np.stack([greying(*pair) for pair in product((earlier, blank), (later, blank))])
        self.changes = greys - greys[0]  # with nothing gone, the later pixel, the earlier, and both

    def change(self, gone: np.ndarray) -> np.ndarray:
        """(B, slots) flags -> (B, height x width) grey levels."""
        case = 2 * gone[:, self.slots[0]] + gone[:, self.slots[1]]
        return np.take_along_axis(self.changes, case, axis=0) @ self.shrink


@cache
def _shrinking(height: int, width: int) -> sparse.csr_array:
    """The share of each of the screen's pixels in each of the small picture's."""
    return sparse.csr_array(sparse.kron(*map(sparse.csr_array, area_weights(height, width))))
