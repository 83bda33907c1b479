"""How often the two explainers speak, and three tests of whether what they say is true."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.frames import recorded_rams, share, spread
from xgail_lib.pacman.agent import Agent, load_agent, untrained_agent
from xgail_lib.pacman.language import CLASS_ONE, directions_of, mention_of
from xgail_lib.pacman.rules import RADIUS, apply_rules, explain_by_rules
from xgail_lib.pacman.saliency import object_saliency
from xgail_lib.pacman.scene import DOT, GHOST, GameObject, Scene, read_scene
from xgail_lib.pacman.verified import BECAUSE_OF, CLOSE, SIDES, Group, describe, maze_distances

RADII = (12, 16, 24, 32, RADIUS, 56, 80)
STEPS_TO_EAT, STEPS_TO_ESCAPE = 30, 8  # two seconds, and half a second
EXPLAINERS: dict[str, Callable[[Agent, np.ndarray], Any]] = {"rules": explain_by_rules, "verified": describe}


@recorded_as("pacman_rule_coverage")
def rule_coverage(lab: Lab) -> Result:
    """The share of frames in play that the paper's rules explain, for several attention areas.

    Step III does not say whether a dot may be named with no special object to set its threshold. Our rules
    name it, and the "strict" figures skip such frames.
    """
    agent, rams = load_agent(), recorded_rams()
    explained, strictly = defaultdict(list), defaultdict(list)
    for ram in rams[spread(rams, lab.scaled(1500, least=20))]:
        scene = read_scene(ram)
        saliency = object_saliency(agent.probe(ram), scene.within(max(RADII)))
        for radius in RADII:
            said = apply_rules(scene, saliency, radius)
            explained[radius].append(said is not None)
            strictly[radius].append(said is not None and any(item.kind != DOT for item in said.objects))
    figures = share("pacman.rule_coverage", explained[RADIUS])
    figures |= share("pacman.rule_coverage_smallest_area", explained[min(RADII)])
    figures |= share("pacman.rule_coverage_strict", strictly[RADIUS])
    figures |= share("pacman.rule_coverage_strict_smallest_area", strictly[min(RADII)])
    curve = {
        "radii": RADII,
        "coverage": [np.mean(explained[radius]) for radius in RADII],
        "strict": [np.mean(strictly[radius]) for radius in RADII],
    }
    return Result(figures, settings={"radius": RADIUS, "frames": len(explained[RADIUS])}, details=curve)


@recorded_as("pacman_verified_coverage")
def verified_coverage(lab: Lab) -> Result:
    """What `describe` says at every junction of the test games, and on a sample of all frames in play."""
    agent, rams = load_agent(), recorded_rams()
    describe(agent, rams[spread(rams, 1)[0]])  # builds the maze tables, which are not timed
    said, seconds = [], []
    for ram in rams[spread(rams, lab.scaled(len(rams), least=20), junctions=True)]:
        started = time.perf_counter()
        said.append(describe(agent, ram))
        seconds.append(time.perf_counter() - started)
    anywhere = [describe(agent, ram) for ram in rams[spread(rams, lab.scaled(3000, least=20))]]
    reasons = [found.reasons if found else () for found in said]
    outcomes = {
        "coverage": [bool(given) for given in reasons],
        "coverage_narrow": [bool(r) and not r[0].phrase.endswith(tuple(SIDES.values())) for r in reasons],
        "coverage_all_frames": [bool(found and found.reasons) for found in anywhere],
        "close_calls": [bool(found and found.lead < CLOSE) for found in said],
        "silent": [found is None for found in said],
    }
    figures = {key: x for name, hits in outcomes.items() for key, x in share(f"pacman.{name}", hits).items()}
    figures |= {"pacman.junction_frames": len(said), "pacman.describe_ms": 1000 * float(np.mean(seconds))}
    figures["pacman.describe_ms_p95"] = 1000 * float(np.quantile(seconds, 0.95))
    return Result(figures, settings={"close": CLOSE})


@recorded_as("pacman_flips")
def flips(lab: Lab) -> Result:
    """At junctions: does removing what a sentence names change the move more than removing as many others?"""
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(0)
    flipped, sizes = defaultdict(list), defaultdict(list)
    for ram in rams[spread(rams, lab.scaled(1500, least=20), junctions=True)]:
        by_distance = read_scene(ram).within(np.inf)
        shuffled = [by_distance[index] for index in rng.permutation(len(by_distance))]
        for name, explain in EXPLAINERS.items():
            if (found := explain(agent, ram)) and (count := len(found.objects)):
                moves = agent.probe(ram)([found.objects, by_distance[:count], shuffled[:count]]).argmax(
                    axis=1
                )
                sizes[name].append(count)
                for removed, move in zip(("named", "nearest", "random"), moves, strict=True):
                    flipped[name, removed].append(move != found.action)
    figures = {f"pacman.flips.{name}.objects": float(np.mean(sizes[name] or 0)) for name in EXPLAINERS}
    for name in EXPLAINERS:
        for removed in ("named", "nearest", "random"):
            figures |= share(f"pacman.flips.{name}.{removed}", flipped[name, removed])
    return Result(figures, seed=0)


@recorded_as("pacman_consequences")
def consequences(lab: Lab) -> Result:
    """Does she go on to eat what a sentence named, or to gain distance from its ghost?

    The controls are as many objects of the same kind: the nearest on the screen, and random ones.
    """
    agent, rams, rng = load_agent(), recorded_rams(), np.random.default_rng(0)
    scene_at = cache(lambda step: read_scene(rams[min(step, len(rams) - 1)]))
    happened = defaultdict(list)
    for step in spread(rams, lab.scaled(1500, least=20), junctions=True).tolist():
        for name, group in _promises(agent, rams[step]):
            alike = [item for item in scene_at(step).within(np.inf) if item.kind == group[0].kind]
            chance = [alike[index] for index in rng.permutation(len(alike))]
            for which, objects in (("named", group), ("nearest", alike), ("random", chance)):
                chosen = objects[: len(group)]
                if group[0].kind == GHOST:
                    later = min(step + STEPS_TO_ESCAPE, len(rams) - 1)
                    happened[name, "escapes", which].append(escapes(rams[step], rams[later], chosen))
                else:
                    happened[name, "eats", which].append(eats(scene_at, step, chosen))
    figures: dict[str, float] = {}
    for name in EXPLAINERS:
        for outcome in ("eats", "escapes"):
            for which in ("named", "nearest", "random"):
                figures |= share(f"pacman.{outcome}.{name}.{which}", happened[name, outcome, which])
    return Result(
        figures, seed=0, settings={"steps_to_eat": STEPS_TO_EAT, "steps_to_escape": STEPS_TO_ESCAPE}
    )


def _promises(agent: Agent, ram: np.ndarray) -> Iterator[tuple[str, Group]]:
    """Each group that an explainer says she is going for, or getting away from."""
    if ruled := explain_by_rules(agent, ram):
        for item, direction in zip(ruled.objects, directions_of(read_scene(ram), ruled.objects), strict=True):
            if mention_of(item.kind, direction, ruled.action).role in CLASS_ONE:
                yield "rules", (item,)
    if verified := describe(agent, ram):
        yield from (("verified", reason.subject) for reason in verified.reasons if reason.link != BECAUSE_OF)


def eats(scene_at: Callable[[int], Scene], step: int, group: Sequence[GameObject]) -> bool:
    """Whether one of the group soon vanishes within her reach; fruit can also vanish into a tunnel."""
    slots = {item.slot for item in group}
    for now in range(step, step + STEPS_TO_EAT):
        before, after = scene_at(now), scene_at(now + 1)
        vanished = slots - {item.slot for item in after.objects}
        if vanished and before.playing and any(item.slot in vanished for item in before.within(16)):
            return True
    return False


def escapes(ram: np.ndarray, later: np.ndarray, ghosts: Sequence[GameObject]) -> bool:
    """Whether the nearest of some ghosts is further off, by the maze, in a later frame."""
    slots = {ghost.slot for ghost in ghosts}
    after = [item for item in read_scene(later).objects if item.slot in slots]
    return bool(maze_distances(later, after).min(initial=255) > maze_distances(ram, ghosts).min())


@recorded_as("pacman_other_agents")
def other_agents(lab: Lab) -> Result:
    """At the same junctions, what is said about the other trained agent, and about random weights."""
    strong, rams = load_agent(), recorded_rams()
    frames = rams[spread(rams, lab.scaled(600, least=20), junctions=True)]
    untrained = [untrained_agent("distances", seed) for seed in range(5)]
    others = {"itself": [strong], "channels": [load_agent("channels")], "untrained": untrained}
    figures: dict[str, float] = {}
    for name, explain in EXPLAINERS.items():
        ours = [explain(strong, ram) for ram in frames]
        for other, agents in others.items():
            theirs = [explain(agents[index % len(agents)], ram) for index, ram in enumerate(frames)]
            confident = [
                bool(said and said.objects and getattr(said, "lead", CLOSE) >= CLOSE) for said in theirs
            ]
            same = [bool(b and a.text == b.text) for a, b in zip(ours, theirs, strict=True) if a]
            figures |= share(f"pacman.confident.{name}.{other}", confident)
            figures |= share(f"pacman.same_sentence.{name}.{other}", same)
    return Result(figures, seed=list(range(len(untrained))))
