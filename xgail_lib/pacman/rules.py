"""The paper's rule-based explainer (Wang and others, sections 3.2 to 3.4)."""

from typing import Any

from xgail_lib.pacman.agent import Agent, check_agent
from xgail_lib.pacman.language import CLASS_ONE, Explanation, compose, directions_of, mention_of
from xgail_lib.pacman.saliency import ROUNDING, Saliency, object_saliency
from xgail_lib.pacman.scene import DOT, GHOST, MOVES, GameObject, Move, Scene, read_scene

RADIUS = 40  # screen pixels, a quarter of the maze's width; the paper gives none
MOST_OBJECTS = 4


def explain_by_rules(
    agent: Agent, ram: Any, action: int | None = None, radius: float = RADIUS
) -> Explanation | None:
    """The paper's sentence for a frame, or None if its rules skip it. `action` defaults to the agent's."""
    check_agent(agent)
    scene = read_scene(ram)
    return apply_rules(scene, object_saliency(agent.probe(ram), scene.within(radius), action), radius)


def apply_rules(scene: Scene, saliency: Saliency, radius: float = RADIUS) -> Explanation | None:
    """Steps IV and V: give the chosen objects their roles, and skip the frame unless one is of class 1."""
    if not scene.playing or saliency.action not in MOVES:
        return None
    action, objects = Move(saliency.action), choose_objects(scene, saliency, radius)
    directions = directions_of(scene, objects)
    mentions = [mention_of(item.kind, where, action) for item, where in zip(objects, directions, strict=True)]
    if not any(mention.role in CLASS_ONE for mention in mentions):
        return None
    return compose(action, mentions, objects)


def choose_objects(scene: Scene, saliency: Saliency, radius: float = RADIUS) -> list[GameObject]:
    """Steps I to III: the weightiest objects near her whose saliency has the expected sign."""
    nearby = {item.slot for item in scene.within(radius)}
    weight = {
        item: value if item.kind == GHOST else -value
        for item, value in zip(saliency.objects, saliency.values.tolist(), strict=True)
        if item.slot in nearby
    }
    ranked = sorted(
        (item for item in weight if weight[item] > ROUNDING), key=weight.__getitem__, reverse=True
    )
    special = [item for item in ranked if item.kind != DOT][:MOST_OBJECTS]
    threshold = weight[special[-1]] if special else 0
    dot = [item for item in ranked if item.kind == DOT and weight[item] > threshold][:1]
    return [item for item in ranked if item in special + dot][:MOST_OBJECTS]
