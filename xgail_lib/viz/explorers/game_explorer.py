"""Play or scrub a stretch of a test game, with object saliency and three explainers' sentences."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_hex

from xgail_lib import pacman
from xgail_lib.errors import InputError
from xgail_lib.pacman import learned
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.rules import RADIUS
from xgail_lib.pacman.scene import IN_PLAY, PHASE
from xgail_lib.viz.explorers.stored import Shelf
from xgail_lib.viz.explorers.widget import Explorer, View, Views, key, levels
from xgail_lib.viz.pacman import SALIENCY_COLOURS, stills

STEPS = 800
NO_RIVAL = 0


def game() -> Explorer:
    """Play or scrub a game of Ms. Pac-Man. When live, also set the rules' radius and ask "why not?"."""
    agent, views = pacman.load_agent(), SHELF.views()
    recorded = list(views.values())

    def answer(step: int, radius: float, rival: int) -> Iterator[View]:
        if step not in range(len(recorded)):
            raise InputError(f"The step must be from 0 to {len(recorded) - 1}.")
        ram = np.frombuffer(bytes.fromhex(recorded[step]["ram"]), np.uint8)
        yield recorded[step] | _explained(agent, ram, radius, rival)

    junctions = [step for step, view in enumerate(recorded) if view["junction"]]
    scenery = {
        "steps": len(recorded),
        "junctions": junctions,
        "backdrop": recorded[0]["backdrop"],
        "moves": [[move.value, move.word] for move in pacman.Move],
    }
    first = max(junctions or [0], key=lambda step: _interest(recorded[step]))
    return Explorer("game", scenery, {"step": first, "radius": RADIUS, "rival": NO_RIVAL}, views, answer)


def _interest(view: View) -> tuple[bool, ...]:
    """The explorer opens where there is most to compare."""
    return *("ghost" in view[name] for name in ("text", "rules")), "close call" not in view["text"]


def _explained(agent: pacman.Agent, ram: np.ndarray, radius: float, rival: int) -> View:
    scene = pacman.read_scene(ram)
    saliency = pacman.object_saliency(agent.probe(ram), scene.others)
    ruled = pacman.apply_rules(scene, saliency, radius)
    verified = pacman.describe(agent, ram) if rival == NO_RIVAL else pacman.why_not(agent, ram, rival)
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
        "move": pacman.Move(saliency.action).vector.tolist(),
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
    backdrop = np.median([still.picture for still in moments[::4]], axis=0).astype(np.uint8)
    views = [
        _explained(agent, still.ram, RADIUS, NO_RIVAL)
        | {"paper": paper, "centred": centred, "ram": still.ram.tobytes().hex()}
        | {"strokes": _strokes(still.picture, backdrop)}
        for still, paper, centred in zip(moments, theirs, ours, strict=True)
    ]
    views[0]["backdrop"] = _strokes(backdrop, ~backdrop)
    return {key(step, RADIUS, NO_RIVAL): view for step, view in enumerate(views)}


_WEIGHTS = ("agent_distances", "explainer_paper", "explainer_centred")
SHELF = Shelf("game", ("pacman/replays.npz", *(f"pacman/{name}.safetensors" for name in _WEIGHTS)), _compute)
