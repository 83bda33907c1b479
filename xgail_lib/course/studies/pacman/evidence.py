"""What each kind of explanation, and behaviour alone, has to say about an agent over the same games."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from xgail_lib.pacman import describe, explain_by_rules, sarfa, watch
from xgail_lib.pacman.auditing import EVERY, Named, Symptom, heard_enough, named_in, symptoms
from xgail_lib.pacman.flaws import AFRAID, BLIND_ON, BLIND_TO, OBSESSED
from xgail_lib.pacman.language import directions_of
from xgail_lib.pacman.policies import Decision, move_of
from xgail_lib.pacman.rules import RADIUS
from xgail_lib.pacman.saliency import Probe, Saliency
from xgail_lib.pacman.scene import (
    CHERRY,
    DOT,
    EDIBLE_GHOST,
    GHOST,
    GHOST_COLOURS,
    MOVES,
    GameObject,
    Move,
    Scene,
    maze_distances,
    read_scene,
)

METHODS = ("verified", "rules", "sarfa", "behaviour", "random")
TEMPERATURES = (1.0, 0.1)  # SARFA's published one, and one nearer to our agents' leads
NEAR = (5, 10, 20)  # steps through the maze

# For each method, the symptoms by each of its variants. Ours has one; a rival may choose among several.
Evidence = dict[str, list[dict[str, Symptom]]]


def gather(agent: Any, seeds: Iterable[int], steps: int) -> Evidence:
    """Every explainer speaks at the same moments. Behaviour, which costs no query, is watched at all."""
    named: dict[Any, list[Named]] = defaultdict(list)
    conduct: dict[int, dict[str, list[bool]]] = {near: defaultdict(list) for near in NEAR}
    for played, seed in enumerate(seeds):
        if heard_enough(played, named["verified"]):
            break
        rng = np.random.default_rng(seed)
        for step, (sight, action) in enumerate(watch(agent, seed, steps)):
            scene = read_scene(sight.ram)
            if (move := move_of(action, scene)) is None:
                continue
            others = [item for item in scene.others if item.kind != DOT]
            _note_conduct(conduct, scene, others, maze_distances(sight.ram, others), move)
            if step % EVERY:
                continue
            said = describe(agent, sight)
            named["verified"] += named_in(said.text) if said else []
            objects = list(dict.fromkeys(others + scene.within(RADIUS)))
            probe = remembered(Decision(agent, sight), objects)
            ruled = explain_by_rules(probe, sight.ram)
            chosen: dict[Any, Sequence[GameObject]] = {"rules": ruled.objects if ruled else ()}
            chosen |= {t: strongest(sarfa(probe, sight.ram, objects, t)) for t in TEMPERATURES}
            chosen["random"] = [others[rng.integers(len(others))]] if others else []
            for method, ones in _as_named(chosen, scene, sight.ram, move).items():
                named[method] += ones
    return {
        "verified": [symptoms(named["verified"])],
        "rules": _variants(named["rules"]),
        "sarfa": [found for t in TEMPERATURES for found in _variants(named[t])],
        "behaviour": [
            {flaw: Symptom(sum(seen[flaw]), len(seen[flaw])) for flaw in symptoms([])}
            for seen in conduct.values()
        ],
        "random": _variants(named["random"]),
    }


def strongest(saliency: Saliency) -> tuple[GameObject, ...]:
    """The object of highest saliency, if any has some."""
    return (saliency.objects[saliency.values.argmax()],) if saliency.values.max(initial=0) > 1e-4 else ()


def remembered(decision: Decision, objects: Sequence[GameObject]) -> Probe:
    """A probe for these objects, one at a time, that asks the agent only once."""
    singles = [(), *((item,) for item in objects)]
    scores = dict(zip(singles, decision.scores(singles), strict=True))
    return lambda groups: np.array([scores[tuple(group)] for group in groups])


def _as_named(
    chosen: dict[Any, Sequence[GameObject]], scene: Scene, ram: np.ndarray, move: Move
) -> dict[Any, list[Named]]:
    """The rivals are given all that our sentences say of an object, its colour included."""
    objects = [item for group in chosen.values() for item in group]
    distances = maze_distances(ram, objects)
    ahead = (distances[MOVES.index(move)] == distances.min(axis=0)).tolist()
    named = {
        item: Named(item.kind, GHOST_COLOURS[item.slot] if item.kind == GHOST else "", direction, toward)
        for item, direction, toward in zip(objects, directions_of(scene, objects), ahead, strict=True)
    }
    return {method: [named[item] for item in group] for method, group in chosen.items()}


def _variants(named: list[Named]) -> list[dict[str, Symptom]]:
    """Our audit, and one that takes silence about edible ghosts for fear: the rules drop a wrong sign."""
    found, ghosts = symptoms(named), sum(one.kind in (GHOST, EDIBLE_GHOST) for one in named)
    return [found, found | {AFRAID: Symptom(found[AFRAID].seen, ghosts)}]


def _note_conduct(
    conduct: dict[int, dict[str, list[bool]]],
    scene: Scene,
    objects: list[GameObject],
    distances: np.ndarray,
    move: Move,
) -> None:
    """Does she move away from a near ghost, toward a near edible one, and ever away from fruit?"""
    for item, offset, ways in zip(objects, scene.offsets(objects), distances.T, strict=True):
        toward = bool(ways[MOVES.index(move)] == ways.min())
        for near, seen in conduct.items():
            if item.kind == CHERRY and scene.at_junction:
                seen[OBSESSED].append(not toward)
            elif item.kind == EDIBLE_GHOST and ways.min() <= 2 * near:
                seen[AFRAID].append(toward)
            elif item.kind == GHOST and ways.min() <= near:
                seen[list(BLIND_TO)[item.slot]].append(not toward)
                for flaw, side in BLIND_ON.items():
                    if offset @ side.vector > 0:
                        seen[flaw].append(not toward)
