"""The front page's two explanations, computed from the shipped weights at every build."""

import os
from pathlib import Path

from matplotlib.figure import Figure

from xgail_lib import pacman, taxi
from xgail_lib.pacman.studies import agents, frames
from xgail_lib.storage import write_atomically
from xgail_lib.taxi.studies.runs import EXAMPLE_TIME
from xgail_lib.viz import maps
from xgail_lib.viz.pacman import draw_game, stills
from xgail_lib.viz.style import to_png, use_style

SIZE = (3.0, 2.7)  # inches; small, so that the place names stay legible on a phone


def taxi_explained() -> tuple[Figure, str, str]:
    """Of the named places, the one whose sentence has the strongest reason that names a place."""
    city = taxi.load_city()
    observe, policy = taxi.Observer(city), taxi.load_strategy(city=city).policy
    states = {place.name: city.state_at(place.name, EXAMPLE_TIME) for place in city.places}
    sentences = {name: taxi.describe(policy, observe, state) for name, state in states.items()}

    def strength(name: str) -> list[tuple[bool, float]]:
        return [("round" in clause.phrase, clause.effect) for clause in sentences[name].clauses[:1]]

    place = max(sentences, key=strength)
    state, sentence, figure = states[place], sentences[place], Figure(SIZE)
    channel = sentence.clauses[0].subject.channel if sentence.clauses else 1
    axes = figure.add_subplot()
    maps.draw_window(
        axes, observe, state, observe(state)[channel], action=sentence.direction, names=4, vmin=0, vmax=1
    )
    for clause in sentence.clauses:
        maps.draw_clusters(
            axes, city, state, clause.subject.cells - 1, least=1, color="#0072B2", linewidth=2.2
        )
    about = (
        f"A vacant taxi at {place}. Darker means more {taxi.TRAFFIC[channel - 1]}; the reason is outlined."
    )
    return figure, sentence.text, about


def pacman_explained() -> tuple[Figure, str, str]:
    """A junction of a test game at which she has most to say, and a ghost is part of it."""
    agent, episode = pacman.load_agent(), agents.shipped_episodes("test")[0].until(1200)
    rams = episode.rams()
    steps = frames.spread(rams, 120, junctions=True).tolist()
    described = {step: said for step in steps if (said := pacman.describe(agent, rams[step]))}

    def interest(step: int) -> tuple[bool, int, float]:
        said = described[step]
        return any(item.kind == "ghost" for item in said.objects), len(said.reasons), said.lead

    step, figure = max(described, key=interest), Figure(SIZE)
    draw_game(
        figure.add_subplot(), stills(episode, [step])[0], described[step].action, described[step].objects
    )
    return figure, described[step].text, "A deep Q-network at a junction. Its reasons are framed in white."


def showcase(folder: Path, root: Path) -> str:
    """Write the pictures into `folder`, and return Markdown that shows each over its sentence."""
    use_style()
    panels = []
    for explained in (taxi_explained, pacman_explained):
        figure, sentence, about = explained()
        write_atomically(path := folder / f"{explained.__name__}.png", to_png(figure, dpi=200))
        address = Path(os.path.relpath(path, root)).as_posix()
        panels.append(
            f"```{{figure}} /{address}\n:alt: {about}\n:width: 300px\n\n**“{sentence}”** {about}\n```"
        )
    return "\n\n".join(["````{container} showcase", *panels, "````"])
