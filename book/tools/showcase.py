"""The front page's two explanations, computed from the shipped weights at every build.

python -m book.tools.showcase    redraws the README's picture of them
"""

import os
import textwrap
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread

from book.tools import chapters
from xgail_lib import pacman, taxi
from xgail_lib.course.studies.pacman import frames
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.support.storage import write_atomically
from xgail_lib.taxi.explaining.atlas import commonest_arrival
from xgail_lib.taxi.explaining.examples import EXAMPLE_TIME
from xgail_lib.taxi.learning.observations import WINDOW
from xgail_lib.taxi.world.channels import UNITS
from xgail_lib.viz import maps
from xgail_lib.viz.pacman import draw_game, stills
from xgail_lib.viz.style import SKY, to_png, use_style

HEIGHT = 2.7  # inches; small, so that the place names stay legible on a phone
_RIM = np.pad(np.zeros((WINDOW - 4, WINDOW - 4), bool), 2, constant_values=True)


def taxi_explained() -> tuple[Figure, str, str]:
    """Of the named places, the one whose sentence has the strongest reason round a place in view."""
    city = taxi.load_city()
    observe, policy = taxi.Observer(city), taxi.load_strategy(city=city).policy
    states = {
        place.name: commonest_arrival(city, city.state_at(place.name, EXAMPLE_TIME)) for place in city.places
    }
    sentences = {name: taxi.describe(policy, observe, state) for name, state in states.items()}

    def strength(name: str) -> list[tuple[bool, float]]:
        return [
            ("round" in clause.phrase and not clause.subject.cells[_RIM].any(), clause.effect)
            for clause in sentences[name].clauses[:1]
        ]

    place = max(sentences, key=strength)
    state, sentence, figure = states[place], sentences[place], Figure((2.15, HEIGHT))
    channel, axes = sentence.clauses[0].subject.channel if sentence.clauses else 1, figure.add_subplot()
    named = [at for at in sentence.places[:1] if at]
    lat, lon = map(float, city.grid.centre(city.space.cell(state)))
    # The usual labels stay clear of the driver's rows, where they would cross the arrow.
    clear = tuple(at for at in city.places if abs(at.lat - lat) > 3.5 * city.grid.cell_size)
    observe.city = replace(city, places=tuple(at for at in clear if at not in named))
    seen = observe(state)[channel]
    maps.draw_window(axes, observe, state, seen, action=sentence.direction, names=3, vmin=0, vmax=1)
    for clause in sentence.clauses[:1]:
        maps.draw_clusters(axes, city, state, clause.subject.cells - 1, least=1, color=SKY, linewidth=2)
    for at in named:
        side = 1 if at.lon > lon else -1
        axes.plot(at.lon, at.lat, "ko", markersize=3.5, markeredgecolor="white", markeredgewidth=0.7)
        axes.annotate(
            at.name.removeprefix("the ").replace(" ", "\n", 1),
            (at.lon, at.lat),
            (5 * side, 2),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            fontsize=7,
            bbox={"facecolor": "white", "linewidth": 0, "alpha": 0.85, "pad": 1},
        )
    about = f"A vacant taxi at {place}. Darker means more {UNITS[channel - 1]}; blue marks the reason."
    return figure, sentence.text, about


def pacman_explained() -> tuple[Figure, str, str]:
    """A junction of a test game at which she has most to say, and a ghost is part of it."""
    agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(1200)
    rams = episode.rams()
    steps = frames.spread(rams, 120, junctions=True).tolist()
    described = {step: said for step in steps if (said := pacman.describe(agent, rams[step]))}

    def interest(step: int) -> tuple[bool, int, float]:
        said = described[step]
        return any(item.kind == "ghost" for item in said.objects), len(said.reasons), said.lead

    step, figure = max(described, key=interest), Figure((2.52, HEIGHT))
    draw_game(
        figure.add_subplot(), stills(episode, [step])[0], described[step].action, described[step].objects
    )
    return figure, described[step].text, "A deep Q-network at a junction. Its reasons are framed in white."


def explanations() -> dict[str, tuple[bytes, str, str]]:
    """By name: a PNG picture, its sentence, and what the picture shows."""
    use_style()
    found = {}
    for explained in (taxi_explained, pacman_explained):
        figure, sentence, about = explained()
        figure.set_layout_engine("constrained", w_pad=0, h_pad=0)
        found[explained.__name__] = to_png(figure, dpi=200), sentence, about
    return found


def showcase(folder: Path, root: Path) -> str:
    """Write the pictures into `folder`, and return Markdown that shows each over its sentence."""
    panels = []
    for name, (picture, sentence, about) in explanations().items():
        write_atomically(path := folder / f"{name}.png", picture)
        address = Path(os.path.relpath(path, root)).as_posix()
        panels.append(
            f"```{{figure}} /{address}\n:alt: {about}\n:height: 240px\n\n**“{sentence}”** {about}\n```"
        )
    return "\n\n".join(["````{container} showcase", *panels, "````"])


def main() -> None:
    """Redraw book/static/showcase.png, which the README shows."""
    panels, figure = explanations().values(), Figure((8, 3.3), layout="constrained")
    for axes, (picture, sentence, _) in zip(figure.subplots(1, 2), panels, strict=True):
        axes.imshow(imread(BytesIO(picture)))
        axes.set_axis_off()
        words = textwrap.fill(f"“{sentence}”", 58)
        axes.text(0.5, -0.03, words, transform=axes.transAxes, ha="center", va="top", fontsize=9)
    write_atomically(chapters.ROOT / "book" / "static" / "showcase.png", to_png(figure, dpi=130))


if __name__ == "__main__":
    chapters.run(main)
