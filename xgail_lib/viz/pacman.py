"""Pictures of Ms. Pac-Man: the game, object saliency over it, and the sentence beneath."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import AsinhNorm
from matplotlib.patches import Rectangle

from xgail_lib.pacman import Episode, Game, GameObject, Move, Saliency, read_scene
from xgail_lib.pacman.emulator import FRAMES_PER_STEP, RawFrame
from xgail_lib.pacman.maze import MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.pixels import BACKGROUND, steady_picture
from xgail_lib.pacman.scene import PACMAN, SPRITES
from xgail_lib.viz.style import SIGNED

SALIENCY_COLOURS = ScalarMappable(AsinhNorm(0.05, vmin=-3, vmax=3), SIGNED)
_EXTENT = (0, SCREEN_WIDTH, MAZE_HEIGHT, 0)


class Still(NamedTuple):
    """One step of a game: its RAM, and a (172, 160, 3) picture of the maze that shows every object."""

    ram: np.ndarray
    picture: np.ndarray


def stills(episode: Episode, steps: Sequence[int]) -> list[Still]:
    """Stills of some steps."""
    game, wanted, found = Game(episode.seed), set(steps), {}
    for step, action in enumerate(episode.actions[: max(steps) + 1].tolist()):
        frames = []
        for _ in range(FRAMES_PER_STEP):
            ram = game.ram
            game.step(action, frames=1)
            if step in wanted:
                frames.append(RawFrame(game.screen, ram))  # the RAM from before, which the screen shows
        if frames:
            found[step] = Still(frames[0].ram, steady_picture(frames))
    return [found[step] for step in steps]


def draw_game(axes: Axes, still: Still, action: int | None = None, named: Iterable[GameObject] = ()) -> None:
    """The game, with an arrow for her move and a white frame round each `named` object."""
    axes.imshow(still.picture, extent=_EXTENT, interpolation="nearest")
    for item in named:
        axes.add_patch(box_patch(item, 1.5, fill=False, edgecolor="white", linewidth=1))
    _finish(axes, still, action, "white")


def draw_saliency(axes: Axes, still: Still, saliency: Saliency) -> None:
    """Each object in the colour of its saliency: blue where Q falls without it, red where Q rises."""
    ink = (still.picture != BACKGROUND).any(axis=-1)
    axes.imshow(ink, extent=_EXTENT, cmap="Greys", vmin=0, vmax=4.5, interpolation="nearest")
    for index in np.argsort(abs(saliency.values)):
        item, colour = saliency.objects[index], SALIENCY_COLOURS.to_rgba(saliency.values[index])
        if item.kind != PACMAN:
            margin = 1 if item.slot >= SPRITES else 0
            axes.add_patch(box_patch(item, margin, facecolor=colour, edgecolor="0.35", linewidth=0.3))
    axes.plot(*read_scene(still.ram).pacman.centre, "o", color="gold", markeredgecolor="black", markersize=7)
    _finish(axes, still, saliency.action, "black")


def saliency_key(axes: Any) -> None:
    """A colour bar beside one or several axes."""
    ticks = [-3, -0.3, 0, 0.3, 3]
    bar = np.ravel(axes)[0].figure.colorbar(SALIENCY_COLOURS, ax=axes, shrink=0.7, ticks=ticks, format="%g")
    bar.minorticks_off()
    bar.set_label("Q without the object − Q with it")


def write_under(axes: Axes, *paragraphs: str, width: int = 44) -> None:
    text = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
    axes.set_anchor("N")  # or spare height goes above the picture, and long text falls off the figure
    axes.set_xlabel(text, loc="left", multialignment="left", fontsize=8.5, parse_math=False)


def box_patch(item: GameObject, margin: float, **style: Any) -> Rectangle:
    x, y, width, height = item.box
    return Rectangle((x - margin, y - margin), width + 2 * margin, height + 2 * margin, **style)


def _finish(axes: Axes, still: Still, action: int | None, colour: str) -> None:
    if action is not None:
        way = Move(action).vector
        tail = read_scene(still.ram).pacman.centre + 2 * way  # short, or it hides what she is about to eat
        axes.arrow(
            *tail, *(3 * way), width=1.4, head_width=5, head_length=3.5, color=colour, linewidth=0, zorder=3
        )
    axes.set(xticks=[], yticks=[], xlim=_EXTENT[:2], ylim=_EXTENT[2:])
    axes.spines[:].set_visible(False)
