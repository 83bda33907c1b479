"""The paper's rule-based explainer (Wang and others, sections 3.2 to 3.4)."""

from dataclasses import replace
from typing import Any, overload

import numpy as np
from scipy.special import log_softmax

from xgail_lib.pacman.language import CLASS_ONE, Explanation, Silence, compose, directions_of, mention_of
from xgail_lib.pacman.policies import Decision, move_of
from xgail_lib.pacman.saliency import Saliency, object_saliency
from xgail_lib.pacman.scene import DOT, GHOST, GameObject, Scene

RADIUS = 40  # screen pixels, a quarter of the maze's width; the paper gives none
MOST_OBJECTS = 4


@overload
def explain_by_rules(
    agent: Any, ram: Any, action: int | None = ..., radius: float = ..., *, logits: bool = ...
) -> Explanation | None: ...
@overload
def explain_by_rules(
    agent: Any, ram: Any, action: int | None = ..., radius: float = ..., *, logits: bool = ..., or_why: bool
) -> Explanation | Silence | None: ...
def explain_by_rules(
    agent: Any,
    ram: Any,
    action: int | None = None,
    radius: float = RADIUS,
    *,
    logits: bool = False,
    or_why: bool = False,
) -> Explanation | Silence | None:
    """The paper's sentence for a frame, or None if its rules skip it. `action` defaults to the agent's.

    The arguments are those of `describe`. The rules are written for Q. Probabilities, or scores declared to
    be `logits`, hold no value, so an object then weighs what the action's log probability loses without it.
    """
    decision = Decision(agent, ram)
    said = _by_rules(decision, action, radius, logits) if decision.scene.playing else Silence.PAUSED
    return said if said or or_why else None


def _by_rules(decision: Decision, action: int | None, radius: float, logits: bool) -> Explanation | Silence:
    scene, nearby = decision.scene, decision.scene.within(radius)
    scores = decision.scores([[], *([item] for item in nearby)])
    if logits or decision.gives_probabilities:
        saliency = object_saliency(lambda groups: log_softmax(scores, axis=1), nearby, action)
        signs = np.array([-1 if item.kind == GHOST else 1 for item in nearby])
        saliency = replace(saliency, values=signs * saliency.values)
    else:
        saliency = object_saliency(lambda groups: scores, nearby, action)
    if move_of(saliency.action, scene) is None:
        return Silence.STANDING
    return apply_rules(scene, saliency, radius) or Silence.NO_RULE


def apply_rules(scene: Scene, saliency: Saliency, radius: float = RADIUS) -> Explanation | None:
    """Steps IV and V: give the chosen objects their roles, and skip the frame unless one is of class 1."""
    if not scene.playing or (action := move_of(saliency.action, scene)) is None:
        return None
    objects = choose_objects(scene, saliency, radius)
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
        (item for item in weight if weight[item] > saliency.rounding), key=lambda item: -weight[item]
    )
    special = [item for item in ranked if item.kind != DOT][:MOST_OBJECTS]
    threshold = weight[special[-1]] if special else 0
    dot = [item for item in ranked if item.kind == DOT and weight[item] > threshold][:1]
    return [item for item in ranked if item in special + dot][:MOST_OBJECTS]
