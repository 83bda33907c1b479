"""A film of any agent, which stops now and then for as long as it takes to read why she moves."""

import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from xgail_lib.errors import InputError
from xgail_lib.pacman.maze import MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.playing import Moment, watch
from xgail_lib.pacman.scene import read_scene
from xgail_lib.pacman.verified import Description, describe
from xgail_lib.support.storage import write_atomically

ZOOM, CAPTION_HEIGHT, LETTERS_A_LINE = 3, 92, 54
SIZE = (SCREEN_WIDTH * ZOOM, MAZE_HEIGHT * ZOOM + CAPTION_HEIGHT)
STEP_MS = 80  # a little slower than the game's own fifteen steps a second
WORD_MS, LEAST_MS = 240, 2000  # 250 words a minute
GAP = 30  # steps of play between two stops, at the least
MOST_STEPS = {".gif": 2_000, ".mp4": 27_000}  # a GIF is put together in memory


class Caption(NamedTuple):
    """A sentence, the step of play that it is about, and the seconds for which the film stops at it."""

    step: int
    text: str
    seconds: float


def record(
    agent: Any, path: str | Path, steps: int = 400, *, seed: int = 0, env: Any = None, overwrite: bool = False
) -> list[Caption]:
    """Film the first `steps` of a game as a GIF or MP4, and return its captions. See `watch` for `env`.

    A sentence is true of one frame, so the film stops there, with a box round each object named. The
    sentence then stays, dimmed, until the next stop.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in MOST_STEPS:
        raise InputError(f"A film's name ends in .gif or .mp4, unlike {path.name}.")
    if not 0 < steps <= MOST_STEPS[suffix]:
        raise InputError(f"A {suffix} film takes 1 to {MOST_STEPS[suffix]:,} steps, not {steps:,}.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} exists. Choose another name, or pass overwrite=True to replace a file.")
    captions: list[Caption] = []
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / f"film{suffix}"
        write = _write_gif if suffix == ".gif" else _write_mp4
        write(draft, _shots(agent, watch(agent, seed, steps, env), captions))
        write_atomically(path, draft.read_bytes())
    return captions


def _shots(
    agent: Any, moments: Iterable[Moment], captions: list[Caption]
) -> Iterator[tuple[Image.Image, int]]:
    """Each picture, with the number of steps' time for which it shows."""
    step = -1
    for step, moment in enumerate(moments):
        last = captions[-1] if captions else Caption(-GAP, "", 0)
        due = step - last.step >= GAP and read_scene(moment.sight.ram).at_junction
        said = describe(agent, moment.sight) if due else None
        if said and said.reasons:
            hold = -(-max(LEAST_MS, WORD_MS * len(said.text.split())) // STEP_MS)
            captions.append(Caption(step, said.text, hold * STEP_MS / 1000))
            yield _drawn(moment, said.text, said), hold
        else:
            yield _drawn(moment, last.text, None), 1
    if step < 0:
        raise InputError("There is nothing to film: the opening tune lasts about 66 steps. Ask for more.")


def _drawn(moment: Moment, text: str, said: Description | None) -> Image.Image:
    image = Image.new("RGB", SIZE)
    image.paste(Image.fromarray(moment.picture().repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)))
    pen = ImageDraw.Draw(image)
    if said:
        for x, y, width, height in (item.box for item in said.objects):
            for left in (x, x - SCREEN_WIDTH):  # a box in a tunnel wraps round
                corners = ZOOM * np.array([left - 2, y - 2, left + width + 2, y + height + 2])
                pen.rectangle(corners.tolist(), outline="white", width=2)
        her, way = np.array(read_scene(moment.sight.ram).pacman.centre), said.move.vector
        arrow = her + 6 * way + np.array([4 * way, 3 * way[::-1], -3 * way[::-1]])
        pen.polygon((ZOOM * arrow).ravel().tolist(), fill="white")
    place, font = (10, MAZE_HEIGHT * ZOOM + 6), ImageFont.load_default(17)
    pen.text(
        place,
        textwrap.fill(text, LETTERS_A_LINE, break_on_hyphens=False),
        "white" if said else "#999",
        font,
        spacing=3,
    )
    return image


def _write_gif(path: Path, shots: Iterable[tuple[Image.Image, int]]) -> None:
    frames = [(image.quantize(64, Image.Quantize.FASTOCTREE), hold * STEP_MS) for image, hold in shots]
    (first, *rest), durations = zip(*frames, strict=True)
    first.save(path, save_all=True, append_images=rest, duration=list(durations), loop=0)


def _write_mp4(path: Path, shots: Iterable[tuple[Image.Image, int]]) -> None:
    try:
        import imageio_ffmpeg
    except ImportError as error:
        raise InputError(
            'An MP4 needs imageio-ffmpeg: pip install ".[video]". A GIF needs nothing.'
        ) from error
    with closing(imageio_ffmpeg.write_frames(path, SIZE, fps=1000 / STEP_MS, quality=7)) as encoder:
        encoder.send(None)
        for image, hold in shots:
            for _ in range(hold):
                encoder.send(image.tobytes())
