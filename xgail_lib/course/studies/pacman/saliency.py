"""Does saliency have the signs that section 3.2 expects, and does it point at what decides the move?"""

from collections import defaultdict
from itertools import compress

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.frames import recorded_rams, share, spread
from xgail_lib.pacman.agent import load_agent, untrained_agent
from xgail_lib.pacman.language import NAMED_KINDS
from xgail_lib.pacman.rules import RADIUS
from xgail_lib.pacman.saliency import object_saliency
from xgail_lib.pacman.scene import GHOST, PELLET, maze_distances, read_scene

CLOSE_ON_FOOT = 10  # steps
GHOST_CASES = ("ghost with pellets left", "ghost with none left", "ghost close on foot")


@recorded_as("pacman_signs")
def signs(lab: Lab) -> Result:
    """The share of objects in the attention area whose saliency has the expected sign, by kind and agent."""
    rams = recorded_rams()
    frames = rams[spread(rams, lab.scaled(1200, least=20))]
    scenes = [read_scene(ram) for ram in frames]
    agents = {"signs": load_agent(), "signs_channels": load_agent("channels")}
    agents["signs_untrained"] = untrained_agent("distances", seed=0)
    figures: dict[str, float] = {"pacman.signs.frames": len(frames), "pacman.radius": RADIUS}
    for name, agent in agents.items():
        expected = defaultdict(list)
        for ram, scene in zip(frames, scenes, strict=True):
            saliency = object_saliency(agent.probe(ram), scene.within(RADIUS))
            for item, value in zip(saliency.objects, saliency.values, strict=True):
                expected[item.kind].append(value > 0 if item.kind == GHOST else value < 0)
                if item.kind == GHOST:
                    pellets = any(other.kind == PELLET for other in scene.objects)
                    close = maze_distances(ram, [item]).min() <= CLOSE_ON_FOOT
                    for case in compress(GHOST_CASES, (pellets, not pellets, close)):
                        expected[case].append(value > 0)
        for kind in (*NAMED_KINDS, *GHOST_CASES):
            figures |= share(f"pacman.{name}.{kind.replace(' ', '_')}", expected[kind])
    return Result(figures, seed=0, details={"objects": {kind: len(expected[kind]) for kind in NAMED_KINDS}})


@recorded_as("pacman_value_or_choice")
def value_or_choice(lab: Lab) -> Result:
    """At junctions, is the object that matters most to Q the one that matters most to the choice?"""
    agent, rams = load_agent(), recorded_rams()
    same, harmless, points = [], [], []
    for ram in rams[spread(rams, lab.scaled(400, least=10), junctions=True)]:
        q = agent.probe(ram)([[], *([item] for item in read_scene(ram).others)])
        action = q[0].argmax()
        leads = q[:, action] - np.delete(q, action, axis=1).max(axis=1)
        saliency, lead_lost = q[1:, action] - q[0, action], leads[0] - leads[1:]
        top = abs(saliency).argmax()
        same.append(top == lead_lost.argmax())
        harmless.append(lead_lost[top] < leads[0] / 2)
        points.append((saliency[top], lead_lost[top]))
    figures = share("pacman.saliency.top_is_decisive", same) | share(
        "pacman.saliency.top_is_no_reason", harmless
    )
    return Result(figures, details={"points": np.round(np.array(points, float), 3).T})
