"""The paper's user test (Wang and others, section 5.1.1) as one HTML file that needs no server."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xgail_lib.errors import InputError
from xgail_lib.pacman import Episode, load_agent, object_saliency, read_scene
from xgail_lib.pacman.learned import load_explainer, sample_pairs, speak
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.survey import ARMS, TRIALS
from xgail_lib.support.storage import write_atomically
from xgail_lib.viz.pacman import draw_game, draw_saliency, stills
from xgail_lib.viz.style import to_png

_SIGNATURE = b'<meta name="generator" content="xgail questionnaire">'


@dataclass(frozen=True)
class Case:
    """One moment of play: two pictures as data addresses, and a sentence for each arm."""

    name: str
    game: str
    saliency: str
    rules: str
    learned: str


def make_cases(
    count: int = 2 * TRIALS, episode: Episode | None = None, explainer: str = "paper"
) -> list[Case]:
    """Random moments that the rules can explain, by default from a game that no explainer was trained on."""
    agent, episode = load_agent(), episode or shipped_episodes("test")[0]
    pairs = sample_pairs(agent, episode, count)
    steps, learned = pairs.moments[:, 1].tolist(), speak(load_explainer(explainer), pairs)
    cases = []
    for step, still, ruled, sentence in zip(
        steps, stills(episode, steps), pairs.explanations, learned, strict=True
    ):
        saliency = object_saliency(agent.probe(still.ram), read_scene(still.ram).others, ruled.action)
        game = _picture(partial(draw_game, still=still, action=ruled.action))
        weights = _picture(partial(draw_saliency, still=still, saliency=saliency))
        cases.append(Case(f"seed {episode.seed} step {step}", game, weights, ruled.text, sentence))
    return cases


def write_questionnaire(path: str | Path, cases: Sequence[Case] | None = None, arm: str = "random") -> Path:
    """Write the page. `arm` is "rules", "learned" or "random", which tosses a coin for each participant."""
    path = Path(path)
    if arm not in (*ARMS, "random"):
        raise InputError(f"arm must be 'rules', 'learned' or 'random', not {arm!r}.")
    if path.exists() and not (path.is_file() and _SIGNATURE in path.read_bytes()):
        raise InputError(f"Refusing to overwrite {path}, which is not a questionnaire. Choose another name.")
    cases = make_cases() if cases is None else cases
    if len(cases) < 2 * TRIALS:
        raise InputError(f"Two tasks of {TRIALS} trials need {2 * TRIALS} cases, not {len(cases)}.")
    study = {"arms": ARMS if arm == "random" else [arm], "trials": TRIALS, "cases": [*map(asdict, cases)]}
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    write_atomically(path, template.replace("STUDY_JSON", json.dumps(study).replace("<", r"\u003c")).encode())
    return path


def _picture(draw: Callable[[Axes], None]) -> str:
    figure = Figure(figsize=(3.2, 3.44))
    figure.set_layout_engine("none")
    draw(figure.add_axes((0, 0, 1, 1)))
    return "data:image/png;base64," + base64.b64encode(to_png(figure, dpi=100)).decode()
