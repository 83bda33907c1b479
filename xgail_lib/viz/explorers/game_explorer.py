"""Play or scrub a stretch of any agent's game, with object saliency and the explainers' sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from xgail_lib import pacman
from xgail_lib.errors import InputError
from xgail_lib.pacman import learned
from xgail_lib.pacman.policies import Decision, move_of
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.rules import RADIUS
from xgail_lib.pacman.scene import IN_PLAY, PHASE
from xgail_lib.viz.explorers.stored import Shelf
from xgail_lib.viz.explorers.widget import Explorer, View, Views, key, levels
from xgail_lib.viz.pacman import SALIENCY_COLOURS, stills

STEPS = 800
NO_RIVAL = 0


def game(agent: Any = None, *, steps: int = 300, seed: int = 0, env: Any = None) -> Explorer:
    """Play or scrub a game of Ms. Pac-Man. When live, also set the rules' radius and ask "why not?".

    With no `agent` it shows a test game of ours, and the learned explainers too. An agent of your own first
    plays `steps` steps; `agent`, `seed` and `env` are as in `pacman.watch`.
    """
    if agent is None:
        agent, views = pacman.load_agent(), SHELF.views()
        states: list[Any] = [bytes.fromhex(view["ram"]) for view in views.values()]
    else:
        if not (moments := list(pacman.watch(agent, seed, steps, env))):
            raise InputError("There is nothing to show: the opening tune lasts about 66 steps. Ask for more.")
        states = [moment.sight for moment in moments]
        views = _views(agent, states, [moment.picture() for moment in moments])
    recorded = list(views.values())

    def answer(step: int, radius: float, rival: int) -> Iterator[View]:
        if step not in range(len(recorded)):
            raise InputError(f"The step must be from 0 to {len(recorded) - 1}.")
        yield recorded[step] | _explained(agent, states[step], radius, rival)

    junctions = [step for step, view in enumerate(recorded) if view["junction"]]
    scenery = {
        "steps": len(recorded),
        "junctions": junctions,
        "backdrop": recorded[0]["backdrop"],
        "moves": [[move.value, move.word] for move in pacman.Move],
        "learned": "paper" in recorded[0],
    }
    first = max(junctions or [0], key=lambda step: _interest(recorded[step]))
    return Explorer("game", scenery, {"step": first, "radius": RADIUS, "rival": NO_RIVAL}, views, answer)


def _interest(view: View) -> tuple[bool, ...]:
    """The explorer opens where there is most to compare."""
    return *("ghost" in view[name] for name in ("text", "rules")), "close call" not in view["text"]


def _views(agent: Any, states: Sequence[Any], pictures: Sequence[np.ndarray]) -> Views:
    backdrop = np.median(pictures[::4], axis=0).astype(np.uint8)
    views = [
        _explained(agent, state, RADIUS, NO_RIVAL) | {"strokes": _strokes(picture, backdrop)}
        for state, picture in zip(states, pictures, strict=True)
    ]
    views[0]["backdrop"] = _strokes(backdrop, ~backdrop)
    return {key(step, RADIUS, NO_RIVAL): view for step, view in enumerate(views)}


def _explained(agent: Any, state: Any, radius: float, rival: int) -> View:
    decision = Decision(agent, state)
    scene, saliency = decision.scene, pacman.object_saliency(decision.scores, decision.scene.others)
    ruled = pacman.explain_by_rules(agent, state, radius=radius)
    verified = pacman.describe(agent, state) if rival == NO_RIVAL else pacman.why_not(agent, state, rival)
    return {
        "text": verified.text if verified else "",
        "rules": ruled.text if ruled else "",
        "named": {
            name: [item.box for item in said.objects] if said else []
            for name, said in (("verified", verified), ("rules", ruled))
        },
        "boxes": [item.box for item in saliency.objects],
        "saliency": levels(SALIENCY_COLOURS.norm(saliency.values), 0, 1),
        "pacman": scene.pacman.centre,
        "move": (move_of(saliency.action, scene) or scene.heading).vector.tolist(),
        "junction": scene.at_junction,
    }


def _strokes(picture: np.ndarray, under: np.ndarray) -> dict[str, list[int]]:
    """What to paint over `under` to get `picture`: for each colour, the start and length of each run."""
    changed, strokes = (picture != under).any(-1), {}
    for colour in np.unique(picture[changed], axis=0):
        painted = np.pad(changed & (picture == colour).all(-1), ((0, 0), (0, 1)))  # so that runs end in rows
        edges = np.flatnonzero(np.diff(painted.ravel(), prepend=False)).reshape(-1, 2)
        starts = edges[:, 0] - edges[:, 0] // painted.shape[1]
        runs = [np.diff(starts, prepend=0), edges[:, 1] - edges[:, 0]]  # each start counts from the last
        strokes[to_hex(colour / 255)] = np.column_stack(runs).ravel().tolist()
    return strokes


def _compute(share: float) -> Views:
    agent, episode = pacman.load_agent(), shipped_episodes("test")[0].until(2 * STEPS)
    playing = np.flatnonzero(episode.rams()[:-1, PHASE] == IN_PLAY)
    steps = playing[playing >= learned.pairs.HISTORY][: max(8, round(STEPS * share))].tolist()
    moments, pairs = stills(episode, steps), learned.pairs_at(agent, episode, steps)
    theirs, ours = (learned.speak(learned.load_explainer(name), pairs) for name in ("paper", "centred"))
    views = _views(agent, [still.ram for still in moments], [still.picture for still in moments])
    for view, still, paper, centred in zip(views.values(), moments, theirs, ours, strict=True):
        view.update(paper=paper, centred=centred, ram=still.ram.tobytes().hex())
    return views


_WEIGHTS = ("agent_distances", "explainer_paper", "explainer_centred")
SHELF = Shelf("game", ("pacman/replays.npz", *(f"pacman/{name}.safetensors" for name in _WEIGHTS)), _compute)
